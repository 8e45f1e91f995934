// The History view. The list holds still while it is read: it is fetched anew only when opened, reordered or filtered.

import { json } from "../api.js";
import { $, $$, setText, setUpPause, showText } from "../dom.js";
import { counted } from "../format.js";
import { trainOnChanges } from "../live/controls.js";
import { run } from "../run.js";
import { filters, listLabellers, recallFilters, rememberFilters } from "./filters.js";
import { LabelRecord } from "./record.js";
import { remarksList } from "./remarks.js";
import { Selection } from "./selection.js";

const PAGE_SIZE = 12;
const READ_ONLY = "These labels cannot be changed here while the run is going.";
const GONE = "The run has finished and closed. To browse and correct its labels: rlhp ui";

export function historyView() {
  const records = new Map();
  const remarks = remarksList();
  const more = $("#more-records");
  let order = "disputed";
  let open = false;
  let paused = false;
  let loading = null;
  let failure = null;
  let matching = 0;
  const selection = new Selection(
    () => `api/labels?limit=1000&${filters()}`,
    (changed) => {
      for (const label of changed) records.get(label.id)?.update(label);
      draw();
    },
  );

  async function loadPage() {
    loading?.abort();
    const { signal } = (loading = new AbortController());
    // Changed labels may have left their places. Starting that much earlier repeats some rather than skips any.
    const unmoved = [...records.values()].filter((record) => !record.changed).length;
    const limit = Math.min(1000, PAGE_SIZE + records.size - unmoved);
    try {
      let path = `api/labels?order=${order}&offset=${unmoved}&limit=${limit}&${filters()}`;
      // New labels can push a whole page of those already shown down into the next one.
      for (const before = records.size; path && records.size === before; ) {
        const page = await json(path, { signal });
        page.labels.filter((label) => !records.has(label.id)).forEach(add);
        [path, matching] = [page.next, page.total];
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
    const record = new LabelRecord(label, { selection });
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
    matching = 0;
    if (open) loadPage();
    draw();
  }

  /** Ticks go, or a button would act on labels that the list no longer has. */
  function refilter() {
    rememberFilters(order);
    reload();
    selection.clear();
  }

  const total = () => run.status.labels + run.status.loaded_labels;

  function draw() {
    const hint = run.isLocked ? "" : " Press another answer to correct one.";
    const found = loading ? "Searching…" : matching ? `${counted(matching, "label")} found.${hint}` : "No label fits.";
    setText($("#history-summary"), filters() ? found : total() ? `${counted(total(), "label")}.${hint}` : "No labels in force.");
    selection.draw(matching);
    $("#no-records").hidden = Boolean(records.size || loading || failure);
    setText($("#no-records p"), filters() ? "No label fits these filters." : "Labels are listed here once they are given.");
    $("#no-records button").hidden = !filters();
    $("#untrained").hidden = !run.status.untrained_labels;
    setText($("#untrained span"), `The reward has not learned from ${counted(run.status.untrained_labels, "new or changed label")}.`);
    const note = run.gone ? `${GONE} ${run.status.folder}` : run.status.read_only ? READ_ONLY : failure?.message;
    showText($("#history-note"), note);
    for (const button of $$("[data-order]")) button.setAttribute("aria-pressed", button.dataset.order === order);
    for (const record of records.values()) record.draw();
    remarks.draw();
  }

  more.onclick = loadPage;
  $("#untrained button").onclick = trainOnChanges;
  $("#no-records button").onclick = () => {
    $("#filters").reset();
    refilter();
  };
  $("#filters").oninput = refilter;
  $("#filters").onsubmit = (event) => event.preventDefault();
  for (const button of $$("[data-order]")) {
    button.onclick = () => {
      order = button.dataset.order;
      rememberFilters(order);
      reload();
    };
  }
  setUpPause($("#play-history"), (isPaused) => {
    paused = isPaused;
    for (const record of records.values()) record.player.paused = paused;
  });
  run.subscribe(() => {
    if (!open) return;
    if (!loading && !run.error && (failure || (!records.size && total() && !filters()))) loadPage();
    draw();
  });

  return {
    setOpen(isOpen) {
      if (isOpen === open) return;
      remarks.setOpen((open = isOpen));
      if (open) {
        order = recallFilters() ?? order;
        listLabellers();
      }
      reload();
    },
  };
}
