// The Audit view: whether to trust the run, what to do about it, and the labels to look at again.

import { json } from "../api.js";
import { $, element, setText, showText } from "../dom.js";
import { counted } from "../format.js";
import { LabelRecord } from "../history/record.js";
import { askForMore, canAskForMore, resume } from "../live/controls.js";
import { run } from "../run.js";
import { Gallery } from "./gallery.js";
import { reportView } from "./report.js";

const MARKS = { true: ["✓ Fine", "good"], false: ["✗ Fails", "bad"], null: ["", ""] };

function measureRow({ name, meaning, value, limit, passed }) {
  const [mark, tone] = MARKS[passed];
  const about = element("div", "", element("b", "", name), element("p", "muted", meaning));
  const figure = element("div", "value", element("b", "", value), element("p", "muted", limit));
  return element("li", "", about, figure, element("span", `mark ${tone}`, mark));
}

export function auditView() {
  const [highest, lowest] = [new Gallery($("#highest-clips")), new Gallery($("#lowest-clips"))];
  let records = [];
  let report = null;

  /** A command is of use only once the run has stopped. */
  function drawAdvice() {
    if (!report) return;
    const hasStopped = (run.stored && !run.status.read_only) || run.gone;
    showText($("#audit-command"), hasStopped ? report.command : null);
    $("#audit-more").hidden = !(report.action === "more_labels" && canAskForMore());
    $("#audit-resume").hidden = !(report.action === "resume" && run.status.can_resume);
    const isLearning = report.action === "resume" && !hasStopped;
    setText($("#audit-advice"), isLearning ? "Audit it again once it has caught up." : report.advice);
    for (const record of records) record.draw();
  }

  async function draw(made) {
    const pages = await Promise.all(made.disputed.map(({ id }) => json(`api/labels?id=${id}&standing=all`)));
    report = made;
    setText($("#audit-verdict"), made.verdict);
    $("#audit-card").dataset.outcome = made.outcome;
    $("#measures").replaceChildren(...made.measures.map(measureRow));
    for (const record of records) record.remove();
    records = pages.flatMap((page, i) => page.labels.map((label) => new LabelRecord(label, { opinion: made.disputed[i] })));
    $("#disputed").replaceChildren(...records.map((record) => record.root));
    const doubt = `A reward that was fitted without them disagrees with ${counted(records.length, "label")} here, the surest first.`;
    setText($("#disputed-about"), records.length ? `${doubt} It may be the one that is wrong.` : "No label is disputed.");
    $("#play-disputed").hidden = !records.length;
    highest.show(made.highest);
    lowest.show(made.lowest);
    drawAdvice();
  }

  let paused = false;
  $("#play-disputed").onclick = ({ target }) => {
    paused = !paused;
    for (const record of records) record.player.paused = paused;
    setText(target, paused ? "Play clips" : "Pause clips");
  };
  $("#audit-more").onclick = () => askForMore(report.more_labels);
  $("#audit-resume").onclick = () => resume(0);
  run.subscribe(drawAdvice);
  return reportView("audit", $("#audit-view"), draw);
}
