// Clips as elements. They are fetched whole, so that they loop and seek without the network.

import { request } from "./api.js";
import { chartIn } from "./chart.js";

const RENDER_SECONDS = 300; // the server may have to draw the clip first
const CHART_ASPECT = 1.2;
const COARSE_WIDTH = 160; // of Atari and MovingDot, whose pixels should stay crisp when enlarged

/** Of the run's clips: their frames a second, and the frames of rest before they loop. */
export const timing = { fps: 30, pause_frames: 0 };

export const fetchClip = (path, signal) => request(path, { signal, timeout: RENDER_SECONDS });

/** A video that starts to decode at once, and holds memory until `release`. An exported GIF is an image. */
export function clipOf(src) {
  if (src.endsWith(".gif")) return Object.assign(new Image(), { src, alt: "" });
  const video = document.createElement("video");
  Object.assign(video, { muted: true, playsInline: true, preload: "auto", disablePictureInPicture: true, src });
  video.load();
  return video;
}

export const videoOf = (blob) => Object.assign(clipOf(URL.createObjectURL(blob)), { chart: chartIn(blob) });

export async function fetchVideos(paths, signal) {
  const clips = await Promise.all(paths.map((path) => fetchClip(path, signal)));
  signal?.throwIfAborted();
  return clips.map((clip) => videoOf(clip.data));
}

export function release(clip) {
  URL.revokeObjectURL(clip.src);
  clip.parentElement?.removeAttribute("aria-describedby");
  clip.parentElement?.replaceChildren();
  clip.removeAttribute("src");
  clip.load?.();
}

async function isPlayable(clip) {
  if (clip.matches("img")) return clip.decode().then(() => true, () => false);
  if (!clip.readyState && !clip.error) await new Promise((resolve) => (clip.onloadedmetadata = clip.onerror = resolve));
  return !clip.error;
}

/** Puts the clip in its frame. Resolves to whether it can be played, once that is known. */
export async function mount(clip, frame) {
  frame.replaceChildren(clip);
  if (!(await isPlayable(clip))) {
    frame.dataset.empty = clip.dataset.failure ?? "This browser cannot play the clip (H.264).";
    clip.remove();
    return false;
  }
  clip.chart = await clip.chart;
  const [width, height] = [clip.videoWidth ?? clip.naturalWidth, clip.videoHeight ?? clip.naturalHeight];
  clip.classList.toggle("coarse", width <= COARSE_WIDTH);
  // All of a run's clips have one shape, so empty frames take it too, and nothing jumps when they fill.
  if (height) document.body.style.setProperty("--aspect", clip.chart && height <= clip.chart.height ? CHART_ASPECT : width / height);
  return true;
}
