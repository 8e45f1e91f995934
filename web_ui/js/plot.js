// A plot of lines, each perhaps with a band for its spread.

import { compact, score, withMinus } from "./format.js";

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

export const range = (values) => [Math.min(...values), Math.max(...values)];

/** The axis runs to `totalSteps`, so that a curve also shows how far the run is. */
export function stepsAxis(lines, totalSteps) {
  const last = Math.max(1, totalSteps, ...lines.map((line) => line.at(-1)?.[0] ?? 0));
  return { from: 0, to: last, names: ["0", `${compact(last)} steps`] };
}

export class Plot {
  #box;
  #content = null;
  #drawn = "";
  #cursor = shape("line", { class: "cursor" });
  #x = null;

  constructor(box) {
    this.#box = box;
    new ResizeObserver(() => this.#draw()).observe(box);
  }

  /**
   * lines: each is [[x, y, spread?], …]. axis: `{from, to, names}`, with the names of its two ends.
   * including: values that the vertical axis must reach. guide: a dotted line to compare with.
   * dots: the points are not joined. radii: of the dots.
   */
  show({ lines, ...rest }) {
    this.#content = { ...rest, lines: lines.map((line) => line.filter(([, y]) => Number.isFinite(y))) };
    this.#draw();
  }

  set cursor(value) {
    if (this.#x) for (const name of ["x1", "x2"]) this.#cursor.setAttribute(name, this.#x(value));
    if (this.#x && !this.#cursor.isConnected) this.#box.firstChild?.append(this.#cursor);
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#box;
    const state = JSON.stringify([this.#content, width, height]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    if (!this.#content?.lines.flat().length || !width) return this.#box.replaceChildren();
    const { title, lines, axis, including = [], guide, dots, radii } = this.#content;
    const values = [...including, ...lines.flat().flatMap(([, y, spread = 0]) => [y - spread, y + spread])];
    const levels = ticks(...range(values), height < 120 ? 3 : 4);
    const names = levels.map((level) => withMinus(level.toLocaleString("en", { maximumSignificantDigits: 6 })));
    const left = 10 + CHARACTER_WIDTH * Math.max(...names.map((name) => name.length));
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const x = (this.#x = (value) => left + ((right - left) * (value - axis.from)) / (axis.to - axis.from || 1));
    const y = (value) => bottom - ((bottom - MARGIN.top) * (value - levels[0])) / (levels.at(-1) - levels[0]);
    const path = (line, side = 0) => line.map(([at, value, spread = 0]) => `${x(at)},${y(value + side * spread)}`);
    const drawLine = (line, i) =>
      shape(
        "g",
        { class: lines.length > 1 ? `series-${i % 6}` : "" },
        ...(line[0]?.length > 2 ? [shape("polygon", { points: [...path(line, 1), ...path(line, -1).reverse()].join(" ") })] : []),
        ...(dots ? [] : [shape("polyline", { points: path(line).join(" ") })]),
        ...line.slice(dots ? 0 : -1).map(([at, value], n) => shape("circle", { cx: x(at), cy: y(value), r: radii?.[n] ?? 3.5 })),
      );
    const spans = lines.filter((line) => line.length).map((line) => `from ${score(line[0][1])} to ${score(line.at(-1)[1])}`);
    this.#cursor.setAttribute("y1", MARGIN.top);
    this.#cursor.setAttribute("y2", bottom);
    this.#box.replaceChildren(
      shape(
        "svg",
        { width, height, role: "img", "aria-label": `${title}: ${spans.join("; ")}` },
        ...levels.flatMap((level, i) => [
          shape("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
          shape("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, names[i]),
        ]),
        shape("text", { x: left, y: height - 3 }, right - left > CHARACTER_WIDTH * (axis.names.join("").length + 2) ? axis.names[0] : ""),
        shape("text", { x: right, y: height - 3, "text-anchor": "end" }, axis.names[1]),
        ...(guide ? [shape("polyline", { class: "guide", points: path(guide).join(" ") })] : []),
        ...lines.map(drawLine),
      ),
    );
  }
}
