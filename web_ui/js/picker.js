// The numbered clips of a query with more than two, among which the best is picked and then the worst.

import { element, setText } from "./dom.js";

export class Picker {
  frames = [];
  best = null; // picked, while the worst is still to come
  #root;
  #buttons = [];
  #onAnswer;
  #onChange;

  /** `onAnswer` gets `{best, worst}`, and `onChange` is called whenever a first pick is made or dropped. */
  constructor(root, onAnswer, onChange) {
    this.#root = root;
    this.#onAnswer = onAnswer;
    this.#onChange = onChange;
  }

  /** Keeps the buttons where it can, and with them the focus of someone who answers by Tab and Enter. */
  reset(size) {
    this.best = null;
    if (size === this.#buttons.length) return;
    this.frames = Array.from({ length: size }, () => element("span", "frame"));
    this.#buttons = this.frames.map((frame, i) => {
      const button = element("button", "pick", frame, element("span", "caption"));
      button.onclick = () => this.pick(i);
      return button;
    });
    this.#root.style.setProperty("--columns", size === 4 ? 2 : 3);
    this.#root.replaceChildren(...this.#buttons);
  }

  /** Picking the best again drops it. */
  pick(position) {
    if (this.#buttons[position]?.getAttribute("aria-disabled") !== "false") return;
    const { best } = this;
    this.best = best === null ? position : null;
    if (best !== null && best !== position) this.#onAnswer({ best, worst: position });
    this.#onChange();
  }

  /** Whether there was a first pick to drop. */
  drop() {
    if (this.best === null) return false;
    this.best = null;
    this.#onChange();
    return true;
  }

  /** Marks the first pick, or else the answer's best and worst. */
  draw(answer, disabled) {
    const { best, worst } = this.best === null ? (answer ?? {}) : this;
    this.#buttons.forEach((button, i) => {
      const mark = i === best ? "best" : i === worst ? "worst" : "";
      button.dataset.mark = mark;
      button.setAttribute("aria-disabled", Boolean(disabled));
      button.setAttribute("aria-label", `Clip ${i + 1}${mark && `, ${mark}`}`);
      setText(button.lastChild, `${i + 1}${mark && ` · ${mark}`}`);
    });
  }
}
