// The Audit view: whether to trust the run, what to do about it, and the labels to look at again.

import { json } from "../api.js";
import { $, showText } from "../dom.js";
import { askForMore, canAskForMore, canResume, trainForLonger, trainOnChanges } from "../live/controls.js";
import { run } from "../run.js";
import { askVerdict, canAskVerdict } from "../verdict.js";
import { setUpFindings } from "./findings.js";
import { hasStopped, reportView } from "./report.js";

const SPENT = "That verdict is of the run as it was, and its advice no longer applies.";
const WAITING = { resume: "Audit it again once it has caught up.", more_steps: "It is still training. Audit it again when it has finished." };

export function auditView() {
  const showFindings = setUpFindings();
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
    $("#audit-judge").hidden = !(stands && canAskVerdict() && !run.status.verdict);
    $("#audit-more").hidden = !(action === "more_labels" && canAskForMore());
    $("#audit-longer").hidden = !(action === "more_steps" && canResume() && run.status.total_steps);
    $("#audit-resume").hidden = !(canResume() && run.status.untrained_labels);
    for (const record of records) record.draw();
  }

  async function draw(made) {
    const pages = await Promise.all(made.disputed.map(({ id }) => json(`api/labels?id=${id}&standing=all`)));
    report = made;
    records = showFindings(report, pages.flatMap((page) => page.labels));
  }

  $("#audit-judge").onclick = askVerdict;
  $("#audit-more").onclick = () => askForMore(report.more_labels);
  $("#audit-longer").onclick = () => trainForLonger(report.more_steps);
  $("#audit-resume").onclick = trainOnChanges;
  run.subscribe(drawAdvice);
  return reportView("audit", $("#audit-view"), draw, (latest) => {
    reply = latest;
    drawAdvice();
  });
}
