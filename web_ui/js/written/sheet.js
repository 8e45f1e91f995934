// The page of `export_queries`. It puts a sheet's rows on stage, and keeps the answers in this browser to be saved as a file.

import { clipOf, timing } from "../clips.js";
import { $, element, showText } from "../dom.js";
import { counted, inWords } from "../format.js";
import { guardButtons } from "../keys.js";
import { setUpStage } from "../label/stage.js";
import { setUpNameField } from "../name.js";
import { Turns } from "../turns.js";
import { content } from "./page.js";
import { Shelf } from "./shelf.js";

const NOT_KEPT = "This browser keeps nothing once the page is closed. Save the answers before then.";
const DONE = ["That’s all", "Now save the answers."];
const NO_RECEIPT = { tone: "", text: "" };

const { head, rows, instructions } = content;
const clipsOf = (row) => head.filter((column) => column.includes("clip") && row[column]).map((column) => row[column]);

const turns = new Turns();
const shelf = new Shelf(`rlhp.${content.id}`, () => inTurn(() => shelf.read()));
const stage = setUpStage({ give, undo, pass, describe });
const passed = new Set(); // rows whose clips would not play
// The tab's own, which a reload keeps. A new tab has no name, since it may be someone else's.
const tab = { name: "", hasAnswered: false, isClaiming: false, ...history.state };
let shown = null; // the row on stage, or -1 after the last
let receipt = NO_RECEIPT;
let isUnsaved = false;

/** The next query appears only once an answer is kept. */
async function inTurn(job) {
  history.replaceState(tab, "");
  const done = turns.take(job);
  stage.draw();
  await done;
  history.replaceState(tab, "");
  draw();
}

function describe() {
  return {
    instructions,
    querySize: clipsOf(rows[0]).length,
    count: `Query ${shown + 1} of ${rows.length}`,
    receipt,
    busy: turns.busy,
    canUndo: shelf.answeredBy(tab.name).length > 0,
    rest: shown === -1 && DONE,
  };
}

function draw() {
  const row = rows.findIndex((_, i) => !shelf.of(tab.name).get(i)?.answer && !passed.has(i));
  if (row !== shown) {
    shown = row;
    stage.show(row === -1 ? null : { id: row + 1, videos: clipsOf(rows[row]).map(clipOfFile) });
  }
  const others = shelf.names.filter((name) => name && name !== tab.name && shelf.answeredBy(name).length);
  $("#others").replaceChildren(...others.map(nameButton));
  const count = shelf.answeredBy(tab.name).length;
  $("#save").disabled = !count;
  $("#save").classList.toggle("primary", shown === -1);
  const inherited = `This browser has ${counted(count, "answer")} with no name. If they are not yours, type your name first.`;
  showText($("#sheet-note"), !shelf.isKeeping ? NOT_KEPT : count && !tab.name && !tab.hasAnswered ? inherited : null);
  stage.draw();
}

function clipOfFile(file) {
  const clip = clipOf(file);
  clip.chart = content.charts[file];
  clip.dataset.failure = `Cannot play ${file}.`;
  return clip;
}

function nameButton(name) {
  const button = element("button", "", `Go on as ${name} (${counted(shelf.answeredBy(name).length, "answer")})`);
  button.onclick = () => rename(name);
  return button;
}

function give(answer) {
  // By its id, an import knows an answer again whatever name it has by then. The letter keeps it text in a spreadsheet.
  const id = shelf.of(tab.name).get(shown)?.id ?? `a${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  const entry = { name: tab.name, row: shown, id, answer };
  tab.hasAnswered = isUnsaved = true;
  inTurn(async () => {
    await shelf.write([entry]);
    receipt = { tone: "saved", text: `Answered: ${inWords(answer)}` };
  });
}

function pass() {
  passed.add(shown);
  receipt = NO_RECEIPT;
  draw();
}

function undo() {
  inTurn(async () => {
    const [last] = shelf.answeredBy(tab.name).sort((a, b) => b.row - a.row);
    if (last) await shelf.write([{ ...last, answer: null }]);
    receipt = { tone: "", text: last ? `Undone: ${inWords(last.answer)}` : "Nothing of yours to undo" };
  });
}

/** Answers that have a name keep it. Those that have none take this one, if they are this person's. */
function rename(name) {
  const count = shelf.answeredBy("").length;
  const question = `This browser has ${counted(count, "answer")} with no name. Press OK if you gave them, and Cancel to start afresh.`;
  const isClaiming = Boolean(name && !tab.name && count && (tab.hasAnswered || confirm(question)));
  $("#name").value = name;
  Object.assign(tab, { name, hasAnswered: false, isClaiming });
  receipt = NO_RECEIPT;
  inTurn(claim);
}

/** Also run on loading, since a reload may have cut it short. */
async function claim() {
  if (!tab.isClaiming) return;
  const free = [...shelf.of("").values()].filter(({ row }) => !shelf.of(tab.name).get(row)?.answer);
  await shelf.write(free.map((entry) => ({ ...entry, name: tab.name })), free);
  tab.isClaiming = false;
}

/** A sheet counts clips from 1. */
const cellsOf = (answer) => ("best" in answer ? { best: answer.best + 1, worst: answer.worst + 1 } : answer);

function download() {
  // The apostrophe keeps a spreadsheet from running a name as a formula, and the first character tells it the encoding.
  const labeller = tab.name.replace(/^[=+\-@＝＋－＠]/, "'$&");
  const names = [...head, "labeller", "answer_id"];
  const filled = rows.map((row, i) => {
    const { id, answer } = shelf.of(tab.name).get(i) ?? {};
    const cells = { ...row, labeller, ...(answer && { ...cellsOf(answer), answer_id: id }) };
    return names.map((name) => cells[name] ?? "");
  });
  const lines = [names, ...filled].map((cells) => cells.map((cell) => `"${String(cell).replaceAll('"', '""')}"`).join());
  const href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "answers.csv" }).click();
  isUnsaved = false;
}

Object.assign(timing, content.timing);
document.body.dataset.view = "label";
guardButtons();
setUpNameField(() => tab.name, rename);
stage.setOpen(true);
$("#save").onclick = () => inTurn(() => shelf.read().then(download));
window.addEventListener("beforeunload", (event) => isUnsaved && !shelf.isKeeping && event.preventDefault());
inTurn(() => shelf.read().then(claim));
