// What a person says in words: the wish, notes on clips, and the way through any chat when the run has no model.

import { json } from "./api.js";
import { $, setText, showText } from "./dom.js";
import { counted } from "./format.js";
import { bindKeys } from "./keys.js";
import { labeller } from "./name.js";
import { run } from "./run.js";

const QUESTIONS = {
  wish: ["What should the agent do?", "Raise the hand and wave"],
  note: ["Nothing like it yet. What is missing?", "It should be much higher"],
};

const post = (path, body) => json(path, { method: "POST", body });
const save = (text, more) => post("api/notes", { text, labeller: labeller.name, ...more });
const needsChat = () => run.status.has_terms && !run.status.model;

/** `query()` gives the one on stage, if any. */
export function setUpWords(query) {
  const [dialog, line, note, chat] = [$("#words"), $("#wish"), $("#note"), $("#chat form")];
  const dismissed = new Set();
  let asking = null;
  let about = null;

  function tell(text, isProblem = false) {
    setText($(".outcome", dialog), text);
    $(".outcome", dialog).dataset.tone = isProblem ? "unsaved" : "saved";
    if (text) $(".outcome", dialog).scrollIntoView({ block: "nearest" });
  }

  async function loadPrompt() {
    if (!$("#chat").open) return;
    try {
      chat.prompt.value = (await json("api/prompt")).prompt;
      chat.prompt.scrollTop = 0;
    } catch (error) {
      Object.assign(chat.prompt, { value: "", placeholder: error.message });
      if (error.status === 503 && dialog.open) setTimeout(loadPrompt, 1000);
    }
  }

  function open(atChat = false) {
    about = query();
    setText($("#note-about"), about ? "About these clips" : "A note");
    if (!note.wish.dataset.edited) note.wish.value = run.status.wish;
    const otherwise = run.status.has_terms ? "A chat can turn it into terms, below." : "It is kept with the labels.";
    setText($("#note-use"), run.status.has_terms && run.status.model ? "The model revises its terms by it." : otherwise);
    Object.assign($("#chat"), { hidden: !run.status.has_terms, open: atChat });
    tell("");
    if (!dialog.open) dialog.showModal();
    if (atChat) $("#copy").focus();
    loadPrompt();
  }

  /** What was typed stays until it is saved. */
  const submitting = (form, job) => {
    let busy = false;
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (busy) return;
      busy = true;
      await job().catch((error) => (dialog.open ? tell(error.message, true) : setText($("label", line), `Not saved. ${error.message}`)));
      busy = false;
      run.refresh();
    };
  };

  submitting(line, async () => {
    const { value } = $("input", line);
    await save(value, { kind: asking, ...(asking === "note" && query() && { query: query().id }) });
    if (asking === "wish") run.status.wish = value;
    line.reset();
    if (needsChat()) open(true);
  });
  line.onreset = () => {
    dismissed.add(asking);
    $("input", line).blur();
    draw();
  };
  submitting(note, async () => {
    const [text, wish] = [note.text.value.trim(), note.wish.value.trim()];
    if (wish && wish !== run.status.wish) await save((run.status.wish = wish), { kind: "wish" });
    if (text) await save(text, about && { query: about.id });
    note.text.value = note.wish.dataset.edited = "";
    if (!needsChat()) return dialog.close();
    open(true);
    tell("Saved.");
  });
  submitting(chat, async () => {
    const { terms, problems, send_back } = await post("api/suggestions", { text: chat.answer.value });
    chat.answer.value = "";
    const taken = `${counted(terms.length, "term")} taken: ${terms.map((term) => term.name || term.formula).join("; ")}.`;
    if (send_back) chat.prompt.value = send_back;
    tell(send_back ? `${taken} ${problems[0]} To have that mended, paste the new text above into the same chat.` : `${taken} Your answers will weigh them.`, Boolean(send_back));
  });
  note.wish.oninput = () => (note.wish.dataset.edited = "yes");
  for (const field of [note.text, note.wish]) {
    field.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      note.requestSubmit();
    };
  }
  $("#copy").onclick = async () => {
    chat.prompt.select();
    try {
      await navigator.clipboard.writeText(chat.prompt.value);
      tell("Copied.");
    } catch {
      tell("This browser lets no page copy. The text is selected, for you to copy.", true);
    }
  };
  $("#chat").ontoggle = loadPrompt;
  $(".close", dialog).onclick = () => dialog.close();
  $("#say").onclick = () => open();
  bindKeys(() => document.body.dataset.view === "label" && !$("#say").hidden, { w: () => open() });

  function draw() {
    const { asks_wish, wants_words, wish, model } = run.status;
    if (!wants_words) dismissed.delete("note");
    const due = [asks_wish && "wish", wants_words && "note"].find((kind) => kind && !dismissed.has(kind)) ?? null;
    const isTyping = !dismissed.has(asking) && $("input", line).dataset.edited;
    if (due !== asking && !isTyping) {
      asking = due;
      if (asking) setText($("label", line), QUESTIONS[asking][0]);
      Object.assign($("input", line), { placeholder: QUESTIONS[asking]?.[1] ?? "", value: asking === "wish" ? wish : "" });
      $("input", line).dataset.edited = "";
    }
    line.hidden = !asking || run.isOver;
    $("#say").hidden = run.isOver;
    showText($("#advice"), model?.is_asking ? "The model is writing terms. You need not wait." : model?.text);
    $("#advice").className = model?.is_problem ? "note warning" : "muted";
  }

  $("input", line).oninput = ({ target }) => (target.dataset.edited = target.value && "yes");
  line.addEventListener("keydown", ({ key }) => key === "Escape" && line.reset());
  run.subscribe(draw);
}
