// The Audit view: whether to trust the run, what to do about it, and the labels to look at again.

import { json } from "../api.js";
import { $, element, setText, showText } from "../dom.js";
import { counted } from "../format.js";
import { LabelRecord } from "../history/record.js";
import { askForMore, canAskForMore, canResume, trainForLonger, trainOnChanges } from "../live/controls.js";
import { run } from "../run.js";
import { Gallery } from "./gallery.js";
import { hasStopped, reportView } from "./report.js";

const MARKS = { true: ["✓ Fine", "good"], false: ["✗ Fails", "bad"], null: ["", ""] };
const SPENT = "That verdict is of the run as it was, and its advice no longer applies.";
const WAITING = { resume: "Audit it again once it has caught up.", more_steps: "It is still training. Audit it again when it has finished." };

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
  let reply = {};

  /** Advice ends with what it was about. A run that is going trains all the time, so there that alone does not end it. */
  function drawAdvice() {
    if (!report) return;
    const stands = hasStopped() ? reply.state === "ready" : Boolean(reply.has_only_trained);
    const action = stands ? report.action : null;
    const isWaiting = !hasStopped() && WAITING[action];
    $("#audit-card").dataset.outcome = stands ? report.outcome : "outdated";
    showText($("#audit-advice"), stands ? isWaiting || report.advice : reply.state && SPENT);
    showText($("#audit-command"), stands && hasStopped() ? report.command : null);
    $("#audit-more").hidden = !(action === "more_labels" && canAskForMore());
    $("#audit-longer").hidden = !(action === "more_steps" && canResume() && run.status.total_steps);
    $("#audit-resume").hidden = !(canResume() && run.status.untrained_labels);
    for (const record of records) record.draw();
  }

  async function draw(made) {
    const pages = await Promise.all(made.disputed.map(({ id }) => json(`api/labels?id=${id}&standing=all`)));
    report = made;
    setText($("#audit-verdict"), made.verdict);
    $("#measures").replaceChildren(...made.measures.map(measureRow));
    for (const record of records) record.remove();
    records = pages.flatMap((page, i) => page.labels.map((label) => new LabelRecord(label, { opinion: made.disputed[i] })));
    $("#disputed").replaceChildren(...records.map((record) => record.root));
    const doubt = `A reward that was fitted without them disagrees with ${counted(records.length, "label")} here, the surest first.`;
    setText($("#disputed-about"), records.length ? `${doubt} It may be the one that is wrong.` : "No label is disputed.");
    $("#play-disputed").hidden = !records.length;
    highest.show(made.highest);
    lowest.show(made.lowest);
  }

  let paused = false;
  $("#play-disputed").onclick = ({ target }) => {
    paused = !paused;
    for (const record of records) record.player.paused = paused;
    setText(target, paused ? "Play clips" : "Pause clips");
  };
  $("#audit-more").onclick = () => askForMore(report.more_labels);
  $("#audit-longer").onclick = () => trainForLonger(report.more_steps);
  $("#audit-resume").onclick = trainOnChanges;
  run.subscribe(drawAdvice);
  return reportView("audit", $("#audit-view"), draw, (latest) => {
    reply = latest;
    drawAdvice();
  });
}
