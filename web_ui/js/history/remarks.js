// History's marks, which can be corrected and withdrawn as labels can, and the words that were said.

import { reportProblem } from "../alerts.js";
import { json } from "../api.js";
import { fetchVideos } from "../clips.js";
import { $, $$, element, fromTemplate, setText, whileVisible } from "../dom.js";
import { moment } from "../format.js";
import { spanInWords } from "../marker.js";
import { labeller } from "../name.js";
import { ClipPlayer } from "../player.js";
import { run } from "../run.js";
import { Turns } from "../turns.js";

const PAGE_SIZE = 12;
const AROUND_SECONDS = 1;
const KINDS = { wish: "Wanted", note: "Note", objection: "Objection" };
const fetches = new Turns();

/** It loops over the marked moment and a little on each side. The frame is ringed during the moment. */
class MarkRecord {
  root = fromTemplate("#mark");
  #mark;
  #player = new ClipPlayer();
  #loading = null;
  #stopWatching = whileVisible($(".frame", this.root), (visible) => this.#setVisible(visible));

  constructor(mark) {
    this.#mark = mark;
    this.root.dataset.id = mark.id;
    $("h3", this.root).textContent = `Mark ${mark.id}`;
    $("bdi", this.root).textContent = mark.labeller;
    $("bdi + span", this.root).textContent = ` · ${mark.source} · ${moment(mark.created)}`;
    for (const button of $$("[data-good]", this.root)) button.onclick = () => this.#change({ good: button.dataset.good === "true" });
    $(".withdraw", this.root).onclick = () => this.#change({ withdrawn: !this.#mark.withdrawn });
    this.draw();
  }

  draw() {
    const { good, withdrawn, changes } = this.#mark;
    this.root.classList.toggle("withdrawn", withdrawn);
    this.root.dataset.mark = good ? "good" : "bad";
    const isCorrected = changes.some(({ action }) => action === "corrected");
    setText($(".verdict", this.root), withdrawn ? "Withdrawn" : `${spanInWords(this.#mark)}${isCorrected ? " · corrected" : ""}`);
    for (const button of $$("[data-good]", this.root)) {
      button.setAttribute("aria-pressed", !withdrawn && button.dataset.good === String(good));
      button.disabled = run.isLocked || withdrawn;
    }
    Object.assign($(".withdraw", this.root), { disabled: run.isLocked, textContent: withdrawn ? "Restore" : "Withdraw" });
  }

  remove() {
    this.#stopWatching();
    this.#setVisible(false);
    this.root.remove();
  }

  async #change(change) {
    try {
      this.#mark = await json(`api/marks/${this.#mark.id}`, { method: "PATCH", body: { ...change, labeller: labeller.name } });
    } catch (error) {
      reportProblem(`Mark ${this.#mark.id} was not changed. ${error.message}`);
    }
    this.draw();
    run.refresh();
  }

  #setVisible(visible) {
    this.#player.visible = visible;
    if (!visible) {
      this.#loading?.abort();
      this.#loading = null;
      this.#player.show([]);
    } else if (!this.#loading) {
      const { signal } = (this.#loading = new AbortController());
      fetches.take(() => this.#load(signal).catch((error) => signal.aborted || ($(".frame", this.root).dataset.empty = error.message)));
    }
  }

  async #load(signal) {
    const [{ clip, start, end }, frame] = [this.#mark, $(".frame", this.root)];
    const [video] = await fetchVideos([clip], signal);
    const first = Math.max(0, start - AROUND_SECONDS);
    video.addEventListener("timeupdate", () => {
      const time = video.currentTime;
      if (time < first - 0.1 || time > end + AROUND_SECONDS) video.currentTime = first;
      frame.classList.toggle("within", time > start - 0.15 && time < end + 0.15);
    });
    await this.#player.show([video], [frame]);
  }
}

function noteItem({ kind, text, labeller: name, source, created }) {
  const by = element("p", "muted", `${KINDS[kind]} · `, element("bdi", "", name), ` · ${source} · ${moment(created)}`);
  return element("li", "", element("p", "", element("bdi", "", text)), by);
}

export function remarksList() {
  const records = new Map();
  let turn = 0;

  async function loadMarks() {
    const own = turn;
    const { marks, total } = await json(`api/marks?standing=all&order=newest&offset=${records.size}&limit=${PAGE_SIZE}`);
    if (own !== turn) return;
    for (const mark of marks.filter(({ id }) => !records.has(id))) {
      records.set(mark.id, new MarkRecord(mark));
      $("#marked .cards").append(records.get(mark.id).root);
    }
    $("#marked").hidden = !total;
    $("#marked .more").hidden = records.size >= total;
  }

  async function loadNotes() {
    const { notes } = await json("api/notes");
    $("#said").hidden = !notes.length;
    $("#said ol").replaceChildren(...notes.reverse().map(noteItem));
  }

  $("#marked .more").onclick = () => loadMarks().catch((error) => reportProblem(error.message));
  return {
    draw: () => records.forEach((record) => record.draw()),
    /** The list of labels says why, if the run cannot be reached. */
    setOpen(isOpen) {
      turn++;
      records.forEach((record) => record.remove());
      records.clear();
      if (isOpen) Promise.allSettled([loadMarks(), loadNotes()]);
    },
  };
}
