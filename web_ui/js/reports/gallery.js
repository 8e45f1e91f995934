// Rows of a report's clips. They play while they are on screen, some above a plot of their reward.

import { videoOf } from "../clips.js";
import { $, element, setUpPause, whileVisible } from "../dom.js";
import { score } from "../format.js";
import { ClipPlayer } from "../player.js";
import { Plot } from "../plot.js";

export const blobOf = (base64) => new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))], { type: "video/mp4" });

/** `{frame, video}` for a clip that came within a report. There is no video if it could not be made. */
function embedded({ mp4, error }) {
  const frame = element("div", "frame");
  frame.dataset.empty = error ?? "";
  return { frame, video: mp4 && videoOf(blobOf(mp4)) };
}

export class Gallery {
  #root;
  #player = new ClipPlayer();
  #plots = [];
  #frameRequest;

  /** `root` has a `.strip` for the clips, and a button that pauses them. */
  constructor(root) {
    this.#root = root;
    const player = this.#player;
    player.onChange = () => this.#follow();
    whileVisible(root, (visible) => (player.visible = visible));
    setUpPause($("button", root), (paused) => (player.paused = paused));
  }

  /** including: values that the plots must reach, so that several galleries can share one scale. */
  show(clips, including = []) {
    const parts = clips.map(embedded);
    this.#plots = [];
    const figures = clips.map(({ rewards }, i) => {
      const figure = element("figure", "", parts[i].frame);
      if (!rewards) return figure;
      const mean = rewards.reduce((a, b) => a + b) / rewards.length;
      figure.append(element("div", "plot small"), element("figcaption", "", `${score(mean)} a step`));
      const plot = new Plot($(".plot", figure));
      const axis = { from: 0, to: rewards.length - 1, names: ["step 1", String(rewards.length)] };
      plot.show({ title: "Reward", lines: [rewards.map((reward, step) => [step, reward])], axis, including });
      this.#plots.push({ plot, steps: rewards.length, video: parts[i].video });
      return figure;
    });
    $(".strip", this.#root).replaceChildren(...figures);
    const playable = parts.filter((part) => part.video);
    this.#player.show(playable.map((part) => part.video), playable.map((part) => part.frame));
  }

  #follow() {
    for (const { plot, steps, video } of this.#plots) {
      if (video?.duration) plot.cursor = Math.min(steps - 1, Math.floor((steps * video.currentTime) / video.duration));
    }
    cancelAnimationFrame(this.#frameRequest);
    if (this.#player.playing) this.#frameRequest = requestAnimationFrame(() => this.#follow());
  }
}
