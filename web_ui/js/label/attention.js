// Calls the person back when a round begins or the run ends: the tab's title, a chime, and a notification.

import { reportProblem } from "../alerts.js";
import { $ } from "../dom.js";
import { run } from "../run.js";
import { recall, remember } from "../settings.js";

let audio = null;
let notification = null;
let calling = false;
let awaitsRound = false;
let wasRunning = false;
let wasConfirming = false;
let expected = false;

/** The person has asked for the next query, so its coming needs no call. */
export function expectQuery() {
  expected = true;
}

export function setUpAttention() {
  setUpChoices();
  for (const type of ["pointerdown", "keydown"]) {
    document.addEventListener(type, () => {
      audio ??= new AudioContext(); // browsers allow sound only after a gesture
      stopCalling();
    });
  }
  window.addEventListener("focus", stopCalling);
  run.subscribe(() => {
    const { next_round, waiting_for } = run.status;
    if (!run.status.asks_people) awaitsRound = false;
    if (next_round && !awaitsRound) expected = false;
    if (next_round) {
      awaitsRound = true;
      calling = false;
    } else if (awaitsRound && waiting_for === "labels") {
      awaitsRound = false;
      if (!expected) call("Your turn", "New clips are ready to compare.");
    }
    if (run.status.phase === "confirming" && !wasConfirming) call("Is this what you meant?", "Training is over.");
    wasConfirming = run.status.phase === "confirming";
    if (run.finished && wasRunning) call("Finished", "The run has finished.");
    wasRunning = !run.finished;
    if (!calling) stopCalling();
  });
}

function setUpChoices() {
  const [chimes, notifies] = [$("#chime"), $("#notify")];
  chimes.checked = recall("chime") !== "false";
  chimes.onchange = () => remember("chime", chimes.checked);
  const possible = "Notification" in window && isSecureContext;
  notifies.parentElement.hidden = !possible;
  notifies.checked = possible && recall("notify") === "true" && Notification.permission === "granted";
  notifies.onchange = async () => {
    if (notifies.checked && (await Notification.requestPermission()) !== "granted") {
      notifies.checked = false;
      reportProblem("This browser does not allow notifications from this page.");
    }
    remember("notify", notifies.checked);
  };
}

function call(title, text) {
  calling = true;
  document.title = `● ${title} · rlhp`;
  if ($("#chime").checked && audio) chime();
  if ($("#notify").checked && !document.hasFocus()) notify(title, text);
}

function stopCalling() {
  calling = false;
  document.title = run.status ? `${run.status.env} · rlhp` : "rlhp";
  notification?.close();
  notification = null;
}

function notify(title, body) {
  try {
    notification = new Notification(`rlhp: ${title}`, { body, tag: "rlhp" });
    notification.onclick = () => window.focus();
  } catch {
    // Android has the class but refuses to construct it. The title and the chime remain.
  }
}

async function chime() {
  await audio.resume();
  [660, 880].forEach((frequency, i) => {
    const start = audio.currentTime + 0.16 * i;
    const tone = new OscillatorNode(audio, { frequency });
    const volume = new GainNode(audio, { gain: 0 });
    volume.gain.setValueAtTime(0, start).linearRampToValueAtTime(0.08, start + 0.02);
    volume.gain.exponentialRampToValueAtTime(0.0001, start + 0.7);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.7);
  });
}
