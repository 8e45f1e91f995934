// The History view. The list holds still while it is read: it is fetched anew only when opened or reordered.

import { json } from "../api.js";
import { $, $$, setText, showText } from "../dom.js";
import { counted } from "../format.js";
import { run } from "../run.js";
import { LabelRecord } from "./record.js";

const PAGE_SIZE = 12;
const READ_ONLY = "These labels cannot be changed here: the run is live, or its disk is read-only.";
const GONE = "The run has finished and closed. To browse and correct its labels: rlhp show_prefs RUN";

export function historyView() {
  const records = new Map();
  const more = $("#more-records");
  let order = "disputed";
  let open = false;
  let paused = false;
  let loading = null;
  let failure = null;

  async function loadPage() {
    loading?.abort();
    const { signal } = (loading = new AbortController());
    // Changed labels may have left their places. Starting that much earlier repeats some rather than skips any.
    const unmoved = [...records.values()].filter((record) => !record.changed).length;
    const limit = Math.min(1000, PAGE_SIZE + records.size - unmoved);
    try {
      let path = `api/labels?order=${order}&offset=${unmoved}&limit=${limit}`;
      // New labels can push a whole page of those already shown down into the next one.
      for (const before = records.size; path && records.size === before; ) {
        const page = await json(path, { signal });
        page.labels.filter((label) => !records.has(label.id)).forEach(add);
        path = page.next;
      }
      more.hidden = !path;
      failure = null;
    } catch (error) {
      if (signal.aborted) return;
      failure = error;
    }
    loading = null;
    draw();
  }

  function add(label) {
    const record = new LabelRecord(label);
    record.player.paused = paused;
    records.set(label.id, record);
    $("#records").append(record.root);
  }

  function reload() {
    loading?.abort();
    loading = null;
    for (const record of records.values()) record.remove();
    records.clear();
    more.hidden = true;
    if (open) loadPage();
    draw();
  }

  const total = () => run.status.labels + run.status.loaded_labels;

  function draw() {
    const hint = run.status.read_only || run.gone ? "" : " Press another answer to correct one.";
    setText($("#history-summary"), total() ? `${counted(total(), "label")}.${hint}` : "No labels yet.");
    const note = run.gone ? GONE : run.status.read_only ? READ_ONLY : failure?.message;
    showText($("#history-note"), note);
    for (const button of $$("[data-order]")) button.setAttribute("aria-pressed", button.dataset.order === order);
    setText($("#play-history"), paused ? "Play clips" : "Pause clips");
    for (const record of records.values()) record.draw();
  }

  more.onclick = loadPage;
  for (const button of $$("[data-order]")) {
    button.onclick = () => {
      order = button.dataset.order;
      reload();
    };
  }
  $("#play-history").onclick = () => {
    paused = !paused;
    for (const record of records.values()) record.player.paused = paused;
    draw();
  };
  run.subscribe(() => {
    if (!open) return;
    if (!loading && !run.error && (failure || (!records.size && total()))) loadPage();
    draw();
  });

  return {
    setOpen(isOpen) {
      if (isOpen === open) return;
      open = isOpen;
      reload();
    },
  };
}
