// Steering the run: pause, more labels, finish, and resume.

import { reportProblem } from "../alerts.js";
import { json, sleep } from "../api.js";
import { ask } from "../dialog.js";
import { $, setText } from "../dom.js";
import { counted } from "../format.js";
import { bindKeys } from "../keys.js";
import { run } from "../run.js";

const RESUME_SECONDS = 250;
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

/** Starts a stored run again, with so many more labels. The server answers once the run has passed its checks. */
export async function resume(count) {
  if (resuming) return;
  resuming = true;
  draw();
  try {
    await json("api/resume", { method: "POST", body: { count }, timeout: RESUME_SECONDS });
    await run.until(() => true); // a poll that was under way may still tell of the stopped run
    await run.until(() => !run.stored || !run.status.read_only);
    location.hash = run.status.teacher === null && run.wantsLabels ? "#label" : "#live";
  } catch (error) {
    reportProblem(error.message);
  }
  resuming = false;
}

const asksLabels = () => ["train_policy_with_preferences", "gather_initial_prefs"].includes(run.status.mode);
export const canAskForMore = () => asksLabels() && !resuming && (!run.isOver || run.status.can_resume);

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
  setText($("#resume"), resuming ? "Resuming…" : state === "finished" ? "Train on the changes" : "Resume the run");
  Object.assign($("#resume"), { hidden: !(resuming || (can_resume && (state !== "finished" || untrained_labels))), disabled: resuming });
  $("#more").hidden = !canAskForMore();
  Object.assign($("#finish"), { hidden: run.isOver || !asksLabels(), disabled: !can_finish });
  $("#controls").hidden = !$("#controls > :not([hidden])");
}

export function setUpControls() {
  $("#pause").onclick = () => control(run.status.phase === "paused" ? "unpause" : "pause");
  $("#resume").onclick = () => resume(0);
  $("#more").onclick = () => askForMore();
  $("#finish").onclick = finish;
  bindKeys(() => ["label", "live"].includes(document.body.dataset.view), { f: finish });
  run.subscribe(draw);
}
