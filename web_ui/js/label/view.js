// The labelling view.

import { reportProblem } from "../alerts.js";
import { $, $$, setText } from "../dom.js";
import { counted, roughly, whole } from "../format.js";
import { bindKeys } from "../keys.js";
import { control } from "../live/controls.js";
import { Picker } from "../picker.js";
import { ClipPlayer } from "../player.js";
import { run } from "../run.js";
import { Sight, UNSEEN_SECONDS } from "../sight.js";
import { Answers } from "./answers.js";
import { expectQuery } from "./attention.js";
import { fitClips } from "./fit.js";
import { setUpInstructions } from "./instructions.js";
import { Stopwatch } from "./stopwatch.js";
import { QuerySupply } from "./supply.js";
import { setUpTransport } from "./transport.js";

/** Why no query is coming, as a title and a text; null if one is. */
function reasonToRest(status) {
  if (run.error?.unreachable && !run.finished) return ["The run does not answer", "Every label that was saved is kept."];
  if (!run.wantsLabels) {
    const otherwise = { paused: "Training is paused.", evaluating: "Training is over. The agent is being scored." };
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

/** For a key that may bounce. */
function steadied(action) {
  let pressedAt = -Infinity;
  return () => {
    if (performance.now() - pressedAt > 1000 * UNSEEN_SECONDS) action();
    pressedAt = performance.now();
  };
}

export function labelView() {
  const buttons = $$(".answers button");
  const player = new ClipPlayer();
  const stopwatch = new Stopwatch();
  const picker = new Picker($("#picks"), give, draw);
  const supply = new QuerySupply(show);
  const answers = new Answers(supply, draw);
  const sight = new Sight(draw);
  const showInstructions = setUpInstructions();
  let open = false;
  let size = null; // of the latest query. One may be smaller than the run's own, or loaded from another run.

  const isClosed = () => run.gone || (run.isOver && run.status.total_steps > 0); // nothing could learn from an answer
  const isBlocked = () => answers.busy || !supply.current || !sight.isSeen;

  function layOut(count) {
    size = count;
    document.body.classList.toggle("picking", size > 2);
    picker.reset(size > 2 ? size : 0);
    for (const frame of picker.frames) frame.dataset.empty = "Preparing…";
    fitClips($("#picks"));
  }

  function show(query) {
    stopwatch.reset();
    layOut(query?.videos.length ?? size);
    $("#pair").dataset.query = $("#picks").dataset.query = query?.id ?? "";
    player.show(query?.videos ?? [], size > 2 ? picker.frames : $$("#pair .frame")).then(() => fitClips($("#picks")));
    player.paused = false;
    sight.watch(query?.videos ?? []);
  }

  function draw() {
    const { status } = run;
    if (size === null) layOut(status.query_size);
    const reason = supply.current ? null : reasonToRest(status);
    document.body.dataset.state = run.finished ? "finished" : reason ? "rest" : "stage";
    if (reason) {
      setText($("#rest-title"), reason[0]);
      setText($("#rest-text"), reason[1]);
    }
    $("#rest-actions").hidden = !status.next_round || run.error !== null;
    showInstructions(status.instructions || "Which clip is better?");
    $("#to-clips").hidden = !sight.isScrolledAway;
    stopwatch.running = sight.isInView;
    // Not `disabled`, which would take the focus from someone who answers by Tab and Enter.
    for (const button of buttons) {
      button.setAttribute("aria-disabled", isBlocked());
      button.classList.toggle("pending", button.dataset.choice === answers.pending?.choice);
    }
    picker.draw(answers.pending, isBlocked());
    setText($("#prompt-text"), picker.best === null ? "Pick the best clip" : "Now pick the worst");
    setText($("#last-key"), String(size));
    $("#prompt").dataset.step = picker.best === null ? "best" : "worst";
    setText($("#receipt"), answers.receipt.text);
    $("#receipt").dataset.tone = answers.receipt.tone;
    $("#undo").setAttribute("aria-disabled", (status.labels === 0 || isClosed()) && picker.best === null);
    setText($("#count"), `${whole(status.labels)} of ${whole(status.n_prefs)}`);
  }

  function followVisibility() {
    player.visible = open && !document.hidden;
  }

  function give(answer) {
    if (!run.finished && !isBlocked()) answers.give(answer, stopwatch.seconds);
  }

  const toClips = () => $(size > 2 ? "#picks" : "#pair").scrollIntoView({ block: "center" });

  /** With the clips scrolled away, it brings them back instead. */
  const inSight = (action) => () => {
    if (!sight.isScrolledAway) return action();
    toClips();
    reportProblem("That was not saved, because the clips were out of view.");
  };

  const answer = (choice) =>
    inSight(() => {
      if (size > 2 && ["left", "right"].includes(choice)) return;
      picker.drop();
      give({ choice });
    });

  function undo() {
    if (picker.drop()) return;
    if (isClosed()) return;
    expectQuery();
    answers.undo();
  }

  function keepLabelling() {
    expectQuery();
    control("keep_labelling");
  }

  function space() {
    if (supply.current) player.paused = !player.paused;
    else if (run.status.next_round) keepLabelling();
  }

  for (const button of buttons) button.onclick = answer(button.dataset.choice);
  $("#to-clips").onclick = toClips;
  $("#undo").onclick = undo;
  $("#keep-labelling").onclick = keepLabelling;
  bindKeys(() => open, {
    l: answer("left"),
    ArrowLeft: answer("left"),
    r: answer("right"),
    ArrowRight: answer("right"),
    e: answer("equal"),
    Enter: answer("skip"),
    u: steadied(undo),
    Backspace: steadied(undo),
    " ": space,
  });
  bindKeys(() => open && !sight.keyScrolls(document.body.dataset.state !== "stage"), { ArrowUp: answer("equal"), ArrowDown: answer("skip") });
  bindKeys(() => open && size > 2, {
    ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((number) => [number, inSight(() => picker.pick(number - 1))])),
    Escape: () => picker.drop(),
  });
  new ResizeObserver(() => fitClips($("#picks"))).observe($("#picks"));
  setUpTransport(player);
  document.addEventListener("visibilitychange", followVisibility);
  window.addEventListener("beforeunload", (event) => {
    if (answers.receipt.tone === "unsaved" && answers.busy && !run.isReplaced) event.preventDefault();
  });
  run.subscribe(() => {
    if (supply.current && !run.wantsLabels && !run.error) supply.check();
    draw();
  });

  return {
    setOpen(isOpen) {
      supply.active = open = isOpen;
      followVisibility();
    },
  };
}
