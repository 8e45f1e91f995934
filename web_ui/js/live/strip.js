// A clip from each of a few stages of training, from the first to the latest, played in step.

import { fetchClip, videoOf } from "../clips.js";
import { $, element, setUpPause, showText, whileVisible } from "../dom.js";
import { score, whole } from "../format.js";
import { ClipPlayer } from "../player.js";
import { run } from "../run.js";

const MOST_CLIPS = 5;
const ABOUT = "Each figure is the mean true return of a few episodes in training, where the agent also explores.";

function evenly(stages) {
  const count = Math.min(MOST_CLIPS, stages.length);
  return Array.from({ length: count }, (_, i) => stages[Math.round((i * (stages.length - 1)) / Math.max(1, count - 1))]);
}

function figure({ steps, true_return }) {
  const frame = element("div", "frame");
  frame.dataset.empty = "Drawing…";
  const scored = true_return && `${score(true_return)} in training`;
  return element("figure", "", frame, element("figcaption", "", element("b", "", `Step ${whole(steps)}`), element("span", "", scored || "")));
}

export function setUpStrip() {
  const player = new ClipPlayer();
  const fetched = new Map(); // a Blob or an error, by path
  let fetchedIn = null;
  let visible = false;
  let loading = false;
  let shown = "";

  /** An error is of the process that drew the clip, and a resumed run may have played a stage anew. */
  function forgetOnChange() {
    const { phase, state } = run.status;
    if (`${phase} ${state}` === fetchedIn) return;
    fetchedIn = `${phase} ${state}`;
    const kept = new Set(run.live?.stages.map((stage) => stage.clip));
    for (const [clip, result] of fetched) {
      if (result instanceof Blob && kept.has(clip)) continue;
      fetched.delete(clip);
      if (shown) shown = "outdated";
    }
  }

  async function update() {
    if (run.status && !loading) forgetOnChange();
    const stages = evenly(run.live?.stages ?? []);
    $("#stages").hidden = stages.length < 2;
    showText($("#strip-about"), stages.some((stage) => stage.true_return) ? ABOUT : null);
    const wanted = stages.map((stage) => stage.clip).join();
    // Once the run has finished, its server is about to close, so that is the last chance.
    if (loading || run.error || wanted === shown || stages.length < 2 || !(visible || run.finished)) return;
    loading = true;
    const figures = stages.map(figure);
    if (!shown) $("#strip").replaceChildren(...figures);
    for (const { clip } of stages.filter((stage) => !fetched.has(stage.clip))) {
      const result = await fetchClip(clip).catch((error) => error);
      if (!result.unreachable) fetched.set(clip, result.data ?? result);
    }
    loading = false;
    const results = stages.map((stage) => fetched.get(stage.clip));
    if (results.includes(undefined) && shown) return;
    shown = results.includes(undefined) ? "" : wanted;
    $("#strip").replaceChildren(...figures);
    const frames = figures.map((one) => one.firstChild);
    frames.forEach((frame, i) => (frame.dataset.empty = results[i]?.message ?? "No clip"));
    const isClip = (_, i) => results[i] instanceof Blob;
    player.show(results.filter(isClip).map(videoOf), frames.filter(isClip));
  }

  setUpPause($("#play-stages"), (paused) => (player.paused = paused));
  whileVisible($("#stages"), (isVisible) => {
    player.visible = visible = isVisible;
    update();
  });
  run.subscribe(update);
}
