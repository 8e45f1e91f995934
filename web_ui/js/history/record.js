// One stored label: its clips, who gave it, and the buttons that change it.

import { reportProblem } from "../alerts.js";
import { json } from "../api.js";
import { fetchVideos } from "../clips.js";
import { ask } from "../dialog.js";
import { $, $$, element, fromTemplate, setText, showText, whileVisible } from "../dom.js";
import { capitalised, inWords, moment, percent, whole } from "../format.js";
import { labeller } from "../name.js";
import { Picker } from "../picker.js";
import { ClipPlayer } from "../player.js";
import { run } from "../run.js";
import { Sight } from "../sight.js";
import { Turns } from "../turns.js";

export const ANSWERED_AGAIN = "cannot be restored: the same labeller has answered again.";

// One label's clips are fetched at a time. A browser has six connections, and clips still to be drawn would take them all.
const fetches = new Turns();

/** Of the label's headline pair: in a larger query, the best and the worst, or else the first two. */
function verdict({ choice, clips, best, worst, latest_prediction, disputed }, opinion) {
  // An audit's opinion is of the answer as it was then.
  if (opinion && opinion.choice !== choice) return { text: "Changed since the audit", disputed: false };
  const left = opinion?.p_left ?? latest_prediction;
  if (left === null) return { text: "No prediction yet", disputed: false };
  const [a, b] = best === null ? [1, 2] : [best + 1, worst + 1].sort();
  const sides = clips.length === 2 ? ["left", "right"] : [`${a} over ${b},`, `${b} over ${a},`];
  const belief = left >= 0.5 ? `${sides[0]} ${percent(left)}` : `${sides[1]} ${percent(1 - left)}`;
  if (opinion) return { text: `Second opinion: ${belief}`, disputed: true };
  return { text: disputed ? `Disputed · ensemble: ${belief}` : `Ensemble: ${belief}`, disputed };
}

function details(label) {
  const parts = [moment(label.created), label.seconds !== null && `took ${label.seconds.toFixed(1)} s`];
  parts.push(`step ${whole(label.policy_step)}`, label.repeat_of !== null && "a repeat", label.loaded && "loaded");
  return parts.filter(Boolean).join(" · ");
}

function changeItem({ action, labeller: name, created, old_answer }) {
  const was = action === "corrected" ? `, from “${inWords(old_answer)}”` : "";
  const by = name === null ? ["someone unnamed"] : [element("bdi", "", name)];
  return element("li", "", `${capitalised(action)} by `, ...by, `${was} · ${moment(created)}`);
}

export class LabelRecord {
  root = fromTemplate("#record");
  changed = false; // and so may have moved in the server's order
  player = new ClipPlayer();
  #sight = new Sight(() => this.draw(), 0);
  #picker = null;
  #label;
  #options;
  #loading = null;
  #stopWatching;
  #changes = new Turns();

  /**
   * opinion: an audit's, `{choice, p_left}`. selection: given where several labels can be picked.
   * videos: a function that gives the clips in the server's place, or null to show none.
   */
  constructor(label, options) {
    this.#label = label;
    this.#options = { videos: (signal) => fetchVideos(label.clips, signal), ...options };
    this.root.classList.toggle("unfilmed", !this.#options.videos);
    this.root.dataset.id = label.id;
    $("h2", this.root).textContent = `Label ${label.id}`;
    $(".by", this.root).textContent = label.labeller;
    $(".by", this.root).after(` · ${label.source}`);
    $(".details", this.root).textContent = details(label);
    if (label.clips.length > 2) this.#showPicks();
    for (const button of $$("[data-choice]", this.root)) {
      button.onclick = () => this.#judge({ choice: button.dataset.choice });
    }
    $(".withdraw", this.root).onclick = () => this.#withdrawOrRestore();
    $(".revert", this.root).onclick = () => this.#correct(this.#corrections[0].old_answer);
    const box = $("input", this.root);
    box.setAttribute("aria-label", `Select label ${label.id}`);
    box.onchange = () => options.selection.set(this.#label, box.checked);
    this.#stopWatching = whileVisible($(".clips", this.root), (visible) => this.#setVisible(visible));
    this.draw();
  }

  #showPicks() {
    const clips = $(".clips", this.root);
    clips.classList.add("picks");
    for (const button of $$("[data-choice=left], [data-choice=right]", this.root)) button.remove();
    this.#picker = new Picker(clips, (answer) => this.#judge(answer), () => this.draw());
    this.#picker.reset(this.#label.clips.length);
  }

  get #corrections() {
    return this.#label.changes.filter((change) => change.action === "corrected");
  }

