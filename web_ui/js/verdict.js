// "Is this what you meant?" It shows whole episodes. Yes ends the run with that agent, and no carries on.

import { json } from "./api.js";
import { fetchVideos } from "./clips.js";
import { $, setText, showText } from "./dom.js";
import { whole } from "./format.js";
import { bindKeys } from "./keys.js";
import { setUpTransport } from "./label/transport.js";
import { askForMore, canAskForMore } from "./live/controls.js";
import { Marker } from "./marker.js";
import { labeller } from "./name.js";
import { ClipPlayer } from "./player.js";
import { run } from "./run.js";
import { Sight } from "./sight.js";

const LABELS_AFTER_A_NO = 10;

const dialog = $("#verdict");
const player = new ClipPlayer();
const sight = new Sight(draw);
let marker = null;
let question = null; // the latest from the server
let shown = null; // the one in the dialog, which stays while it is watched
let episode = 0;
let clip = null; // its path, if marks can be made on it
let loading = null;
let wasSeen = false;
let wasOffered = false; // at the end of training
let isAsking = false;

function say(tone, text) {
  setText($(".outcome", dialog), text);
  $(".outcome", dialog).dataset.tone = tone;
  draw();
}

async function showEpisode(number) {
  const frame = $(".frame", dialog);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  [episode, clip] = [number % shown.episodes.length, null];
  frame.dataset.empty = "Drawing the episode…";
  player.show([], []);
  sight.watch([]);
  marker.reset();
  try {
    const path = shown.episodes[episode];
    // An environment that cannot replay has only the one that was filmed.
    const videos = await fetchVideos([path], signal).then(
      (found) => ((clip = path), found),
      () => fetchVideos([`/stages/${shown.stage}.mp4`], signal),
    );
    player.show(videos, [frame]);
    Object.assign(player, { visible: true, paused: false });
    sight.watch(videos);
  } catch (error) {
    if (!signal.aborted) frame.dataset.empty = error.message;
  }
}

/** Opens the dialog, if there are episodes to show. */
export function askVerdict() {
  if (!canAskVerdict() || $("dialog[open]")) return;
  [shown, wasSeen] = [question, false];
  const yes = run.status.own_learner ? "asks for no more labels" : "ends the run with this agent";
  const ends = run.isOver ? "" : ` Yes ${yes}, and no carries on.`;
  setText($("#verdict-about"), `The agent at step ${whole(shown.stage)}.${ends}`);
  $(".objection", dialog).hidden = true;
  dialog.showModal();
  dialog.focus(); // and no button, which a key that was meant for a pair would press
  say("", "");
  showEpisode(0);
}

export const canAskVerdict = () => Boolean(question?.episodes.length) && !run.isLocked;

async function answer(accepted) {
  if (!wasSeen) return;
  const text = accepted ? "" : $("#objection").value.trim();
  try {
    await json("api/verdict", { method: "POST", body: { accepted, stage: shown.stage, stage_version: shown.stage_version, labeller: labeller.name, ...(text && { text }) } });
  } catch (error) {
    return say("unsaved", `Not saved. ${error.message}`);
  }
  $("#objection").value = "";
  dialog.close();
  run.refresh();
  if (accepted) return;
  if (run.stored && canAskForMore()) askForMore(LABELS_AFTER_A_NO);
  else if (run.status.asks_people && !run.isOver) location.hash = "#label";
}

function object() {
  if (!wasSeen) return;
  $(".objection", dialog).hidden = false;
  $("#objection").focus();
}

function draw() {
  if (!run.status) return;
  const { verdict, folder } = run.status;
  const who = verdict?.source === "human" ? verdict.labeller : `${verdict?.labeller} (${verdict?.source})`;
  const next = run.finished ? ` To go on: rlhp resume ${folder} --n_prefs ${run.status.labels + LABELS_AFTER_A_NO}` : "";
  showText($("#standing"), verdict && (verdict.accepted ? `${who} said that this is what was meant.` : `${who} said that this is not what was meant.${next}`));
  $("#judge").hidden = !canAskVerdict() || Boolean(verdict?.accepted && !run.isOver);
  $("#judge").classList.toggle("primary", run.status.phase === "confirming");
  $("#question").hidden = $("#judge").hidden && !verdict;
  if (!dialog.open) return;
  wasSeen ||= sight.isSeen;
  for (const selector of [".yes", ".no"]) $(selector, dialog).setAttribute("aria-disabled", !wasSeen);
  setText($(".which span", dialog), `Episode ${episode + 1} of ${shown.episodes.length}`);
  $(".undo", dialog).hidden = !marker.canUndo;
  marker.draw();
}

/** While this page says that it is watching, a run whose training is over waits for the answer. */
async function poll() {
  const { trains_policy, asks_people, teacher, phase } = run.status;
  if (isAsking || run.error || !trains_policy || run.isBaseline) return draw();
  if (phase !== "confirming") wasOffered = false;
  const watching = !document.hidden && (asks_people || teacher === "model") && (dialog.open || !wasOffered);
  isAsking = true;
  question = await json(`api/verdict?watching=${watching}`).catch(() => question);
  isAsking = false;
  if (run.status.phase === "confirming" && watching && !wasOffered && canAskVerdict() && !$("dialog[open]")) {
    wasOffered = true;
    askVerdict();
  }
  draw();
}

export function setUpVerdict() {
  marker = new Marker(dialog, player, { isActive: () => dialog.open, target: () => (clip && sight.isSeen ? { clip } : null), say });
  setUpTransport(player, dialog);
  const actions = { y: () => answer(true), n: object, c: () => showEpisode(episode + 1), u: () => marker.undo() };
  bindKeys(() => true, { ...actions, " ": () => (player.paused = !player.paused) }, dialog);
  bindKeys(() => ["label", "live"].includes(document.body.dataset.view), { v: askVerdict });
  for (const [selector, key] of Object.entries({ ".yes": "y", ".no": "n", ".which": "c", ".undo": "u" })) $(selector, dialog).onclick = actions[key];
  $("form", dialog).onsubmit = (event) => {
    event.preventDefault();
    answer(false);
  };
  $("#judge").onclick = askVerdict;
  $(".close", dialog).onclick = () => dialog.close();
  dialog.onclose = () => {
    if (dialog.open) return; // the event comes late
    loading?.abort();
    player.show([], []);
    sight.watch([]);
  };
  run.subscribe(poll);
}
