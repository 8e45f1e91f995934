// The History view. The list holds still while it is read: it is fetched anew only when opened, reordered or filtered.

import { json } from "../api.js";
import { $, $$, setText, showText } from "../dom.js";
import { counted } from "../format.js";
import { resume } from "../live/controls.js";
import { run } from "../run.js";
import { LabelRecord } from "./record.js";
import { Selection } from "./selection.js";

const PAGE_SIZE = 12;
const READ_ONLY = "These labels cannot be changed here while the run is going.";
const GONE = "The run has finished and closed. To browse and correct its labels: rlhp ui";

/** As a query string. A number finds its label whatever else is chosen. */
function filters() {
  const { id, labeller, choice, show } = Object.fromEntries(new FormData($("#filters")));
  if (/^\d{1,15}$/.test(id)) return `id=${id}&standing=all`;
  return [new URLSearchParams({ ...(labeller && { labeller }), ...(choice && { choice }) }).toString(), show].filter(Boolean).join("&");
}

async function listLabellers() {
  const menu = $("#filters [name=labeller]");
  const known = new Set([...menu.options].map((option) => option.value));
  const { names } = await json("api/labellers").catch(() => ({ names: [] }));
  menu.append(...names.filter((name) => !known.has(name)).map((name) => new Option(name, name)));
}

export function historyView() {
  const records = new Map();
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
    selection.clear();
  }

  const total = () => run.status.labels + run.status.loaded_labels;

  function draw() {
    const hint = run.status.read_only || run.gone ? "" : " Press another answer to correct one.";
    const found = loading ? "Searching…" : matching ? `${counted(matching, "label")} found.${hint}` : "No label fits.";
    setText($("#history-summary"), filters() ? found : total() ? `${counted(total(), "label")}.${hint}` : "No labels in force.");
    selection.draw(matching);
    $("#untrained").hidden = !run.status.untrained_labels;
    setText($("#untrained span"), `The reward has not learned from ${counted(run.status.untrained_labels, "new or changed label")}.`);
    const note = run.gone ? `${GONE} ${run.status.folder}` : run.status.read_only ? READ_ONLY : failure?.message;
    showText($("#history-note"), note);
    for (const button of $$("[data-order]")) button.setAttribute("aria-pressed", button.dataset.order === order);
    setText($("#play-history"), paused ? "Play clips" : "Pause clips");
    for (const record of records.values()) record.draw();
  }

  more.onclick = loadPage;
  $("#untrained button").onclick = () => resume(0);
  $("#filters").oninput = reload;
  $("#filters").onsubmit = (event) => event.preventDefault();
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
    if (!loading && !run.error && (failure || (!records.size && total() && !filters()))) loadPage();
    draw();
  });

  return {
    setOpen(isOpen) {
      if (isOpen === open) return;
      open = isOpen;
      if (open) listLabellers();
      reload();
    },
  };
}
