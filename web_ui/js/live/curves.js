// What a run's two curves hold, wherever they are drawn.

import { whole } from "../format.js";
import { stepsAxis } from "../plot.js";

export const BASELINE = "train_policy_with_original_rewards";

/** Whether there is a final score. An environment with no reward of its own gives none. */
export const isScored = (result) => Boolean(result && (result.min || result.max));

/** Sums over episodes that were cut short are on another scale, so they are never called a return. */
export function trueCurve({ task_reward_weight, total_steps }, { curves, cut_at }) {
  const isCut = !curves.true_return.length && curves.cut_episodes.length > 0;
  const name = task_reward_weight > 0 ? `Task return (weight ${task_reward_weight})` : "True return";
  const lines = [isCut ? curves.cut_episodes : curves.true_return];
  return { title: isCut ? `True reward in the first ${whole(cut_at)} steps` : name, lines, axis: stepsAxis(lines, total_steps) };
}

export function progressCurve({ total_steps }, { progress }) {
  const lines = [progress.stages.map(({ steps, gain, spread }) => [steps, gain, spread])];
  return { title: "Progress by the labels", lines, axis: stepsAxis(lines, total_steps), including: [0, 0.2] };
}
