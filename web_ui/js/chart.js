// A clip's signals over time. Its video keeps the time, and shows the picture if there is one.

import { element } from "./dom.js";

const MARK = "rlhp-chart"; // ends an MP4 whose last box holds the numbers
const SVG = "http://www.w3.org/2000/svg";
let described = 0;

/** Resolves to `{first, length, rows, totals, height}`, or to null. */
export async function chartIn(blob) {
  const end = blob.size - MARK.length - 4;
  if (end < 0 || (await blob.slice(end + 4).text()) !== MARK) return null;
  const size = new DataView(await blob.slice(end, end + 4).arrayBuffer()).getUint32(0);
  return JSON.parse(await blob.slice(end - size, end).text());
}

const short = (value, digits) => (value === null ? "unknown" : String(Number(value.toPrecision(digits))).replace("-", "−"));

/** Round numbers that hold that signal's values in all the charts. */
function axis(charts, name) {
  const values = charts.flatMap((chart) => chart.rows[name] ?? []).filter((value) => value !== null);
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? 0));
  const step = 10 ** Math.floor(Math.log10((most - least) / 2 || Math.abs(most) || 1));
  const [low, high] = [Math.floor(least / step + 1e-6) * step, Math.ceil(most / step - 1e-6) * step];
  return high > low ? [low, high] : [low - step, high + step];
}

function plot(values, length, [low, high]) {
  const y = (value) => ((100 * (high - value)) / (high - low)).toFixed(1);
  const curve = values.map((value, i) => (value === null ? "" : `${(values[i - 1] ?? null) === null ? "M" : "L"}${i} ${y(value)}h0`));
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${Math.max(1, length - 1)} 100`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const [kind, d] of [["zero", low < 0 && high > 0 ? `M0 ${y(0)}H${length - 1}` : ""], ["curve", curve.join("")]]) {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", kind);
    path.setAttribute("d", d);
  }
  return svg;
}

function inWords({ rows, totals }) {
  const courses = Object.entries(rows).map(([name, all]) => {
    const values = all.filter((value) => value !== null);
    if (!values.length) return `${name} is unknown.`;
    const mean = values.reduce((a, b) => a + b) / values.length;
    return `${name} goes from ${short(values[0], 3)} to ${short(values.at(-1), 3)}, with a mean of ${short(mean, 3)}.`;
  });
  return [...Object.entries(totals).map(([name, total]) => `Total ${name}: ${short(total, 4)}.`), ...courses].join(" ");
}

function draw(video, chart, charts) {
  const totals = Object.entries(chart.totals).map(([name, total]) => element("p", "total", element("bdi", "", `Total ${name}`), " ", element("b", "", short(total, 4))));
  const longest = Math.max(1, ...charts.map((one) => Object.values(one.rows)[0]?.length ?? 0));
  const rows = Object.entries(chart.rows).map(([name, values]) => {
    const [low, high] = axis(charts, name);
    const ends = element("span", "ends", element("span", "", short(high, 6)), element("span", "", short(low, 6)));
    return element("div", "signal", element("bdi", "", name), ends, element("div", "course", plot(values, longest, [low, high])));
  });
  const hasEnded = Object.values(chart.rows)[0]?.length < chart.length;
  const steps = element("p", "steps", ...[`step ${chart.first}`, hasEnded ? "ended early" : "", `${chart.first + longest - 1}`].map((text) => element("span", "", text)));
  const words = Object.assign(element("p", "", inWords(chart)), { id: `chart-${++described}`, hidden: true });
  const all = element("div", "signals", ...totals, ...rows, steps, words);
  const above = video.videoHeight - chart.height;
  const follow = () => {
    all.style.setProperty("--at", Math.min(1, Math.floor((video.currentTime / video.duration) * chart.length) / Math.max(1, longest - 1)));
    all.classList.toggle("timed", above > 1 || (video.paused && !video.ended && video.currentTime > 0));
  };
  for (const type of ["timeupdate", "pause", "play"]) video.addEventListener(type, follow);
  video.classList.add(above > 1 ? "above-chart" : "behind-chart");
  video.style.setProperty("--picture", video.videoWidth / Math.max(1, above));
  video.parentElement.setAttribute("aria-describedby", words.id);
  video.after(all);
}

/** Of mounted clips that are seen together, and so share their axes. */
export function drawCharts(clips) {
  const charted = clips.filter((clip) => clip.chart && clip.parentElement);
  for (const clip of charted) draw(clip, clip.chart, charted.map((one) => one.chart));
}