  /** Takes the label as the server has it after a change. */
  update(label) {
    this.#label = label;
    this.changed = true;
    if (this.#options.selection?.has(label.id)) this.#options.selection.set(label, true);
    this.draw();
  }

  draw() {
    const { id, withdrawn, changes } = this.#label;
    const { opinion, selection } = this.#options;
    const choice = withdrawn ? "" : this.#label.choice;
    const { text, disputed } = withdrawn ? { text: "Withdrawn", disputed: false } : verdict(this.#label, opinion);
    this.root.dataset.choice = choice;
    this.root.classList.toggle("withdrawn", withdrawn);
    setText($(".verdict", this.root), text);
    $(".verdict", this.root).classList.toggle("disputed", disputed);
    const locked = run.isLocked;
    const isUnseen = !this.#sight.isSeen;
    if (this.#picker) {
      this.#picker.draw(withdrawn ? null : this.#label, locked || withdrawn || isUnseen);
      const hint = this.#picker.best === null ? "To correct it, pick the best clip and then the worst." : "Now pick the worst.";
      showText($(".hint", this.root), locked || withdrawn ? null : hint);
    }
    for (const button of $$("button", this.root)) {
      button.disabled = locked || (withdrawn && !button.matches(".withdraw"));
      if (!button.dataset.choice) continue;
      button.setAttribute("aria-pressed", button.dataset.choice === choice);
      button.setAttribute("aria-disabled", isUnseen);
    }
    setText($(".withdraw", this.root), withdrawn ? "Restore" : "Withdraw");
    $(".check", this.root).hidden = locked || !selection;
    $("input", this.root).checked = Boolean(selection?.has(id));
    const list = $(".changes", this.root);
    if (list.children.length !== changes.length) list.replaceChildren(...changes.map(changeItem));
    const isAsGiven = inWords(this.#corrections[0]?.old_answer ?? this.#label) === inWords(this.#label);
    $(".revert", this.root).hidden = locked || withdrawn || isAsGiven;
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
      this.#sight.watch([]);
    } else if (!this.#loading && this.#options.videos) {
      const { signal } = (this.#loading = new AbortController());
      fetches.take(() => this.#load(signal));
    }
  }

  async #load(signal) {
    const explain = (text) => $$(".frame", this.root).forEach((frame) => (frame.dataset.empty = text));
    try {
      explain("Loading…");
      const videos = await this.#options.videos(signal);
      this.player.show(videos, $$(".frame", this.root));
      this.#sight.watch(videos);
    } catch (error) {
      if (signal.aborted) return;
      explain(run.gone ? "The run has closed." : error.message);
      if (error.unreachable) run.until(() => !run.error).then(() => fetches.take(() => this.#load(signal)));
    }
  }

  async #withdrawOrRestore() {
    const { id, withdrawn } = this.#label;
    const text = "It counts in no further training, and its query may be asked again.";
    if (!withdrawn && !(await ask({ title: `Withdraw label ${id}?`, text, action: "Withdraw" }))) return;
    this.#change("api/labels", { ids: [id], withdrawn: !withdrawn });
  }

  #judge(answer) {
    if (this.#sight.isSeen) return this.#correct(answer);
    $(".clips", this.root).scrollIntoView({ block: "nearest" });
    reportProblem(`Label ${this.#label.id} was not changed, because its clips were not in view.`);
  }

  #correct(answer) {
    this.#change(`api/labels/${this.#label.id}`, { ...answer, clips: this.#label.clips });
  }

  /** Changes are sent in order, and shown only once they are stored. Someone else may have made one meanwhile. */
  #change(path, body) {
    const { id } = this.#label;
    this.#picker?.drop();
    this.#changes.take(async () => {
      const sent = json(path, { method: "PATCH", body: { ...body, labeller: labeller.name } });
      const reply = await sent.catch((error) => reportProblem(`Label ${id} was not changed. ${error.message}`));
      const page = await json(`api/labels?id=${id}&standing=all`).catch(() => null);
      if (page?.labels.length) this.update(page.labels[0]);
      if (reply && body.withdrawn === false && this.#label.withdrawn) reportProblem(`Label ${id} ${ANSWERED_AGAIN}`);
      run.refresh();
    });
  }
}
