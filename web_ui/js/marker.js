// Marks a moment of a clip as good or bad: by holding a key or a button while it plays, or after a drag on the scrubber.

import { insist } from "./api.js";
import { $, $$, element } from "./dom.js";
import { bindKeys } from "./keys.js";
import { labeller } from "./name.js";
import { run } from "./run.js";
import { Turns } from "./turns.js";

const LEAST_DRAG_PIXELS = 8;

export const spanInWords = ({ start, end }) => (end - start < 0.05 ? `at ${start.toFixed(1)} s` : `from ${start.toFixed(1)} to ${end.toFixed(1)} s`);

/**
 * `root` has a transport and the marks' buttons. `source` has:
 *
 * isActive()       whether marks may be made
 * target()         `{clip}`, and perhaps `query`, as the server takes them; null unless the clip is seen
 * say(tone, text)  tells what has become of one
 */
export class Marker {
  #root;
  #player;
  #source;
  #made = []; // on the clips that are shown
  #held = null;
  #selection = null;
  #turns = new Turns();

  constructor(root, player, source) {
    [this.#root, this.#player, this.#source] = [root, player, source];
    for (const button of $$("button.mark", root)) {
      const good = button.dataset.good === "true";
      button.onpointerdown = (event) => {
        button.setPointerCapture(event.pointerId);
        this.#press(good);
      };
      button.onpointerup = () => this.#release();
      button.onpointercancel = () => this.#drop();
      button.oncontextmenu = (event) => event.preventDefault(); // a long press is the point
      button.onclick = (event) => {
        if (event.detail || event.pointerType) return; // only a key or a screen reader clicks with no pointer
        this.#press(good);
        this.#release();
      };
    }
    bindKeys(source.isActive, { g: () => this.#press(true), b: () => this.#press(false) }, root.closest("dialog"));
    document.addEventListener("keyup", ({ key }) => key?.toLowerCase() === (this.#held?.good ? "g" : "b") && this.#release());
    window.addEventListener("blur", () => this.#drop());
    this.#followDrags($(".scrub input", root));
  }

  get canUndo() {
    return this.#made.length > 0;
  }

  /** For other clips. */
  reset() {
    this.#made = [];
    this.#selection = this.#held = null;
    this.draw();
  }

  /** Whether there was one to take back. */
  undo() {
    const mark = this.#made.pop();
    if (!mark) return false;
    this.draw();
    this.#send("Not undone", async (onDelay) => {
      if (!mark.id) return;
      await insist(`api/marks/${mark.id}?${new URLSearchParams({ labeller: mark.body.labeller })}`, { method: "DELETE" }, onDelay);
      this.#source.say("", "Undone: the mark");
    });
    return true;
  }

  draw() {
    const [duration, clip] = [this.#player.duration || 1, this.#source.target()?.clip];
    const band = (kind, { start, end }) => {
      const made = element("i", kind);
      Object.assign(made.style, { left: `${(100 * start) / duration}%`, width: `${(100 * (end - start)) / duration}%` });
      return made;
    };
    const bands = this.#made.filter(({ body }) => body.clip === clip).map(({ body }) => band(body.good ? "good" : "bad", body));
    if (this.#selection && this.#source.isActive()) bands.push(band("selected", this.#selection));
    $(".bands", this.#root).replaceChildren(...bands);
    for (const button of $$("button.mark", this.#root)) {
      button.classList.toggle("held", button.dataset.good === String(this.#held?.good));
      button.setAttribute("aria-disabled", clip === undefined);
    }
  }

  #followDrags(scrubber) {
    const timeAt = (x) => {
      const { left, width } = $(".bands", this.#root).getBoundingClientRect();
      return this.#player.duration * Math.min(Math.max((x - left) / width, 0), 1);
    };
    let from = null;
    scrubber.addEventListener("pointerdown", ({ clientX }) => {
      from = this.#source.isActive() ? clientX : null;
      this.#selection = null;
      this.draw();
    });
    scrubber.addEventListener("pointermove", ({ clientX }) => {
      if (from === null || Math.abs(clientX - from) < LEAST_DRAG_PIXELS) return;
      this.#selection = { start: timeAt(Math.min(from, clientX)), end: timeAt(Math.max(from, clientX)) };
      this.draw();
    });
    window.addEventListener("pointerup", () => {
      if (from !== null && this.#selection) this.#source.say("", `Good or bad, ${spanInWords(this.#selection)}?`);
      from = null;
    });
  }

  #press(good) {
    const target = this.#source.target();
    if (this.#held || !target) return;
    if (this.#player.playing) this.#selection = null;
    this.#held = { good, target, start: this.#player.time, at: performance.now() };
    this.draw();
  }

  #drop() {
    this.#held = null;
    this.draw();
  }

  /** A hold that outlasts the clip ends with it. */
  #release() {
    if (!this.#held) return;
    const { good, target, start, at } = this.#held;
    const { time, duration, playing, speed } = this.#player;
    const hasLooped = time < start || (playing && ((performance.now() - at) / 1000) * speed > duration - start);
    const span = this.#selection ?? { start, end: hasLooped ? duration : time };
    const mark = { body: { ...target, ...span, good, labeller: labeller.name } };
    this.#selection = this.#held = null;
    this.#made.push(mark);
    this.draw();
    this.#send("Not saved", async (onDelay) => {
      try {
        mark.id = (await insist("api/marks", { method: "POST", body: mark.body }, onDelay)).id;
      } finally {
        this.#made = this.#made.filter((other) => (other === mark ? mark.id : !mark.id || other.id !== mark.id));
        this.draw();
      }
      this.#source.say("saved", `Saved: ${good ? "good" : "bad"} ${spanInWords(span)}`);
    });
  }

  #send(failed, job) {
    this.#turns.take(async () => {
      try {
        await job(() => this.#source.say("unsaved", `${failed} yet. Trying again…`));
      } catch (error) {
        this.#source.say("unsaved", `${failed}. ${error.message}`);
      }
      run.refresh();
    });
  }
}
