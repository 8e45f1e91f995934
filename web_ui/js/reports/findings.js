// What an audit found: its verdict, measures, plots, clips and disputed labels. The Audit view and `audit.html` show them.

import { $, element, setText, setUpPause } from "../dom.js";
import { counted, score } from "../format.js";
import { LabelRecord } from "../history/record.js";
import { Plot, range } from "../plot.js";
import { Gallery } from "./gallery.js";

const MARKS = { true: ["✓ Fine", "good"], false: ["✗ Fails", "bad"], null: ["", ""] };

function measureRow({ name, meaning, value, limit, passed }) {
  const [mark, tone] = MARKS[passed];
  const about = element("div", "", element("b", "", name), element("p", "muted", meaning));
  const figure = element("div", "value", element("b", "", value), element("p", "muted", limit));
  return element("li", "", about, figure, element("span", `mark ${tone}`, mark));
}

function accuracyPlot({ accuracy_over_time: points }) {
  const [from, to] = range(points.map(([id]) => id));
  const axis = { from, to, names: [`label ${from}`, String(to)] };
  return { title: "Accuracy on new labels", lines: [points], axis, including: [0, 1], guide: [[from, 0.5], [to, 0.5]] };
}

function calibrationPlot({ calibration }) {
  const total = calibration.reduce((sum, [, , labels]) => sum + labels, 0);
  const lines = [calibration.map(([confidence, accuracy]) => [confidence, accuracy])];
  const radii = calibration.map(([, , labels]) => Math.sqrt(6 + (75 * labels) / total));
  const axis = { from: 0.5, to: 1, names: ["confidence 0.5", "1"] };
  return { title: "Calibration", lines, axis, including: [0, 1], guide: [[0.5, 0.5], [1, 1]], dots: true, radii };
}

/** The agent's present clips come after the labelled ones. */
function truthPlot({ true_reward: truth, present_clips }) {
  const points = truth?.predicted_returns.map((predicted, i) => [predicted, truth.true_returns[i]]) ?? [];
  const first = points.length - present_clips;
  const [from, to] = range(points.map(([predicted]) => predicted));
  const axis = { from, to, names: [`predicted ${score(from)}`, score(to)] };
  return { title: "True against predicted return", lines: [points.slice(0, first), points.slice(first)], axis, dots: true };
}

/** Returns the function that shows a report, with its disputed labels. That returns their records. */
export function setUpFindings() {
  const [highest, lowest] = [new Gallery($("#highest-clips")), new Gallery($("#lowest-clips"))];
  const charts = Object.entries({ accuracy: accuracyPlot, calibration: calibrationPlot, truth: truthPlot }).map(
    ([name, contentOf]) => ({ root: $(`#${name}-chart`), plot: new Plot($(`#${name}-chart .plot`)), contentOf }),
  );
  let records = [];
  setUpPause($("#play-disputed"), (paused) => records.forEach((record) => (record.player.paused = paused)));

  return (report, labels, recordOptions = () => ({})) => {
    setText($("#audit-verdict"), report.verdict);
    $("#measures").replaceChildren(...report.measures.map(measureRow));
    for (const { root, plot, contentOf } of charts) {
      const content = contentOf(report);
      root.hidden = !content.lines.flat().length;
      plot.show(content);
    }
    highest.show(report.highest);
    lowest.show(report.lowest);
    for (const record of records) record.remove();
    const opinionOn = (label) => report.disputed.find(({ id }) => id === label.id);
    records = labels.map((label) => new LabelRecord(label, { opinion: opinionOn(label), ...recordOptions(label) }));
    $("#disputed").replaceChildren(...records.map((record) => record.root));
    const doubt = `A reward that was fitted without them disagrees with ${counted(records.length, "label")} here, the surest first.`;
    setText($("#disputed-about"), records.length ? `${doubt} It may be the one that is wrong.` : "No label is disputed.");
    $("#play-disputed").hidden = !records.length;
    return records;
  };
}
