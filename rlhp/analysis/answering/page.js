// Asks the sheet's queries one by one. The answers stay in this browser, under their labeller's name, to be saved as a file.
// The page holds sight.js and shelf.js above this.

const REST_MS = 400;
const NOT_KEPT = "This browser keeps nothing once the page is closed. Save the answers before then.";
const UNPLAYABLE = "Keep this page in its folder, and unpack any archive. “Can’t tell” passes over it.";

const $ = (selector) => document.querySelector(selector);
const { id: exportId, head, rows } = JSON.parse(document.body.dataset.sheet);
const columns = head.filter((column) => column.includes("clip"));
const clipsOf = (row) => columns.map((column) => row[column]).filter(Boolean);
const isOfPairs = !head.includes("best");
const counted = (count) => `${count} answer${count === 1 ? "" : "s"}`;

const shelf = new Shelf(`rlhp.${exportId}`, () => inTurn(() => shelf.read()));
const sight = new Sight(draw);
const passed = new Set(); // rows whose clips would not play
// The tab's own, which a reload keeps. A new tab has no name, since it may be someone else's.
const tab = { name: "", hasAnswered: false, isClaiming: false, ...history.state };
let shown = null; // the row on screen, or -1 after the last
let best = null; // picked, while the worst is still to come
let isUnsaved = false;
let work = Promise.resolve();
let jobs = 0;

/** One job at a time. The next query appears only once an answer is kept. */
function inTurn(job) {
  jobs += 1;
  history.replaceState(tab, "");
  $("#clips").ariaBusy = true;
  work = work.then(job).catch(reportError).then(() => {
    jobs -= 1;
    history.replaceState(tab, "");
    show();
  });
}

/** A browser lets no script control a GIF, so those play as they will. */
function playInStep(videos) {
  const start = () => {
    for (const video of videos.filter((each) => each.isConnected)) {
      if (video.currentTime) video.currentTime = 0;
      video.play().catch(() => {}); // interrupted by the next query
    }
  };
  for (const video of videos) {
    video.onloadedmetadata = () => videos.every((each) => each.readyState >= each.HAVE_METADATA) && start();
    video.onended = () => videos.every((each) => each.ended) && setTimeout(start, REST_MS);
  }
}

function clipButton(file, position) {
  const button = document.createElement("button");
  const clip = document.createElement(file.endsWith(".gif") ? "img" : "video");
  Object.assign(clip, { src: file, alt: "", muted: true, playsInline: true, preload: "auto" });
  clip.onerror = () => clip.replaceWith(Object.assign(document.createElement("p"), { textContent: `Cannot play ${file}. ${UNPLAYABLE}` }));
  const hint = Object.assign(document.createElement("kbd"), { ariaHidden: "true" });
  hint.textContent = isOfPairs ? "LR"[position] : position + 1;
  button.append(clip, isOfPairs ? `${["Left", "Right"][position]} is better` : `Clip ${position + 1}`, hint);
  button.onclick = () => pick(position);
  return button;
}

function show() {
  const row = rows.findIndex((_, i) => !shelf.of(tab.name).get(i)?.cells && !passed.has(i));
  if (row !== shown) {
    const clips = clipsOf(rows[row] ?? {});
    const across = [2, 4].includes(clips.length) ? 2 : 3;
    [shown, best] = [row, null];
    $("#clips").style = `--columns: ${across}; --rows: ${Math.ceil(clips.length / across)}`;
    $("#clips").replaceChildren(...clips.map(clipButton));
    playInStep([...document.querySelectorAll("video")]);
    sight.watch([...document.querySelectorAll("video, img")]);
  }
  const others = shelf.names.filter((name) => name && name !== tab.name && shelf.answeredBy(name).length);
  $("#others").replaceChildren(...others.map(nameButton));
  draw();
}

function nameButton(name) {
  const textContent = `Go on as ${name} (${counted(shelf.answeredBy(name).length)})`;
  return Object.assign(document.createElement("button"), { textContent, onclick: () => rename(name) });
}

function draw() {
  const [isDone, count] = [shown === -1, shelf.answeredBy(tab.name).length];
  const task = isOfPairs ? "" : best === null ? " Pick the best clip." : " Now pick the worst.";
  $("#prompt").textContent = isDone ? "That’s all. Now save the answers." : `${shown + 1} of ${rows.length}.${task}`;
  $("#clips").ariaBusy = jobs > 0 || !(isDone || sight.isSeen);
  if (!isOfPairs) [...$("#clips").children].forEach((button, i) => (button.ariaPressed = i === best));
  $("#equal").hidden = $("#skip").hidden = isDone;
  $("#to-clips").hidden = !sight.isScrolledAway;
  $("#save").disabled = !count;
  const inherited = `This browser has ${counted(count)} with no name. If they are not yours, type your name first.`;
  $("#note").textContent = !shelf.isKeeping ? NOT_KEPT : count && !tab.name && !tab.hasAnswered ? inherited : "";
}

