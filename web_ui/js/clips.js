// Fetching clips whole, so that they loop and seek without the network.

import { request } from "./api.js";

const RENDER_SECONDS = 300; // the server may have to draw the clip first
const COARSE_WIDTH = 160; // of Atari and MovingDot, whose pixels should stay crisp when enlarged

export const fetchClip = (path, signal) => request(path, { signal, timeout: RENDER_SECONDS });

/** A video that starts to decode at once. It holds memory until `release`. */
export function videoOf(blob) {
  const video = document.createElement("video");
  Object.assign(video, { muted: true, playsInline: true, preload: "auto", disablePictureInPicture: true });
  video.src = URL.createObjectURL(blob);
  video.load();
  return video;
}

export async function fetchVideos(paths, signal) {
  const clips = await Promise.all(paths.map((path) => fetchClip(path, signal)));
  signal?.throwIfAborted();
  return clips.map((clip) => videoOf(clip.data));
}

export function release(video) {
  URL.revokeObjectURL(video.src);
  video.remove();
  video.removeAttribute("src");
  video.load();
}

/** Puts the video in its frame. Resolves to whether it can be played, once that is known. */
export async function mount(video, frame) {
  frame.replaceChildren(video);
  if (!video.readyState && !video.error) {
    await new Promise((resolve) => {
      video.onloadedmetadata = video.onerror = resolve;
    });
  }
  if (video.error) {
    frame.dataset.empty = "This browser cannot play the clip (H.264).";
    video.remove();
    return false;
  }
  video.classList.toggle("coarse", video.videoWidth <= COARSE_WIDTH);
  // All of a run's clips have one shape, so empty frames take it too, and nothing jumps when they fill.
  if (video.videoHeight) document.body.style.setProperty("--aspect", video.videoWidth / video.videoHeight);
  return true;
}

/** A play that a pause or a new source overtakes is rejected, which is no error. */
export const play = (video) => video.play().catch(() => {});
