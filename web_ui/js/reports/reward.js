// The Reward view: what the learned reward pays for.

import { $, element, setText, showText } from "../dom.js";
import { counted, percent, score, withMinus } from "../format.js";
import { Plot, range } from "../plot.js";
import { Gallery } from "./gallery.js";
import { reportView } from "./report.js";
import { termsView } from "./terms.js";

const LEAST_IMPORTANCE = 0.005;
const AXES = { value: "against its value", change: "against its change in one step", choice: "for each of its values" };

function inputCard({ name, importance, pays, curve }, including) {
  const heading = element("figcaption", "heading", element("h3", "", element("bdi", "", name)), percent(importance));
  const card = element("figure", "card chart", heading, element("p", "muted", `Pays most when it ${pays}. The reward ${AXES[curve.of]}:`));
  const box = card.appendChild(element("div", "plot small"));
  const [from, to] = range(curve.x);
  const [lines, axis] = [[curve.x.map((x, i) => [x, curve.y[i]])], { from, to, names: ends(from, to) }];
  new Plot(box).show({ title: `Reward against ${name}`, lines, axis, including, dots: curve.of === "choice" });
  return card;
}

const source = (png) => `data:image/png;base64,${png}`;

function heatMap({ png, reward, doing }) {
  const picture = Object.assign(new Image(), { src: source(png), alt: "A frame under its heat map" });
  return element("figure", "", picture, element("figcaption", "", element("b", "", `pays ${score(reward)}`), element("span", "", doing)));
}

function drawWish({ wish, wish_png }) {
  $("#places").hidden = !wish;
  if (!wish) return;
  Object.assign($("#places img"), { src: source(wish_png), alt: `Arrows over the picture: it pays when the thing ${wish.phrase}` });
  const ring = wish.kind === "place" ? ` The ring is the place that it should ${wish.attracts ? "reach" : "avoid"}.` : "";
  const share = `That accounts for ${percent(wish.explained)} of the differences in reward between steps.`;
  setText($("#places p"), `The arrows show which way the reward draws the moving thing.${ring} ${share}`);
}

/** With as many digits as tell the two apart, whatever the input's units. */
function ends(from, to) {
  const digits = Math.ceil(Math.log10(Math.max(Math.abs(from), Math.abs(to)) / (to - from) || 1)) + 3;
  return [from, to].map((value) => withMinus(Number(value.toPrecision(Math.min(15, digits)))));
}

export function rewardView() {
  const parts = [explanationView(), termsView()];
  return { setOpen: (isOpen) => parts.forEach((part) => part.setOpen(isOpen)) };
}

function explanationView() {
  const [best, worst] = [new Gallery($("#best-clips")), new Gallery($("#worst-clips"))];
  return reportView("explanation", $("#reward-view"), (report) => {
    setText($("#reward-summary"), report.summary);
    const curved = report.inputs.filter((input) => input.pays && input.importance >= LEAST_IMPORTANCE);
    const including = range(curved.flatMap((input) => input.curve.y));
    $("#inputs").replaceChildren(...curved.map((input) => inputCard(input, including)));
    $("#inputs-about").hidden = !curved.length;
    const rest = report.inputs.filter((input) => input.importance < LEAST_IMPORTANCE).length;
    showText($("#other-inputs"), rest ? `It hardly depends on ${counted(rest, "other input")}.` : null);
    drawWish(report);
    $("#heat-maps").hidden = !report.heat_maps.length;
    $("#heat-maps .strip").replaceChildren(...report.heat_maps.map(heatMap));
    const paid = range([...report.best, ...report.worst].flatMap((clip) => clip.rewards));
    best.show(report.best, paid);
    worst.show(report.worst, paid);
  });
}
