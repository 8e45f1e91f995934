// The Label view of a run: it puts the server's queries on stage, and says why none comes.

import { $ } from "../dom.js";
import { counted, roughly, whole } from "../format.js";
import { bindKeys } from "../keys.js";
import { control } from "../live/controls.js";
import { run } from "../run.js";
import { setUpPoses } from "../scene/poses.js";
import { setUpViewing } from "../scene/viewing.js";
import { setUpWords } from "../words.js";
import { Answers } from "./answers.js";
import { expectQuery } from "./attention.js";
import { setUpMarking } from "./marking.js";
import { setUpStage } from "./stage.js";
import { QuerySupply } from "./supply.js";

/** Why no query is coming, as a title and a text; null if one is. */
function reasonToRest(status) {
  if (run.error?.unreachable && !run.finished) return ["The run does not answer", "Every label that was saved is kept."];
  if (!run.wantsLabels) {
    const otherwise = { paused: "Training is paused.", confirming: "Training is over. Is this what you meant?", evaluating: "Training is over. The agent is being scored." };
    const training = "The agent trains on them to the end. You can watch it below.";
    const text = status.total_steps ? (otherwise[status.phase] ?? training) : "";
    return [`That’s all: ${counted(status.labels, "label")} given`, text];
  }
  if (status.next_round) {
    const { step, seconds } = status.next_round;
    if (status.phase === "paused") return ["Training is paused", `The next round comes at step ${whole(step)}.`];
    const when = seconds === null ? `at step ${whole(step)}` : `in ${roughly(seconds)}`;
    return [`Next round ${when}`, "The agent trains meanwhile. This page will call you back."];
  }
  return status.phase === "starting" ? ["Starting up", "The first clips come in a few seconds."] : null;
}

/** Nothing could learn from an answer. */
const isClosed = () => run.gone || (run.isOver && run.status.total_steps > 0);

function keepLabelling() {
  expectQuery();
  control("keep_labelling");
}

export function labelView() {
  const stage = setUpStage({ give, undo, describe, onDraw: () => marking.draw() });
  const supply = new QuerySupply(show);
  const answers = new Answers(supply, stage.draw);
  let open = false;
  const shown = () => (open ? supply.current : null);
  const marking = setUpMarking(stage, shown, (tone, text) => answers.say(tone, text));
  setUpWords(shown);
  setUpViewing(() => supply.reload(), (text) => answers.say("", text));
  setUpPoses((text) => answers.say("saved", text));

  function show(query) {
    marking.marker.reset();
    stage.show(query);
  }

  function give(answer, seconds) {
    if (!run.finished) answers.give(answer, seconds);
  }

  function undo() {
    if (isClosed() || marking.marker.undo()) return;
    expectQuery();
    answers.undo();
  }

  function describe() {
    const { status } = run;
    return {
      instructions: status.instructions,
      querySize: status.query_size,
      count: `${whole(status.labels)} of ${whole(status.n_prefs)}`,
      receipt: answers.receipt,
      busy: answers.busy,
      pending: answers.pending,
      canUndo: (status.labels > 0 || marking.marker.canUndo) && !isClosed(),
      finished: run.finished,
      rest: supply.current ? null : reasonToRest(status),
    };
  }

  $("#keep-labelling").onclick = keepLabelling;
  bindKeys(() => open && !supply.current, { " ": () => run.status.next_round && keepLabelling() });
  window.addEventListener("beforeunload", (event) => {
    if (answers.receipt.tone === "unsaved" && answers.busy && !run.isReplaced) event.preventDefault();
  });
  run.subscribe(() => {
    if (supply.current && !run.wantsLabels && !run.error) supply.check();
    $("#rest-actions").hidden = !run.status.next_round || run.error !== null;
    stage.draw();
  });

  return {
    setOpen(isOpen) {
      supply.active = open = isOpen;
      stage.setOpen(isOpen);
    },
  };
}
