// Steering the run: pause, more labels, finish, and resume.

import { reportProblem } from "../alerts.js";
import { json, sleep } from "../api.js";
import { ask } from "../dialog.js";
import { $, setText } from "../dom.js";
import { counted } from "../format.js";
import { bindKeys } from "../keys.js";
import { run } from "../run.js";

const RESUME_SECONDS = 250;
const MOST_STEPS = 1e10;
const OBEY_SECONDS = 0.25; // the run takes a request up on its next step

/** Never retried: "more labels" twice is twice as many. */
export async function control(action, count) {
  try {
    await json("api/control", { method: "POST", body: { action, count } });
  } catch (error) {
    reportProblem(error.message);
  }
  await sleep(OBEY_SECONDS);
  run.refresh();
}

let resuming = false;

function setResuming(isResuming) {
  resuming = isResuming;
  $("#resuming").hidden = !resuming;
  draw();
  run.refresh(); // which draws the other views' buttons
}

export const canResume = () => run.status.can_resume && !resuming;

/** Starts a stored run again, with so many more labels and steps. The server answers once it has passed its checks. */
async function resume(count, steps) {
  if (resuming) return;
  setResuming(true);
  try {
    await json("api/resume", { method: "POST", body: { count, steps }, timeout: RESUME_SECONDS });
    await run.until(() => true); // a poll that was under way may still tell of the stopped run
    await run.until(() => !run.stored || !run.status.read_only);
    location.hash = run.status.asks_people && run.wantsLabels ? "#label" : "#live";
  } catch (error) {
    reportProblem(error.message);
  }
  setResuming(false);
}

async function resumeForSteps(question, least) {
  const steps = await ask({ ...question, withCount: true, field: { name: "More steps", least, most: MOST_STEPS } });
  if (steps !== false) await resume(0, steps);
}

export function trainForLonger(suggested) {
  const text = `The run is resumed, and trains on past its ${counted(run.status.total_steps, "step")}.`;
  return resumeForSteps({ title: "Train for longer?", text, action: "Train", suggested }, 1);
}

/** A run that has no steps left for the changes to act on gets more only by consent. */
export async function trainOnChanges() {
  const growth = await json("api/resume").catch((error) => reportProblem(error.message));
  if (!growth) return;
  if (!growth.steps) return resume(0);
  const { untrained_labels } = run.status;
  const change = untrained_labels ? `learns from ${counted(untrained_labels, "new or changed label")}` : "takes your edits";
  const text = `The reward ${change}, and the agent then trains on it. With 0 steps, only the reward changes.`;
  await resumeForSteps({ title: "Train on the changes?", text, action: "Train", suggested: growth.steps }, 0);
}

export const canAskForMore = () => run.status.asks_labels && !resuming && (!run.isOver || run.status.can_resume);

export async function askForMore(suggested) {
  const { total_steps, teacher, own_learner } = run.status;
  const texts = [
    run.stored && "The run is resumed.",
    teacher !== null && `They are given by its teacher, ${teacher}.`,
    total_steps && !own_learner && "Training gets longer if too few steps are left to learn from them.",
  ];
  const text = texts.filter(Boolean).join(" ");
  const count = await ask({ title: "Ask for more labels", text, action: "Add labels", withCount: true, suggested });
  if (count) await (run.stored ? resume(count) : control("more_labels", count));
}

async function finish() {
  if (run.isOver || !run.status.can_finish) return;
  const { labels, total_steps } = run.status;
  const confirmed = await ask({
    title: `Finish with ${counted(labels, "label")}?`,
    text: `No one is asked for more${total_steps ? ", and the agent trains to the end on those given" : ""}.`,
    action: "Finish labelling",
  });
  if (confirmed) await control("finish");
}

function draw() {
  const { phase, state, can_finish, can_resume, untrained_labels } = run.status;
  setText($("#pause"), phase === "paused" ? "Resume training" : "Pause training");
  Object.assign($("#pause"), { hidden: run.isOver, disabled: phase === "starting" });
  setText($("#resume"), resuming ? "Resuming…" : state === "finished" ? "Train on the changes…" : "Resume the run");
  Object.assign($("#resume"), { hidden: !(resuming || (can_resume && (state !== "finished" || untrained_labels))), disabled: resuming });
  $("#untrained button").disabled = resuming;
  $("#more").hidden = !canAskForMore();
  Object.assign($("#finish"), { hidden: run.isOver || !run.status.asks_labels, disabled: !can_finish });
  $("#controls").hidden = !$("#controls > :not([hidden])");
}

export function setUpControls() {
  $("#pause").onclick = () => control(run.status.phase === "paused" ? "unpause" : "pause");
  $("#resume").onclick = () => (run.status.untrained_labels ? trainOnChanges() : resume(0));
  $("#more").onclick = () => askForMore();
  $("#finish").onclick = finish;
  bindKeys(() => ["label", "live"].includes(document.body.dataset.view), { f: finish });
  run.subscribe(draw);
}
