// Withdrawing or restoring many labels at once.

import { reportProblem } from "../alerts.js";
import { json } from "../api.js";
import { ask } from "../dialog.js";
import { $, setText } from "../dom.js";
import { counted, whole } from "../format.js";
import { labeller } from "../name.js";
import { run } from "../run.js";
import { ANSWERED_AGAIN } from "./record.js";

const AT_ONCE = 400; // which fit in a request

export class Selection {
  #labels = new Map(); // whether it is withdrawn, by id
  #busy = false;
  #onChange;

  /** `pathOfAll()` lists every label that the filters let through. `onChange` gets those that were changed. */
  constructor(pathOfAll, onChange) {
    this.#onChange = onChange;
    $("#select-all").onclick = () => this.#work(() => this.#selectAll(pathOfAll()));
    $("#select-none").onclick = () => this.clear();
    $("#withdraw-selected").onclick = () => this.#work(() => this.#send(true));
    $("#restore-selected").onclick = () => this.#work(() => this.#send(false));
  }

  has(id) {
    return this.#labels.has(id);
  }

  set(label, selected) {
    if (selected) this.#labels.set(label.id, label.withdrawn);
    else this.#labels.delete(label.id);
    this.#onChange([]);
  }

  clear() {
    this.#labels.clear();
    this.#onChange([]);
  }

  draw(matching) {
    $("#selection").hidden = run.isLocked || !(matching || this.#labels.size);
    $("#selection").classList.toggle("ticked", this.#labels.size > 0);
    $("#select-all").hidden = !matching;
    setText($("#select-all"), `Select all ${whole(matching)}`);
    $("#select-none").hidden = !this.#labels.size;
    for (const [verb, withdrawn] of [["Withdraw", true], ["Restore", false]]) {
      const [button, count] = [$(`#${verb.toLowerCase()}-selected`), this.#toMake(withdrawn).length];
      setText(button, `${verb} ${counted(count, "label")}…`);
      button.hidden = !count;
    }
  }

  #toMake(withdrawn) {
    return [...this.#labels].filter(([, is]) => is !== withdrawn).map(([id]) => id);
  }

  async #work(job) {
    if (this.#busy) return;
    this.#busy = true;
    await job().catch((error) => reportProblem(error.message));
    this.#busy = false;
    this.#onChange([]);
    run.refresh();
  }

  async #selectAll(path) {
    while (path) {
      const page = await json(path);
      for (const label of page.labels) this.#labels.set(label.id, label.withdrawn);
      path = page.next;
    }
  }

  async #send(withdrawn) {
    const [ids, action] = [this.#toMake(withdrawn), withdrawn ? "Withdraw" : "Restore"];
    const text = withdrawn ? "They count in no further training. They can be restored." : "They count again.";
    if (!(await ask({ title: `${action} ${counted(ids.length, "label")}?`, text, action }))) return;
    let left = ids.length;
    while (ids.length) {
      const body = { ids: ids.splice(0, AT_ONCE), withdrawn, labeller: labeller.name };
      const { labels } = await json("api/labels", { method: "PATCH", body });
      for (const id of body.ids) this.#labels.delete(id);
      this.#onChange(labels);
      left -= labels.length;
    }
    if (left && !withdrawn) reportProblem(`${counted(left, "label")} ${ANSWERED_AGAIN}`);
  }
}
