// The live view. It is always kept up to date; the stylesheet decides where it shows.

import { $, element, setText, showText } from "../dom.js";
import { counted, percent, roughly, score, whole } from "../format.js";
import { run } from "../run.js";
import { Chart } from "./chart.js";
import { setUpControls } from "./controls.js";
import { setUpEpisodes } from "./episodes.js";

/** Who waits for what. */
function activity({ phase, waiting_for, next_round }) {
  if (phase === "starting") return "Starting up.";
  if (phase === "paused") return "Training is paused.";
  if (phase === "evaluating") return "Training is over. The agent is being scored.";
  if (phase === "finished") return "Finished.";
  if (waiting_for === "segments") return "Waiting for the agent to make new clips.";
  if (phase === "gathering") return "Waiting for the first labels.";
  if (phase === "pretraining") return "The ensemble is learning the first labels.";
  if (waiting_for === "labels") return "A round is open: waiting for labels.";
  if (next_round?.seconds != null) return `Training. Next round in ${roughly(next_round.seconds)}.`;
  return next_round ? `Training. Next round at step ${whole(next_round.step)}.` : "Training on the labels given.";
}

function drawMeter(name, value, total, suffix) {
  // The last batch of steps may run past the total.
  setText($(`#${name}-text`), `${whole(value)}${value > total ? "" : ` of ${whole(total)}`}${suffix}`);
  Object.assign($(`#${name}-bar`), { max: Math.max(1, total), value });
}

function drawPredictions({ predicted: all, predicted_lately: lately }) {
  setText($("#predicted"), all.total ? percent(all.hits / all.total) : "–");
  let text = "How often the ensemble foresees an answer. Known after it has first trained.";
  if (all.total) text = `The ensemble foresaw ${whole(all.hits)} of ${counted(all.total, "answer")}`;
  if (lately.total && all.total > 1.5 * lately.total) text += `, and ${lately.hits} of the last ${lately.total}`;
  setText($("#predicted-text"), all.total ? `${text}. Chance is 50%.` : text);
}

function drawResult({ result, labels, steps }) {
  $("#result").hidden = !run.finished;
  if (!run.finished) return;
  const done = counted(labels, "label") + (steps ? ` and ${counted(steps, "step")}` : "");
  setText($("#result-title"), `Finished after ${done}`);
  const spread = result && `deviation ${score(result.std)}, ${counted(result.episodes, "episode")}`;
  showText($("#result-score"), result && (result.min || result.max) ? `True return ${score(result.mean)} (${spread})` : null);
  if ($("#result-next").hasChildNodes()) return;
  const [name, command] = [run.status.run, "rlhp show_prefs RUN"].map((text) => element("code", "", text));
  $("#result-next").append("Everything is saved in the run folder ", name, ". To review the labels: ", command);
}

export function setUpLive() {
  const charts = { true_return: new Chart($("#true-return")), predicted_return: new Chart($("#predicted-return")) };
  setUpControls();
  setUpEpisodes();
  run.subscribe(() => {
    const { status, live } = run;
    showText($("#activity"), run.finished ? null : activity(status));
    showText($("#warning"), status.warning);
    const loaded = status.loaded_labels ? ` + ${whole(status.loaded_labels)} loaded` : "";
    drawMeter("labels", status.labels, status.n_prefs, loaded);
    drawMeter("steps", status.steps, status.total_steps, " steps");
    drawResult(status);
    const mixed = status.task_reward_weight > 0;
    setText($("#true-return h2"), mixed ? `Task return (weight ${status.task_reward_weight})` : "True return");
    const use = mixed ? "The agent trains on it, beside your labels." : "The agent never sees it.";
    setText($("#true-return p"), `The environment’s own score. ${use}`);
    setText($("#predicted-return h2"), mixed ? "Return from your labels" : "Predicted return");
    if (!live) return;
    drawPredictions(live);
    // An environment with no reward of its own logs none.
    $("#true-return").hidden = !live.curves.true_return.length && live.curves.predicted_return.length > 0;
    for (const [name, chart] of Object.entries(charts)) chart.update(live.curves[name], status.total_steps);
  });
}
