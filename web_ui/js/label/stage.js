// The stage: a query's clips, and the buttons and keys that answer it. A run's page and an exported one both use it.

import { reportProblem } from "../alerts.js";
import { $, $$, setText } from "../dom.js";
import { bindKeys } from "../keys.js";
import { Picker } from "../picker.js";
import { ClipPlayer } from "../player.js";
import { Sight, UNSEEN_SECONDS } from "../sight.js";
import { fitClips } from "./fit.js";
import { setUpInstructions } from "./instructions.js";
import { Stopwatch } from "./stopwatch.js";
import { setUpTransport } from "./transport.js";

/** For a key that may bounce. */
function steadied(action) {
  let pressedAt = -Infinity;
  return () => {
    if (performance.now() - pressedAt > 1000 * UNSEEN_SECONDS) action();
    pressedAt = performance.now();
  };
}

/**
 * `source` is where queries come from and answers go. It calls `show` with each query, `{id, videos}` or null, and has:
 *
 * give(answer, seconds)  takes `{choice}` or `{best, worst}`, about clips that were seen
 * undo()                 takes back the last answer
 * pass()                 if it can go on without an answer, from clips that cannot be played
 * onDraw()               if it has controls of its own on stage
 * describe()             gives `{instructions, querySize, count, receipt, busy, pending, canUndo, finished, rest}`.
 *                        `pending` is the answer that is being saved, and `rest` a title and a text on why no query comes.
 */
export function setUpStage(source) {
  const buttons = $$(".answers button");
  const player = new ClipPlayer();
  const stopwatch = new Stopwatch();
  const picker = new Picker($("#picks"), give, draw);
  const sight = new Sight(draw);
  const showInstructions = setUpInstructions();
  let open = false;
  let query = null;
  let size = null; // of the latest query. One may be smaller than the run's own, or loaded from another run.

  const isBlocked = () => source.describe().busy || !sight.isSeen;
  const passes = (choice) => choice === "skip" && Boolean(source.pass) && player.hasFailed;

  function layOut(count) {
    size = count;
    document.body.classList.toggle("picking", size > 2);
    picker.reset(size > 2 ? size : 0);
    for (const frame of picker.frames) frame.dataset.empty = "Preparing…";
    fitClips($("#picks"));
  }

  async function show(next) {
    query = next;
    stopwatch.reset();
    layOut(query?.videos.length ?? size);
    $("#pair").dataset.query = $("#picks").dataset.query = query?.id ?? "";
    const mounted = player.show(query?.videos ?? [], size > 2 ? picker.frames : $$("#pair .frame"));
    player.paused = false;
    sight.watch(query?.videos ?? []);
    await mounted;
    fitClips($("#picks"));
    draw();
  }

  function draw() {
    const { instructions, querySize, count, receipt, pending, canUndo, finished, rest } = source.describe();
    if (size === null) layOut(querySize);
    document.body.dataset.state = finished ? "finished" : rest ? "rest" : "stage";
    if (rest) {
      setText($("#rest-title"), rest[0]);
      setText($("#rest-text"), rest[1]);
    }
    showInstructions(instructions || "Which clip is better?");
    $("#to-clips").hidden = !sight.isScrolledAway;
    $("#unplayable").hidden = !passes("skip");
    stopwatch.running = sight.isInView;
    const blocked = isBlocked();
    // Not `disabled`, which would take the focus from someone who answers by Tab and Enter.
    for (const button of buttons) {
      button.setAttribute("aria-disabled", blocked && !passes(button.dataset.choice));
      button.classList.toggle("pending", button.dataset.choice === pending?.choice);
    }
    picker.draw(pending, blocked);
    setText($("#prompt-text"), picker.best === null ? "Pick the best clip" : "Now pick the worst");
    setText($("#last-key"), String(size));
    $("#prompt").dataset.step = picker.best === null ? "best" : "worst";
    setText($("#receipt"), receipt.text);
    $("#receipt").dataset.tone = receipt.tone;
    $("#undo").setAttribute("aria-disabled", !canUndo && picker.best === null);
    setText($("#count"), count);
    source.onDraw?.();
  }

  function followVisibility() {
    player.visible = open && !document.hidden;
  }

  function give(answer) {
    if (!isBlocked()) source.give(answer, stopwatch.seconds);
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
      if (passes(choice)) source.pass();
      else give({ choice });
    });

  const undo = () => picker.drop() || source.undo();

  for (const button of buttons) button.onclick = answer(button.dataset.choice);
  $("#to-clips").onclick = toClips;
  $("#undo").onclick = undo;
  bindKeys(() => open, {
    l: answer("left"),
    ArrowLeft: answer("left"),
    r: answer("right"),
    ArrowRight: answer("right"),
    e: answer("equal"),
    n: answer("neither"),
    Enter: answer("skip"),
    u: steadied(undo),
    Backspace: steadied(undo),
  });
  bindKeys(() => open && query, { " ": () => (player.paused = !player.paused) });
  bindKeys(() => open && !sight.keyScrolls(document.body.dataset.state !== "stage"), { ArrowUp: answer("equal"), ArrowDown: answer("skip") });
  bindKeys(() => open && size > 2, {
    ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((number) => [number, inSight(() => picker.pick(number - 1))])),
    Escape: () => picker.drop(),
  });
  new ResizeObserver(() => fitClips($("#picks"))).observe($("#picks"));
  setUpTransport(player, $("#stage"));
  document.addEventListener("visibilitychange", followVisibility);

  return {
    show,
    draw,
    player,
    sight,
    frames: () => (size > 2 ? picker.frames : $$("#pair .frame")),
    setOpen(isOpen) {
      open = isOpen;
      followVisibility();
    },
  };
}
