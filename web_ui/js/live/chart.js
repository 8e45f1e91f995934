// A line chart of one value against the agent's steps.

import { $, setText } from "../dom.js";
import { compact, score } from "../format.js";

const MARGIN = { top: 8, right: 8, bottom: 20 };
const CHARACTER_WIDTH = 6.5;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Round values, about `count` steps of them, that enclose `low` and `high`. */
function ticks(low, high, count) {
  if (high - low < 1e-6) [low, high] = [low - 1, high + 1];
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step + 0);
}

export class Chart {
  #figure;
  #plot;
  #points = [];
  #lastStep = 0;

  constructor(figure) {
    this.#figure = figure;
    this.#plot = $(".plot", figure);
    new ResizeObserver(() => this.#draw()).observe(this.#plot);
  }

  /** points: [[step, value], …]. The axis runs to `totalSteps`, so that the curve also shows how far the run is. */
  update(points, totalSteps) {
    this.#points = points.filter(([, value]) => Number.isFinite(value));
    this.#lastStep = Math.max(totalSteps, points.at(-1)?.[0] ?? 0, 1);
    setText($(".latest", this.#figure), this.#points.length ? score(this.#points.at(-1)[1]) : "");
    this.#draw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#plot;
    const points = this.#points;
    if (!points.length || !width) return this.#plot.replaceChildren();
    const values = points.map(([, value]) => value);
    const levels = ticks(Math.min(...values), Math.max(...values), height < 120 ? 3 : 4);
    const names = levels.map((level) => level.toLocaleString("en", { maximumSignificantDigits: 6 }).replace("-", "−"));
    const left = 10 + CHARACTER_WIDTH * Math.max(...names.map((name) => name.length));
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const x = (step) => left + ((right - left) * step) / this.#lastStep;
    const y = (value) => bottom - ((bottom - MARGIN.top) * (value - levels[0])) / (levels.at(-1) - levels[0]);
    const [step, value] = points.at(-1);
    const summary = `${$("h2", this.#figure).textContent}: from ${score(values[0])} to ${score(value)}`;
    this.#plot.replaceChildren(
      shape(
        "svg",
        { width, height, role: "img", "aria-label": summary },
        ...levels.flatMap((level, i) => [
          shape("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
          shape("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, names[i]),
        ]),
        shape("text", { x: left, y: height - 3 }, "0"),
        shape("text", { x: right, y: height - 3, "text-anchor": "end" }, `${compact(this.#lastStep)} steps`),
        shape("polyline", { points: points.map((point) => `${x(point[0])},${y(point[1])}`).join(" ") }),
        shape("circle", { cx: x(step), cy: y(value), r: 3.5 }),
      ),
    );
  }
}
