// Saving and undoing answers. A query stays on screen until its answer is on the server's disk.

import { insist } from "../api.js";
import { inWords } from "../format.js";
import { labeller } from "../name.js";
import { run } from "../run.js";
import { recall, remember } from "../settings.js";
import { Turns } from "../turns.js";

export class Answers {
  pending = null; // the answer that is being saved
  receipt = { tone: "", text: "" };
  #supply;
  #onChange;
  // That this tab's answers were given under, so that undo reaches back past a change of name.
  #names = new Set(JSON.parse(recall("names", "sessionStorage") ?? "[]"));
  #turns = new Turns();
  #delayed = false;

  constructor(supply, onChange) {
    this.#supply = supply;
    this.#onChange = onChange;
  }

  get busy() {
    return this.#turns.busy;
  }

  /** An answer is `{choice}` or `{best, worst}`. */
  give(answer, seconds) {
    if (this.busy || !this.#supply.current) return;
    const { id, clips } = this.#supply.current;
    const body = { query: id, clips, instructions_id: run.status.instructions_id, ...answer, labeller: labeller.name, seconds };
    this.#names.add(labeller.name);
    remember("names", JSON.stringify([...this.#names]), "sessionStorage");
    this.pending = answer;
    this.#enqueue(async () => {
      this.say("", "Saving…");
      try {
        await this.#insist("api/labels", { method: "POST", body }, "Not saved yet.");
        this.say("saved", `Saved: ${inWords(answer)}`);
      } catch (error) {
        this.say("unsaved", `Not saved. ${error.message}`);
      }
      this.pending = null;
      this.#supply.advance();
    });
  }

  /** Waits its turn behind a save, but not behind one that is stuck: presses would pile up unseen. */
  undo() {
    if (this.#delayed) return;
    this.#enqueue(async () => {
      this.say("", "Undoing…");
      try {
        const label = await this.#lastLabel();
        if (label) {
          await this.#withdraw(label);
          await this.#supply.goBackTo({ id: label.query, clips: label.clips });
          this.say("", `Undone: ${inWords(label)}`);
          return;
        }
        this.say("", "Nothing of yours to undo");
      } catch (error) {
        this.say("unsaved", `Not undone. ${error.message}`);
      }
      this.#supply.resume();
    });
  }

  /** Asked of the server, so that it is right after a reload or a change in History. */
  async #lastLabel() {
    const isOwn = ({ labeller: name, loaded }) => !loaded && (name === labeller.name || this.#names.has(name));
    for (let path = "api/labels?order=newest&limit=50"; path; ) {
      const page = await this.#insist(path, {}, "Not undone yet.");
      const label = page.labels.find(isOwn);
      if (label) return label;
      path = page.next;
    }
    return null;
  }

  async #withdraw(label) {
    try {
      const by = new URLSearchParams({ labeller: label.labeller });
      await this.#insist(`api/labels/${label.id}?${by}`, { method: "DELETE" }, "Not undone yet.");
    } catch (error) {
      if (error.status !== 404) throw error; // an earlier try got through, and only its reply was lost
    }
  }

  async #insist(path, options, notYet) {
    try {
      return await insist(path, options, (error) => {
        this.#delayed = true;
        this.say("unsaved", error.unreachable ? `${notYet} Trying again…` : `${notYet} ${error.message} Trying again…`);
        run.refresh();
      });
    } finally {
      this.#delayed = false;
    }
  }

  async #enqueue(job) {
    await this.#turns.take(() => {
      this.#supply.hold();
      return job();
    });
    this.#onChange();
    run.refresh();
  }

  say(tone, text) {
    this.receipt = { tone, text };
    this.#onChange();
  }
}
