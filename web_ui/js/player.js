// Plays clips in step, over and over, with a rest at the end. A shorter one holds its last frame.

import { drawCharts } from "./chart.js";
import { mount, release, timing } from "./clips.js";

const MAX_DRIFT_SECONDS = 0.1;

export class ClipPlayer {
  onChange = () => {};
  hasFailed = false; // one of the clips cannot be played
  #clips = [];
  #videos = []; // those that are no GIFs, which a browser lets no script control
  #ready = false;
  #paused = false;
  #visible = false;
  #speed = 1;
  #rest = null;

  /** The longest clip keeps the time. */
  get #leader() {
    return this.#videos.reduce((a, b) => (b.duration > a.duration ? b : a));
  }

  get duration() {
    return this.#ready ? this.#leader.duration : 0;
  }

  get time() {
    return this.#ready ? this.#leader.currentTime : 0;
  }

  get playing() {
    return this.#ready && this.#visible && !this.#paused;
  }

  get paused() {
    return this.#paused;
  }

  set paused(paused) {
    this.#paused = paused;
    this.#apply();
  }

  set visible(visible) {
    this.#visible = visible;
    this.#apply();
  }

  get speed() {
    return this.#speed;
  }

  set speed(speed) {
    this.#speed = speed;
    this.#apply();
  }

  /** Takes the clips over, one for each frame, and releases those before them. An empty list clears their frames. */
  async show(clips, frames) {
    this.#clips.forEach(release);
    this.#clips = clips;
    this.#videos = clips.filter((clip) => clip.matches("video"));
    this.#ready = this.hasFailed = false;
    this.#apply();
    const playable = await Promise.all(clips.map((clip, i) => mount(clip, frames[i])));
    if (clips !== this.#clips) return;
    drawCharts(clips);
    this.hasFailed = playable.includes(false);
    if (this.hasFailed || !this.#videos.length) return;
    for (const video of this.#videos) {
      video.onended = () => this.#restIfEnded();
      video.ontimeupdate = () => this.#keepInStep();
    }
    this.#ready = true;
    this.#apply();
  }

  seek(time) {
    if (this.#ready) for (const video of this.#videos) video.currentTime = Math.min(time, video.duration);
    this.onChange();
  }

  #apply() {
    clearTimeout(this.#rest);
    this.#rest = null;
    if (this.playing && this.#leader.ended) this.seek(0);
    for (const video of this.#videos) {
      video.playbackRate = this.#speed;
      // A play that a pause or a new source overtakes is rejected, which is no error.
      if (this.playing && this.time < video.duration && !video.ended) video.play().catch(() => {});
      else video.pause();
    }
    if (this.#ready && this.#paused && this.time > 0) this.seek(this.time); // all stop on the same frame
    this.onChange();
  }

  #restIfEnded() {
    if (!this.playing || this.#rest !== null || !this.#videos.every((video) => video.ended)) return;
    this.#rest = setTimeout(() => this.#apply(), (1000 * timing.pause_frames) / timing.fps);
  }

  #keepInStep() {
    const running = this.#videos.filter((video) => !video.ended);
    if (!this.playing || running.some((video) => video.seeking || video.paused)) return;
    const times = running.map((video) => video.currentTime);
    // All seek, since a seek takes time, and one alone would fall behind by that much.
    const earliest = Math.min(...times);
    if (Math.max(...times) - earliest > MAX_DRIFT_SECONDS * Math.max(1, this.#speed)) {
      for (const video of running) video.currentTime = earliest;
    }
  }
}
