// The page of every run in a folder. The address names the runs that are compared.

import { json, sleep } from "../api.js";
import { $, setText, setUpPause, showText } from "../dom.js";
import { counted, stateName } from "../format.js";
import { RunCard } from "./card.js";
import { compare } from "./compare.js";

const POLL_SECONDS = 3;
const cards = new Map();
let listing = null;

history.replaceState(null, "", location.pathname + location.hash); // without the token

const ticked = () => [...cards].filter(([, card]) => $("input", card.root).checked).map(([name]) => name);

function draw() {
  if (!listing) return;
  const byName = new Map(listing.runs.map((entry) => [entry.name, entry]));
  for (const [name, card] of cards) if (!byName.has(name) && cards.delete(name)) card.remove();
  // New runs go on top, and the others hold still.
  const fresh = listing.runs.filter((entry) => !cards.has(entry.name));
  $("#runs").prepend(...fresh.map((entry) => cards.set(entry.name, new RunCard()).get(entry.name).root));
  const words = $("#search").value.toLowerCase().split(/\s+/);
  for (const [name, card] of cards) {
    const entry = byName.get(name);
    card.root.hidden = !words.every((word) => `${name} ${entry.env} ${entry.status} ${stateName(entry.status)}`.toLowerCase().includes(word));
    card.update(entry);
  }
  const found = [...cards.values()].filter((card) => !card.root.hidden).length;
  setText($("#runs-summary"), `${found < cards.size ? `${found} of ` : ""}${counted(cards.size, "run")} in ${listing.folder}`);
  $("#no-runs").hidden = found > 0;
  $("#no-runs button").hidden = !cards.size;
  const searched = `No run’s name, environment or state has “${$("#search").value.trim()}”.`;
  setText($("#no-runs span"), cards.size ? searched : "There is no run here yet. One that you start in this folder will appear by itself.");
  const count = ticked().length;
  setText($("#compare"), count < 2 ? "Tick runs to compare" : `Compare ${count} runs`);
  $("#compare").disabled = count < 2;

  const compared = new URLSearchParams(location.hash.slice(1)).getAll("run").flatMap((name) => byName.get(name) ?? []);
  document.body.dataset.view = compared.length ? "compare" : "runs";
  if (compared.length) compare(compared);
}

$("#search").oninput = $("#runs").onchange = draw;
$("#no-runs button").onclick = () => {
  $("#search").value = "";
  $("#search").focus();
  draw();
};
window.addEventListener("hashchange", draw);
$("#compare").onclick = () => (location.hash = new URLSearchParams(ticked().map((name) => ["run", name])));
setUpPause($("#play-runs"), (paused) => {
  RunCard.paused = paused;
  draw();
});

for (;;) {
  try {
    if (!document.hidden || !listing) listing = await json("api/runs");
    showText($("#connection"), null);
    draw();
  } catch (error) {
    showText($("#connection"), error.unreachable ? "Connection lost. Is rlhp ui still running?" : error.message);
  }
  await sleep(POLL_SECONDS);
}
