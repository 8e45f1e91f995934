// The live view. It is always kept up to date; the stylesheet decides where it shows.

import { $, element, setText, showText } from "../dom.js";
import { capitalised, counted, finalScore, percent, roughly, score, stateName, whole } from "../format.js";
import { Plot } from "../plot.js";
import { run } from "../run.js";
import { setUpControls } from "./controls.js";
import { isScored, progressCurve, trueCurve } from "./curves.js";
import { setUpEpisodes } from "./episodes.js";
import { setUpStrip } from "./strip.js";

const ENDINGS = ["finished", "interrupted", "failed"];
const FINAL_SCORE = "That is the finished agent’s score on the environment’s own reward, in episodes that it did not train on.";

/** Who waits for what. */
function activity({ phase, waiting_for, next_round }) {
  if (phase === "stored") return "The run is going, and this is what it has written so far.";
  if (phase === "starting") return "Starting up.";
  if (phase === "paused") return "Training is paused.";
  if (phase === "confirming") return "Training is over. The run waits a while for your verdict.";
  if (phase === "evaluating") return "Training is over. The agent is being scored.";
  if (run.isBaseline) return "Training on the environment’s own reward.";
  if (waiting_for === "segments") return "Waiting for the agent to make new clips.";
  if (phase === "gathering") return "Waiting for the first labels.";
  if (phase === "pretraining") return "The ensemble is learning the first labels.";
  if (waiting_for === "labels") return "A round is open: waiting for labels.";
  if (next_round?.seconds != null) return `Training. Next round in ${roughly(next_round.seconds)}.`;
  return next_round ? `Training. Next round at step ${whole(next_round.step)}.` : "Training on the labels given.";
}

function drawMeter(name, value, total, suffix) {
  // The last batch of steps may run past the total.
  setText($(`#${name}-text`), `${whole(value)}${value > total || !total ? "" : ` of ${whole(total)}`}${suffix}`);
  Object.assign($(`#${name}-bar`), { max: Math.max(1, total), value });
}

function drawPredictions({ predicted: { hits, total } }) {
  setText($("#predicted"), total ? percent(hits / total) : "–");
  const record = `The reward foresaw ${whole(hits)} of ${counted(total, "answer")} before it had trained on them. Chance is 50%.`;
  setText($("#predicted-text"), total ? record : "How often the reward foresees an answer. No answer has tested it yet.");
}

function drawResult({ result, labels, steps, folder }, ending) {
  $("#result").hidden = !ending;
  if (!ending) return;
  $("#result").dataset.state = ending;
  const done = [!run.isBaseline && counted(labels + run.status.loaded_labels, "label"), steps && counted(steps, "step")];
  const after = done.filter(Boolean).join(" and ");
  const name = capitalised(stateName(ending));
  setText($("#result-title"), after ? `${name} after ${after}` : name);
  showText($("#result-score"), isScored(result) ? `True return ${finalScore(result)}` : null);
  showText($("#result-about"), isScored(result) ? FINAL_SCORE : null);
  $("#result-next").hidden = run.stored;
  if (!$("#result-next").hasChildNodes()) {
    $("#result-next").append("Everything is saved. To come back to it: ", element("code", "", `rlhp ui ${folder}`));
  }
}

function drawCurves(status, live, plots) {
  const truth = trueCurve(status, live);
  const [points] = truth.lines;
  const trainsOnIt = run.isBaseline ? "The agent trains on it." : "The agent trains on it, beside your labels.";
  const use = run.isBaseline || status.task_reward_weight > 0 ? trainsOnIt : "The agent never sees it.";
  setText($("#true-return h2"), truth.title);
  const differs = isScored(status.result) ? " The curve is of fewer episodes, in which it also explores, so it need not end at the final score." : "";
  setText($("#true-return p"), `The environment’s own score, in training. ${use}${differs}`);
  setText($("#true-return .latest"), points.length && !differs ? score(points.at(-1)[1]) : "");
  // An environment with no reward of its own logs none.
  $("#true-return").hidden = !points.length && (live.stages.length > 1 || run.isOver);
  plots.truth.show(truth);

  const { trend, sentence, labels, stages } = live.progress;
  const hasNone = run.isOver && !run.status.read_only && run.status.phase !== "evaluating" && stages.length < 2;
  setText($("#trend"), hasNone ? "This run has no scored stages, so its progress is not known." : sentence);
  $("#learned").dataset.trend = trend;
  const about = `Each stage’s episodes, as the reward from ${counted(labels, "label")} scores them, with its spread.`;
  showText($("#learned-about"), stages.length ? `${about} A gain of 1 is the usual difference between labelled clips.` : null);
  plots.learned.show(progressCurve(status, live));
}

export function setUpLive() {
  const plots = { truth: new Plot($("#true-return .plot")), learned: new Plot($("#learned .plot")) };
  setUpControls();
  setUpEpisodes();
  setUpStrip();
  run.subscribe(() => {
    const { status, live } = run;
    const ending = run.finished ? "finished" : ENDINGS.includes(status.state) ? status.state : null;
    showText($("#activity"), ending ? null : activity(status));
    showText($("#warning"), status.warning);
    const loaded = status.loaded_labels ? ` + ${whole(status.loaded_labels)} loaded` : "";
    drawMeter("labels", status.labels, status.n_prefs, loaded);
    drawMeter("steps", status.steps, status.total_steps, " steps");
    drawResult(status, ending);
    if (!live) return;
    $("#episodes").hidden = run.stored && (live.stages.length > 1 || !Object.keys(live.episodes).length);
    drawPredictions(live);
    drawCurves(status, live, plots);
  });
}
