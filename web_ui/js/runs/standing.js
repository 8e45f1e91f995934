// Runs of one environment: which did better, and their true returns in one plot.

import { $, element, fromTemplate, setText } from "../dom.js";
import { finalScore, score, stateName } from "../format.js";
import { isScored } from "../live/curves.js";
import { Plot, stepsAxis } from "../plot.js";

const STANDARD_ERRORS = 2;

const variance = ({ std, episodes }) => std ** 2 / (episodes - 1);

/** Of runs with a final score, the best first. One episode shows nothing of chance, so it gives no clear lead. */
function outcome(ranked, all) {
  if (all.length === 1) return "No other run here is of this environment.";
  if (ranked.length < 2) {
    const reason = all.every((run) => run.entry.status === "finished") ? "the environment paid too few of them" : "too few have finished";
    return `Cannot tell which did better: ${reason}. Compare their clips. Their progress is by different rewards, and cannot be compared.`;
  }
  const [best, ...others] = ranked;
  const lead = (other) => best.result.mean - other.result.mean;
  const close = others.filter((other) => !(lead(other) > STANDARD_ERRORS * Math.sqrt(variance(best.result) + variance(other.result))));
  const names = new Intl.ListFormat("en").format([best, ...close].map((run) => run.entry.name));
  const said = close.length
    ? `${names} did about equally well${close.length < others.length ? ", and better than the rest" : ""}: the gap could be chance in the episodes.`
    : `${names} did ${others.length > 1 ? "best" : "better"}, by ${score(lead(others[0]))} in true return.`;
  const wishes = new Set(ranked.map((run) => run.settings.instructions).filter(Boolean));
  return wishes.size > 1 ? `${said} They had different instructions, which the true return may not measure.` : said;
}

function legendItem({ entry, result }, series) {
  const final = isScored(result) && `final true return ${finalScore(result)}`;
  const about = element("span", "muted", ` ${final || `${stateName(entry.status)}, with no final score`}`);
  return element("li", series === null ? "" : `series-${series % 6}`, element("bdi", "", entry.name), about);
}

/** runs: each is `{entry, result, live, settings}`. */
export function standing(title, runs) {
  const root = fromTemplate("#standing");
  const ranked = runs.filter((run) => isScored(run.result)).sort((a, b) => b.result.mean - a.result.mean);
  const listed = [...ranked, ...runs.filter((run) => !ranked.includes(run))];
  setText($("h2", root), title);
  setText($(".outcome", root), outcome(ranked, runs));
  $(".legend", root).append(...listed.map((run) => legendItem(run, runs.length > 1 ? runs.indexOf(run) : null)));
  const lines = runs.map((run) => run.live.curves.true_return);
  $("figure", root).hidden = !lines.flat().length;
  new Plot($(".plot", root)).show({ title: `True return on ${title}`, lines, axis: stepsAxis(lines, 0) });
  return root;
}
