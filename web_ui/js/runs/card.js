// One run among many: its state, a clip and its curves. Those are fetched only while it is on screen.

import { json } from "../api.js";
import { fetchClip, videoOf } from "../clips.js";
import { $, fromTemplate, setText, showText, whileVisible } from "../dom.js";
import { counted, score, stateName } from "../format.js";
import { progressCurve, trueCurve } from "../live/curves.js";
import { ClipPlayer } from "../player.js";
import { Plot } from "../plot.js";
import { Turns } from "../turns.js";

// Stages' clips are fetched one at a time, since each may need a process to draw it.
const stageFetches = new Turns();

export const baseOf = (name) => `runs/${name.split("/").map(encodeURIComponent).join("/")}/`;

export class RunCard {
  static paused = false;
  root = fromTemplate("#run-card");
  #entry = null;
  #plots = [new Plot($(".true .plot", this.root)), new Plot($(".learned .plot", this.root))];
  #visible = false;
  #loading = false;
  #loaded = null; // what the entry held then
  #clip = null;
  #player = new ClipPlayer();
  #stopWatching = whileVisible(this.root, (visible) => {
    this.#visible = visible;
    this.#load();
  });

  update(entry) {
    this.#entry = entry;
    const { name, env, status, steps, labels, true_return, error } = entry;
    const link = $("h2 a", this.root);
    setText(link, name);
    if (status === "damaged") link.removeAttribute("href");
    else link.href = `${baseOf(name)}#live`;
    this.root.dataset.status = status;
    $("input", this.root).setAttribute("aria-label", `Compare ${name}`);
    setText($(".verdict", this.root), stateName(status));
    const figures = [env, counted(steps, "step"), counted(labels, "label"), true_return && `final true return ${score(true_return)}`];
    showText($(".figures", this.root), env && figures.filter(Boolean).join(" · "));
    showText($(".note", this.root), error);
    $(".body", this.root).hidden = $("label", this.root).hidden = !env;
    this.#load();
  }

  remove() {
    this.#stopWatching();
    this.#player.show([]);
    this.root.remove();
  }

  async #load() {
    this.#player.visible = this.#visible && !RunCard.paused;
    const state = JSON.stringify(this.#entry);
    if (!this.#visible || this.#loading || state === this.#loaded || !this.#entry?.env) return;
    this.#loading = true;
    try {
      const base = baseOf(this.#entry.name);
      const [status, live] = await Promise.all([json(`${base}api/status`), json(`${base}api/live`)]);
      this.#draw(status, live);
      this.#loaded = state;
      const latest = (status.state === "finished" && live.episodes.latest) || live.stages.at(-1) || live.episodes.first;
      if (!latest) $(".frame", this.root).dataset.empty = "No clip";
      else if (latest !== live.stages.at(-1)) this.#show(base + latest.clip.slice(1), latest.steps);
      else stageFetches.take(() => this.#show(base + latest.clip.slice(1), latest.steps));
    } catch (error) {
      if (!error.unreachable) showText($(".note", this.root), error.message);
    }
    this.#loading = false;
  }

  #draw(status, live) {
    [trueCurve(status, live), progressCurve(status, live)].forEach((curve, i) => {
      const figure = $(i ? ".learned" : ".true", this.root);
      figure.hidden = !curve.lines[0].length;
      setText($("figcaption", figure), i ? "Progress" : curve.title);
      this.#plots[i].show(curve);
    });
    this.root.dataset.trend = live.progress.trend;
    showText($(".sentence", this.root), live.progress.stages.length ? live.progress.sentence : null);
  }

  async #show(path, steps) {
    const frame = $(".frame", this.root);
    if (this.#clip === `${path} ${steps}`) return;
    if (!this.#visible) return void (this.#loaded = null);
    try {
      this.#player.show([videoOf((await fetchClip(path)).data)], [frame]);
      this.#clip = `${path} ${steps}`;
    } catch (error) {
      frame.dataset.empty = error.message;
    }
  }
}
