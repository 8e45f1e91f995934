// The agent's first and latest episodes. Drawing one costs training time, so none is fetched that would go unseen.

import { fetchClip, videoOf } from "../clips.js";
import { $, setText, setUpPause, whileVisible } from "../dom.js";
import { whole } from "../format.js";
import { ClipPlayer } from "../player.js";
import { run } from "../run.js";

class EpisodeScreen {
  #which;
  #frame;
  #caption;
  #player = new ClipPlayer();
  #steps = null;
  #playedThrough = true;
  #isFinal = false;
  #fetching = false;
  #watched = false;

  constructor(which) {
    this.#which = which;
    this.#frame = $(`#${which}-episode .frame`);
    this.#caption = $(`#${which}-episode figcaption span`);
  }

  set watched(watched) {
    this.#player.visible = this.#watched = watched;
    this.update();
  }

  update() {
    const offered = run.live?.episodes[this.#which];
    if (!run.finished) this.#isFinal = false;
    if (!offered || this.#fetching || run.error || !this.#wants(offered)) return;
    this.#fetch(offered.clip);
  }

  #wants(offered) {
    const differs = offered.steps !== this.#steps;
    // The server is about to close, so this is the last chance, watched or not.
    if (run.finished) return differs || (this.#which === "latest" && !this.#isFinal);
    return differs && this.#watched && this.#playedThrough;
  }

  async #fetch(path) {
    const final = run.finished;
    this.#fetching = true;
    this.#frame.dataset.empty = "Drawing the episode…";
    try {
      const { data, headers } = await fetchClip(path);
      this.#steps = Number(headers.get("X-Steps"));
      this.#isFinal = final;
      this.#show(videoOf(data));
    } catch (error) {
      this.#frame.dataset.empty = error.unreachable ? "No episode to show" : error.message; // the next poll tries again
    } finally {
      this.#fetching = false;
    }
  }

  #show(video) {
    this.#playedThrough = false;
    setText(this.#caption, `step ${whole(this.#steps)}`);
    video.addEventListener("ended", () => {
      this.#playedThrough = true;
      this.update();
    });
    this.#player.show([video], [this.#frame]);
  }
}

export function setUpEpisodes() {
  const screens = [new EpisodeScreen("first"), new EpisodeScreen("latest")];
  let visible = false;
  let paused = false;
  const apply = () => {
    for (const screen of screens) screen.watched = visible && !paused;
  };
  setUpPause($("#play-episodes"), (isPaused) => {
    paused = isPaused;
    apply();
  });
  whileVisible($("#episodes .clips"), (isVisible) => {
    visible = isVisible;
    apply();
  });
  run.subscribe(() => screens.forEach((screen) => screen.update()));
}
