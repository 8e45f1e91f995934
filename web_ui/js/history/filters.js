// History's filters and order. They last as long as the tab, so that a reload keeps them.

import { json } from "../api.js";
import { $ } from "../dom.js";
import { run } from "../run.js";
import { recall, remember } from "../settings.js";

const form = $("#filters");
const key = () => `history.${run.status.run_id}.${run.status.run}`;
const values = () => Object.fromEntries(new FormData(form));

/** As a query string. A number finds its label whatever else is chosen. */
export function filters() {
  const { id, labeller, choice, show } = values();
  if (/^\d{1,15}$/.test(id)) return `id=${id}&standing=all`;
  return [new URLSearchParams({ ...(labeller && { labeller }), ...(choice && { choice }) }).toString(), show].filter(Boolean).join("&");
}

function offerLabellers(names) {
  const menu = $("[name=labeller]", form);
  const known = new Set([...menu.options].map((option) => option.value));
  menu.append(...names.filter((name) => !known.has(name)).map((name) => new Option(name, name)));
}

export async function listLabellers() {
  offerLabellers((await json("api/labellers").catch(() => ({ names: [] }))).names);
}

export function rememberFilters(order) {
  remember(key(), JSON.stringify({ order, chosen: values() }), "sessionStorage");
}

/** Fills in the form, and returns the order, if any was remembered. */
export function recallFilters() {
  const { order, chosen = {} } = JSON.parse(recall(key(), "sessionStorage") ?? "{}");
  offerLabellers([chosen.labeller ?? ""]);
  for (const [name, value] of Object.entries(chosen)) $(`[name=${name}]`, form).value = value;
  return order;
}
