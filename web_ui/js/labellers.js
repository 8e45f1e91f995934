// The Labellers view.

import { json } from "./api.js";
import { $, element, setText } from "./dom.js";
import { counted, percent, whole } from "./format.js";
import { labeller } from "./name.js";
import { run } from "./run.js";

function figure(title, value, note, flagged = false) {
  const parts = [element("dd", "figure", value), element("dd", "muted", note)];
  parts[0].classList.toggle("flagged", flagged);
  return element("div", "", element("dt", "", title), ...parts);
}

function share(title, { hits, total }, noun) {
  if (!total) return figure(title, "–", "no data");
  return figure(title, percent(hits / total), `${whole(hits)} of ${counted(total, noun)}`);
}

/** Sides are random, so a share of "left" over two standard errors from half is hardly chance. */
function sideBias({ hits, total }) {
  if (!total) return figure("Side bias", "–", "no data");
  if (total < 10) return figure("Side bias", `${percent(hits / total)} left`, "too few to tell");
  const leans = Math.abs(hits - total / 2) > Math.sqrt(total);
  const note = leans ? `leans ${hits > total / 2 ? "left" : "right"}` : "no clear lean";
  return figure("Side bias", `${percent(hits / total)} left`, note, leans);
}

const CARELESS = "This labeller’s answers look random, so they count for little.";

/** Of a model. */
function belief({ agreed, checked, weight }) {
  const worth = weight === 1 ? "count in full" : weight ? `count for ${percent(weight)} of a person’s` : "count for nothing";
  const record = `It agrees with people on ${percent(agreed / checked)} of ${counted(checked, "checked answer")}, where a coin would get 50%.`;
  const text = checked ? `${record}${checked < 10 ? " That is too few to be sure." : ""}` : "No person has checked this model.";
  return element("p", weight < 0.5 || !checked ? "note warning belief" : "note belief", `${text} Its labels ${worth}.`);
}

function card(person) {
  const heading = element("div", "heading", element("h2", "", element("bdi", "", person.name)));
  if (person.name === labeller.name) heading.append(element("span", "verdict", "you"));
  const timed = person.median_seconds !== null;
  const figures = element(
    "dl",
    "",
    figure("Labels", whole(person.labels), "in force"),
    figure("Speed", timed ? `${person.median_seconds.toFixed(1)} s` : "–", timed ? "median for a query" : "no data"),
    sideBias(person.left),
    share("Agrees with self", person.self_agreement, "repeated pair"),
    share("Agrees with others", person.agreement_with_others, "shared pair"),
    share("Ensemble foresaw", person.predicted, "answer"),
  );
  if (person.random_share !== null) {
    figures.append(figure("Looks random", percent(person.random_share), "of answers, estimated", person.careless));
  }
  const warnings = person.careless ? [element("p", "note warning", CARELESS)] : [];
  return element("article", "card person", heading, ...warnings, ...(person.belief ? [belief(person.belief)] : []), figures);
}

export function labellersView() {
  let open = false;
  let loading = false;
  let shown = null;

  async function load() {
    if (!open || loading) return;
    loading = true;
    try {
      draw((await json("api/labellers")).labellers);
    } catch (error) {
      if (!shown) setText($("#labellers-summary"), run.gone ? "The run has finished and closed." : error.message);
    }
    loading = false;
  }

  function draw(people) {
    const state = JSON.stringify([people, labeller.name]);
    if (state === shown) return;
    shown = state;
    setText($("#labellers-summary"), people.length ? "How fast and how consistently each one answers." : "No labels yet.");
    $("#people").replaceChildren(...people.map(card));
    $("#repeat-hint").hidden = people.some((person) => person.self_agreement.total + person.agreement_with_others.total);
  }

  run.subscribe(load);
  return {
    setOpen(isOpen) {
      open = isOpen;
      load();
    },
  };
}