const toClips = () => $("#clips").scrollIntoView({ block: "center" });

/** With the clips scrolled away, it brings them back instead. */
function mayAnswer() {
  if (!sight.isScrolledAway) return !jobs && sight.isSeen;
  toClips();
  return false;
}

function give(cells) {
  if (!mayAnswer()) return;
  // By its id, an import knows an answer again whatever name it has by then. The letter keeps it text in a spreadsheet.
  const id = shelf.of(tab.name).get(shown)?.id ?? `a${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  const entry = { name: tab.name, row: shown, id, cells };
  tab.hasAnswered = isUnsaved = true;
  inTurn(() => shelf.write([entry]));
}

function pick(position) {
  if (position >= $("#clips").children.length || !mayAnswer()) return;
  if (isOfPairs) return give({ choice: ["left", "right"][position] });
  if (best !== null && best !== position) return give({ best: best + 1, worst: position + 1 });
  best = best === null ? position : null;
  draw();
}

function skip() {
  if (!$("#clips p")) return give({ choice: "skip" });
  passed.add(shown);
  show();
}

function undo() {
  const hadPick = best !== null;
  best = null;
  inTurn(async () => {
    const [last] = shelf.answeredBy(tab.name).sort((a, b) => b.row - a.row);
    if (last && !hadPick) await shelf.write([{ ...last, cells: null }]);
  });
}

/** Answers that have a name keep it. Those that have none take this one, if they are this person's. */
function rename(name) {
  const count = shelf.answeredBy("").length;
  const question = `This browser has ${counted(count)} with no name. Press OK if you gave them, and Cancel to start afresh.`;
  const isClaiming = Boolean(name && !tab.name && count && (tab.hasAnswered || confirm(question)));
  $("#name").value = name;
  Object.assign(tab, { name, hasAnswered: false, isClaiming });
  inTurn(claim);
}

/** Also run on loading, since a reload may have cut it short. */
async function claim() {
  if (!tab.isClaiming) return;
  const free = [...shelf.of("").values()].filter(({ row }) => !shelf.of(tab.name).get(row)?.cells);
  await shelf.write(free.map((entry) => ({ ...entry, name: tab.name })), free);
  tab.isClaiming = false;
}

function download() {
  // The apostrophe keeps a spreadsheet from running a name as a formula, and the first character tells it the encoding.
  const labeller = tab.name.replace(/^[=+\-@＝＋－＠]/, "'$&");
  const names = [...head, "labeller", "answer_id"];
  const filled = rows.map((row, i) => {
    const { id, cells } = shelf.of(tab.name).get(i) ?? {};
    return names.map((name) => ({ ...row, ...cells, labeller, answer_id: cells && id })[name] ?? "");
  });
  const lines = [names, ...filled].map((cells) => cells.map((cell) => `"${String(cell).replaceAll('"', '""')}"`).join());
  const href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "answers.csv" }).click();
  isUnsaved = false;
}

const equal = () => give({ choice: "equal" });
const save = () => inTurn(() => shelf.read().then(download));
const picks = isOfPairs ? { l: 0, arrowleft: 0, r: 1, arrowright: 1 } : { 1: 0, 2: 1, 3: 2, 4: 3, 5: 4, 6: 5 };
const keys = { e: equal, arrowup: equal, enter: skip, arrowdown: skip, u: undo, backspace: undo };
for (const [name, position] of Object.entries(picks)) keys[name] = () => pick(position);
for (const [id, action] of Object.entries({ equal, skip, undo, save, "to-clips": toClips })) $(`#${id}`).onclick = action;
$("#name").value = tab.name;
$("#name").onchange = ({ target }) => rename(target.value.trim());

document.addEventListener("keydown", (event) => {
  const [name, { target }] = [event.key.toLowerCase(), event];
  if (target.matches("input")) return name === "enter" && target.blur();
  if (!keys[name] || event.ctrlKey || event.metaKey || event.altKey || (name === "enter" && target.matches("button"))) return;
  if (["arrowup", "arrowdown"].includes(name) && sight.keyScrolls(shown === -1)) return;
  event.preventDefault();
  if (!event.repeat) keys[name]();
});
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 0) event.target.closest("button")?.blur(); // so that Enter keeps its own meaning
    if (event.detail > 1) event.stopPropagation();
  },
  { capture: true },
);
window.addEventListener("beforeunload", (event) => isUnsaved && !shelf.isKeeping && event.preventDefault());
inTurn(() => shelf.read().then(claim));
