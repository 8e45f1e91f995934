// Runs side by side: which did better on each environment, and the settings that differ.

import { json } from "../api.js";
import { $, element, showText, table } from "../dom.js";
import { capitalised } from "../format.js";
import { RunCard, baseOf } from "./card.js";
import { standing } from "./standing.js";

// With any of these changed, a return is on another scale.
const OF_THE_ENVIRONMENT = ["env_kwargs", "wrapper"];
const MODES = {
  train_policy_with_preferences: "an agent, from labels",
  train_policy_with_original_rewards: "an agent, from the environment’s own reward",
  gather_initial_prefs: "nothing: it gathers labels",
  pretrain_reward_predictor: "a reward, from earlier labels",
};

let cards = new Map();
let drawn = null;
let meanings = null;

function inWords(value) {
  if (value == null) return "–";
  if (typeof value === "boolean") return value ? "on" : "off";
  if (typeof value === "number") return value.toLocaleString("en", { maximumSignificantDigits: 15 });
  if (Array.isArray(value)) return value.map(inWords).join(", ");
  if (typeof value === "object") return Object.entries(value).map(([key, own]) => `${key} = ${inWords(own)}`).sort().join(", ") || "–";
  return value;
}

/** What it is, above its flag. */
const named = (key) => element("span", "", capitalised(key === "env" ? "the environment" : (meanings[key] ?? "")), element("code", "", `--${key}`));

/** A setting that a run's mode does not use is no difference. */
function drawSettings(runs) {
  const differ = (values) => new Set(values).size > 1;
  const all = runs.map((run) => run.settings);
  const keys = Object.keys(Object.assign({}, ...all));
  const differing = keys.filter((key) => differ(all.filter((own) => key in own).map((own) => inWords(own[key]))));
  const rows = differing.map((key) => [named(key), ...all.map((own) => inWords(own[key]))]);
  const modes = runs.map((run) => MODES[run.entry.mode]);
  if (differ(modes)) rows.unshift(["What the run trains", ...modes]);
  $("#differences .wide").replaceChildren(table(["Setting", ...runs.map((run) => run.entry.name)], rows));
  $("#differences .wide").hidden = !rows.length;
  $("#no-differences").hidden = rows.length > 0;
}

function drawStandings(runs) {
  const groups = new Map();
  for (const run of runs) {
    const changes = OF_THE_ENVIRONMENT.map((key) => inWords(run.settings[key])).filter((words) => words !== "–");
    const title = [run.entry.env, ...changes].join(" · ");
    groups.set(title, [...(groups.get(title) ?? []), run]);
  }
  $("#apart").hidden = groups.size < 2;
  $("#standings").replaceChildren(...[...groups].map(([title, own]) => standing(title, own)));
}

async function fetched(entry) {
  const [status, live, { settings }] = await Promise.all(["status", "live", "settings"].map((route) => json(`${baseOf(entry.name)}api/${route}`)));
  return { entry, result: status.result, live, settings };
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
    meanings ??= (await json("api/meanings")).meanings;
    const runs = await Promise.all(entries.map(fetched));
    drawStandings(runs);
    drawSettings(runs);
    drawn = state;
    showText($("#compare-note"), null);
  } catch (error) {
    showText($("#compare-note"), error.message);
  }
}
