// Runs side by side: their true returns in one plot, and the settings that differ.

import { json } from "../api.js";
import { $, element, showText } from "../dom.js";
import { Plot, stepsAxis } from "../plot.js";
import { RunCard, baseOf } from "./card.js";

const plot = new Plot($("#returns .plot"));
let cards = new Map();
let drawn = null;

const inWords = (value) => (value == null ? "–" : typeof value === "string" ? value : JSON.stringify(value));

function row(name, cells, tag) {
  const head = Object.assign(element("th", "", name), { scope: tag === "th" ? "col" : "row" });
  return element("tr", "", head, ...cells.map((cell) => element(tag, "", cell)));
}

/** A setting that a run's mode does not use is no difference. */
function drawSettings(names, all) {
  const keys = Object.keys(Object.assign({}, ...all));
  const differing = keys.filter((key) => new Set(all.filter((own) => key in own).map((own) => inWords(own[key]))).size > 1);
  const rows = differing.map((key) => row(key, all.map((own) => inWords(own[key])), "td"));
  $("#differences table").replaceChildren(element("thead", "", row("Setting", names, "th")), element("tbody", "", ...rows));
  $("#differences .wide").hidden = !rows.length;
  $("#no-differences").hidden = rows.length > 0;
}

export async function compare(entries) {
  const names = entries.map((entry) => entry.name);
  if (JSON.stringify(names) !== JSON.stringify([...cards.keys()])) {
    for (const card of cards.values()) card.remove();
    cards = new Map(names.map((name) => [name, new RunCard()]));
    $("#compared").replaceChildren(...[...cards.values()].map((card) => card.root));
  }
  for (const entry of entries) cards.get(entry.name).update(entry);
  const state = JSON.stringify(entries);
  if (state === drawn) return;
  try {
    const fetchAll = (route) => Promise.all(names.map((name) => json(`${baseOf(name)}api/${route}`)));
    const [lives, settings] = await Promise.all([fetchAll("live"), fetchAll("settings")]);
    const lines = lives.map((live) => live.curves.true_return);
    $("#returns").hidden = !lines.flat().length;
    plot.show({ title: "True return", lines, axis: stepsAxis(lines, 0) });
    const drawnNames = names.map((name, i) => element("li", `series-${i % 6}`, name)).filter((_, i) => lines[i].length);
    $("#legend").replaceChildren(...drawnNames);
    drawSettings(names, settings.map((own, i) => ({ command: entries[i].mode, ...own.settings })));
    drawn = state;
    showText($("#compare-note"), null);
  } catch (error) {
    showText($("#compare-note"), error.message);
  }
}
