// One stored label: its clips, who gave it, and the buttons that change it.

import { reportProblem } from "../alerts.js";
import { json } from "../api.js";
import { fetchVideos } from "../clips.js";
import { ask } from "../dialog.js";
import { $, $$, showText, whileVisible } from "../dom.js";
import { moment, percent, whole } from "../format.js";
import { Picker } from "../picker.js";
import { ClipPlayer } from "../player.js";
import { run } from "../run.js";

const TARGETS = { left: 1, right: 0, equal: 0.5 };
const CLEAR_PREFERENCE = 0.25; // how far from even the ensemble must be to dispute "equal"

// One label's clips are fetched at a time. A browser has six connections, and clips still to be drawn would take them all.
let queue = Promise.resolve();

/** Of the label's headline pair: in a larger query, the best and the worst, or else the first two. */
function verdict({ choice, clips, best, worst, latest_prediction: left }) {
  if (left === null) return { text: "No prediction yet", disputed: false };
  const [a, b] = best === null ? [1, 2] : [best + 1, worst + 1].sort();
  const sides = clips.length === 2 ? ["left", "right"] : [`${a} over ${b},`, `${b} over ${a},`];
  const belief = left >= 0.5 ? `${sides[0]} ${percent(left)}` : `${sides[1]} ${percent(1 - left)}`;
  const disputed = Math.abs(left - TARGETS[choice]) > (choice === "equal" ? CLEAR_PREFERENCE : 0.5);
  return { text: disputed ? `Disputed · ensemble: ${belief}` : `Ensemble: ${belief}`, disputed };
}

function details(label) {
  const parts = [moment(label.created), label.seconds !== null && `took ${label.seconds.toFixed(1)} s`];
  parts.push(`step ${whole(label.policy_step)}`, label.repeat_of !== null && "a repeat", label.loaded && "loaded");
  return parts.filter(Boolean).join(" · ");
}

export class LabelRecord {
  root = $("#record").content.firstElementChild.cloneNode(true);
  changed = false; // and so may have moved in the server's order
  withdrawn = false;
  player = new ClipPlayer();
  #picker = null;
  #label;
  #loading = null;
  #stopWatching;
  #work = Promise.resolve();

  constructor(label) {
    this.#label = label;
    this.root.dataset.id = label.id;
    $("h2", this.root).textContent = `Label ${label.id}`;
    $(".by", this.root).textContent = label.labeller;
    $(".by", this.root).after(` · ${label.source}`);
    $(".details", this.root).textContent = details(label);
    if (label.clips.length > 2) this.#showPicks();
    for (const button of $$("[data-choice]", this.root)) {
      button.onclick = () => this.#change("PATCH", { choice: button.dataset.choice });
    }
    $(".withdraw", this.root).onclick = () => this.#withdraw();
    this.#stopWatching = whileVisible($(".clips", this.root), (visible) => this.#setVisible(visible));
    this.draw();
  }

  #showPicks() {
    const clips = $(".clips", this.root);
    clips.classList.add("picks");
    for (const button of $$("[data-choice=left], [data-choice=right]", this.root)) button.remove();
    this.#picker = new Picker(clips, (answer) => this.#change("PATCH", answer), () => this.draw());
    this.#picker.reset(this.#label.clips.length);
  }

  draw() {
    const choice = this.withdrawn ? "" : this.#label.choice;
    const { text, disputed } = this.withdrawn ? { text: "Withdrawn", disputed: false } : verdict(this.#label);
    this.root.dataset.choice = choice;
    this.root.classList.toggle("withdrawn", this.withdrawn);
    $(".verdict", this.root).textContent = text;
    $(".verdict", this.root).classList.toggle("disputed", disputed);
    const fixed = this.withdrawn || run.status.read_only || run.gone;
    if (this.#picker) {
      this.#picker.draw(this.withdrawn ? null : this.#label, fixed);
      const hint = this.#picker.best === null ? "To correct it, pick the best clip and then the worst." : "Now pick the worst.";
      showText($(".hint", this.root), fixed ? null : hint);
    }
    for (const button of $$("button", this.root)) {
      button.disabled = fixed;
      if (button.dataset.choice) button.setAttribute("aria-pressed", button.dataset.choice === choice);
    }
  }

  remove() {
    this.#stopWatching();
    this.#setVisible(false);
    this.root.remove();
  }

  /** Only records on screen hold videos, so the list can grow without limit. */
  #setVisible(visible) {
    this.player.visible = visible;
    if (!visible) {
      this.#loading?.abort();
      this.#loading = null;
      this.player.show([]);
    } else if (!this.#loading) {
      const { signal } = (this.#loading = new AbortController());
      queue = queue.then(() => this.#load(signal));
    }
  }

  async #load(signal) {
    const explain = (text) => $$(".frame", this.root).forEach((frame) => (frame.dataset.empty = text));
    try {
      explain("Loading…");
      this.player.show(await fetchVideos(this.#label.clips, signal), $$(".frame", this.root));
    } catch (error) {
      if (signal.aborted) return;
      explain(run.gone ? "The run has closed." : error.message);
      if (error.unreachable) run.until(() => !run.error).then(() => (queue = queue.then(() => this.#load(signal))));
    }
  }

  async #withdraw() {
    const text = "The ensemble no longer learns from it, and its query may be asked again.";
    if (await ask({ title: `Withdraw label ${this.#label.id}?`, text, action: "Withdraw" })) this.#change("DELETE");
  }

  /** Changes are sent in order, and shown only once they are stored. */
  #change(method, body) {
    this.#picker?.drop();
    this.#work = this.#work.then(async () => {
      try {
        Object.assign(this.#label, await json(`api/labels/${this.#label.id}`, { method, body }));
        this.withdrawn = method === "DELETE";
      } catch (error) {
        this.withdrawn = error.status === 404;
        reportProblem(`Label ${this.#label.id} was not changed. ${error.message}`);
      }
      this.changed = true;
      this.draw();
      run.refresh();
    });
  }
}
