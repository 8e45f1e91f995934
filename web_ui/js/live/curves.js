// What a run's two curves hold, wherever they are drawn.

import { stepsAxis } from "../plot.js";

/** Whether there is a final score. An environment with no reward of its own gives none. */
export const isScored = (result) => Boolean(result && (result.min || result.max));

export function trueCurve({ task_reward_weight, total_steps }, { curves }) {
  const title = task_reward_weight > 0 ? `Task return (weight ${task_reward_weight})` : "True return";
  const lines = [curves.true_return];
  return { title, lines, axis: stepsAxis(lines, total_steps) };
}

export function progressCurve({ total_steps }, { progress }) {
  const lines = [progress.stages.map(({ steps, gain, spread }) => [steps, gain, spread])];
  return { title: "Progress by the labels", lines, axis: stepsAxis(lines, total_steps), including: [0, 0.2] };
}
