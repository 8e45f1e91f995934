// Asks the sheet's queries one by one. The answers stay in this browser until they are saved as a file.

const UNSEEN_MS = 300; // an answer sooner than this was meant for the query before
const REST_MS = 400;

const $ = (selector) => document.querySelector(selector);
const { head, rows } = JSON.parse(document.body.dataset.sheet);
const columns = head.filter((column) => column.includes("clip"));
const clipsOf = (row) => columns.map((column) => row[column]).filter(Boolean);
const key = `rlhp.${rows.map(clipsOf).at(-1)}`;
const isOfPairs = !head.includes("best");

let answers = []; // the cells that each row gains
let best = null; // picked, while the worst is still to come
let unseen = null;
let isAtRisk = false; // closing the page would lose answers

try {
  ({ answers, name: $("#name").value } = JSON.parse(localStorage.getItem(key)) ?? { answers, name: "" });
} catch {
  // Storage is blocked, which `keep` notices.
}

function keep() {
  try {
    localStorage.setItem(key, JSON.stringify({ answers, name: $("#name").value }));
  } catch {
    isAtRisk = true;
  }
}

/** A browser lets no script control a GIF, so those play as they will. */
function playInStep(videos) {
  const start = () => {
    for (const video of videos.filter((each) => each.isConnected)) {
      video.currentTime = 0;
      video.play().catch(() => {}); // interrupted by the next query
    }
  };
  for (const video of videos) {
    video.onloadeddata = () => videos.every((each) => each.readyState >= each.HAVE_CURRENT_DATA) && start();
    video.onended = () => videos.every((each) => each.ended) && setTimeout(start, REST_MS);
  }
}

function clipButton(file, position) {
  const button = document.createElement("button");
  const clip = document.createElement(file.endsWith(".gif") ? "img" : "video");
  Object.assign(clip, { src: file, alt: "", muted: true, playsInline: true, preload: "auto" });
  clip.onerror = () => clip.replaceWith(`Cannot play ${file}. Keep this page in its folder, and unpack any archive. `);
  const hint = Object.assign(document.createElement("kbd"), { ariaHidden: "true" });
  hint.textContent = isOfPairs ? "LR"[position] : position + 1;
  button.append(clip, isOfPairs ? `${["Left", "Right"][position]} is better` : `Clip ${position + 1}`, hint);
  button.onclick = () => pick(position);
  return button;
}

function show() {
  const clips = clipsOf(rows[answers.length] ?? {});
  const across = [2, 4].includes(clips.length) ? 2 : 3;
  best = null;
  $("#clips").style = `--columns: ${across}; --rows: ${Math.ceil(clips.length / across)}`;
  $("#clips").replaceChildren(...clips.map(clipButton));
  playInStep([...document.querySelectorAll("video")]);
  clearTimeout(unseen);
  unseen = setTimeout(() => {
    unseen = null;
    draw();
  }, UNSEEN_MS);
  draw();
}

function draw() {
  const isDone = answers.length === rows.length;
  const task = isOfPairs ? "" : best === null ? " Pick the best clip." : " Now pick the worst.";
  $("#prompt").textContent = isDone ? "That’s all. Now save the answers." : `${answers.length + 1} of ${rows.length}.${task}`;
  $("#clips").ariaBusy = unseen !== null;
  if (!isOfPairs) [...$("#clips").children].forEach((button, i) => (button.ariaPressed = i === best));
  $("#equal").hidden = $("#skip").hidden = isDone;
  $("#save").disabled = !answers.length;
}

function give(answer) {
  if (unseen !== null || answers.length === rows.length) return;
  answers.push(answer);
  keep();
  show();
}

function pick(position) {
  if (unseen !== null || position >= $("#clips").children.length) return;
  if (isOfPairs) return give({ choice: ["left", "right"][position] });
  if (best !== null && best !== position) return give({ best: best + 1, worst: position + 1 });
  best = best === null ? position : null;
  draw();
}

function undo() {
  if (best === null) answers.pop();
  keep();
  show();
}

function save() {
  // The apostrophe keeps a spreadsheet from running a name as a formula, and the first character tells it the encoding.
  const labeller = $("#name").value.trim().replace(/^[=+\-@＝＋－＠]/, "'$&");
  const names = [...head, "labeller"];
  const filled = rows.map((row, i) => names.map((name) => ({ ...row, ...answers[i], labeller })[name] ?? ""));
  const lines = [names, ...filled].map((cells) => cells.map((cell) => `"${String(cell).replaceAll('"', '""')}"`).join());
  const href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "answers.csv" }).click();
  isAtRisk = false;
}

const [equal, skip] = ["equal", "skip"].map((choice) => () => give({ choice }));
const picks = isOfPairs ? { l: 0, arrowleft: 0, r: 1, arrowright: 1 } : { 1: 0, 2: 1, 3: 2, 4: 3, 5: 4, 6: 5 };
const keys = { e: equal, arrowup: equal, enter: skip, arrowdown: skip, u: undo, backspace: undo };
for (const [name, position] of Object.entries(picks)) keys[name] = () => pick(position);
for (const [id, action] of Object.entries({ equal, skip, undo, save })) $(`#${id}`).onclick = action;
$("#name").oninput = keep;

document.addEventListener("keydown", (event) => {
  const [name, { target }] = [event.key.toLowerCase(), event];
  if (target.matches("input")) return name === "enter" && target.blur();
  if (!keys[name] || event.ctrlKey || event.metaKey || event.altKey || (name === "enter" && target.matches("button"))) return;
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
window.addEventListener("beforeunload", (event) => isAtRisk && event.preventDefault());
show();
