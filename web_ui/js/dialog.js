// Asking before an action that is hard to take back.

import { $ } from "./dom.js";

const LABELS = { name: "How many", least: 1, most: 10_000 };

/** Resolves to false if cancelled; else to true, or with `withCount` to the number that was entered. */
export function ask({ title, text, action, withCount = false, suggested = 20, field = LABELS }) {
  const dialog = $("#dialog");
  const count = $("input", dialog);
  $("#dialog-title").textContent = title;
  $("#dialog-text").textContent = text;
  $("#dialog-yes").textContent = action;
  $("#dialog-field").hidden = count.disabled = !withCount;
  $("#dialog-field span").textContent = field.name;
  Object.assign(count, { min: field.least, max: field.most, value: suggested });
  dialog.showModal();
  if (withCount) count.select();
  return new Promise((resolve) => {
    $("form", dialog).onsubmit = ({ submitter }) => resolve(submitter.value === "yes" && (!withCount || count.valueAsNumber));
    dialog.onclose = () => dialog.open || resolve(false); // the event comes late, and may be of the question before
  });
}
