// Steering the run: pause, more labels, finish.

import { reportProblem } from "../alerts.js";
import { json, sleep } from "../api.js";
import { ask } from "../dialog.js";
import { $, setText } from "../dom.js";
import { counted } from "../format.js";
import { bindKeys } from "../keys.js";
import { run } from "../run.js";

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

const isOver = () => ["evaluating", "finished", "stored"].includes(run.status.phase);
const canFinish = ({ labels, loaded_labels, steps }) => run.wantsLabels && labels + loaded_labels + steps > 0;

async function askForMore() {
  const text = run.status.total_steps ? "Training gets longer if too few steps are left to learn from them." : "";
  const count = await ask({ title: "Ask for more labels", text, action: "Add labels", withCount: true });
  if (count) await control("more_labels", count);
}

async function finish() {
  if (isOver() || !canFinish(run.status)) return;
  const { labels, total_steps } = run.status;
  const confirmed = await ask({
    title: `Finish with ${counted(labels, "label")}?`,
    text: `No one is asked for more${total_steps ? ", and the agent trains to the end on those given" : ""}.`,
    action: "Finish labelling",
  });
  if (confirmed) await control("finish");
}

export function setUpControls() {
  $("#pause").onclick = () => control(run.status.phase === "paused" ? "unpause" : "pause");
  $("#more").onclick = askForMore;
  $("#finish").onclick = finish;
  bindKeys(() => ["label", "live"].includes(document.body.dataset.view), { f: finish });
  run.subscribe(() => {
    $("#controls").hidden = isOver();
    setText($("#pause"), run.status.phase === "paused" ? "Resume training" : "Pause training");
    $("#pause").disabled = run.status.phase === "starting";
    $("#finish").disabled = !canFinish(run.status);
  });
}
