// What is known about the run, kept fresh by polling.

import { bindToRun, json } from "./api.js";
import { timing } from "./clips.js";
import { remember } from "./settings.js";

/** Whether `rlhp ui` serves this page, and goes on doing so after the run. */
export const amongRuns = location.pathname.includes("/runs/") && !/\/framed\/[0-9a-f]{40}\/$/.test(location.pathname);

class Run {
  status = null; // of /api/status
  live = null; // of /api/live
  error = null; // why the latest poll failed
  isReplaced = false; // another run has taken this address, and the page is being loaded anew
  #listeners = new Set();
  #polling = false;
  #again = false;
  #liveIsDue = true;

  get finished() {
    return this.status?.phase === "finished";
  }

  get stored() {
    return this.status?.phase === "stored";
  }

  /** The server closes soon after the run has finished, which is no cause for alarm. */
  get gone() {
    return this.finished && this.error !== null && !amongRuns;
  }

  /** No label can be changed. A page that was written as a file has no status. */
  get isLocked() {
    return !this.status || this.status.read_only || this.gone;
  }

  /** It trains on the environment's own reward, and has no labels. */
  get isBaseline() {
    return !this.status.asks_labels && !this.status.trains_reward;
  }

  get wantsLabels() {
    return !this.stored && this.status.labels < this.status.n_prefs;
  }

  /** No query can be reopened, and no control is taken. */
  get isOver() {
    return ["evaluating", "finished", "stored"].includes(this.status.phase);
  }

  start() {
    const tick = () => {
      this.#liveIsDue = true;
      if (!this.#polling) this.refresh();
    };
    new Worker(new URL("ticker.js", import.meta.url)).onmessage = tick;
    tick();
  }

  /** The listener is called after every poll, from the first that succeeds. */
  subscribe(listener) {
    this.#listeners.add(listener);
  }

  /** Resolves after the first poll from now that meets the condition. */
  until(condition) {
    return new Promise((resolve) => {
      const check = () => {
        if (!condition()) return;
        this.#listeners.delete(check);
        resolve();
      };
      this.subscribe(check);
    });
  }

  /** Polls now. One poll runs at a time, so that an older answer never replaces a newer one. */
  async refresh() {
    this.#again = true;
    if (this.#polling) return;
    this.#polling = true;
    try {
      while (this.#again) {
        this.#again = false;
        await this.#poll();
        if (this.status) for (const listener of [...this.#listeners]) listener();
        this.onPolled();
      }
    } finally {
      this.#polling = false;
    }
  }

  /** Called after every poll, even before any has succeeded. */
  onPolled = () => {};

  async #poll() {
    if (this.isReplaced) return;
    try {
      const status = await json("api/status", { ofAnyRun: true });
      if (this.status && ["run_id", "run", "env"].some((name) => status[name] !== this.status[name])) {
        this.isReplaced = true;
        remember("replaced", "true", "sessionStorage");
        return location.reload();
      }
      bindToRun(status.run_id);
      const changedPhase = status.phase !== this.status?.phase;
      this.status = status;
      Object.assign(timing, { fps: status.fps, pause_frames: status.pause_frames });
      if (this.#liveIsDue || changedPhase) {
        this.#liveIsDue = false;
        this.live = await json("api/live"); // also tells the server that a page is open
      }
      this.error = null;
    } catch (error) {
      this.error = error;
    }
  }
}

export const run = new Run();
