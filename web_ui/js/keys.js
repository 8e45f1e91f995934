// Keyboard shortcuts, which give way to whatever has the focus.

import { $ } from "./dom.js";

const SLIDER_KEYS = /^(Arrow|Page|Home$|End$)/;

function belongsToFocus({ target, key }) {
  if (target.matches("input[type=range]")) return SLIDER_KEYS.test(key);
  if (target.matches("input[type=checkbox], button")) return key === "Enter" || key === " ";
  if (target.matches("a")) return key === "Enter";
  return target.matches("input, textarea, select");
}

/** `actions` maps keys, letters in lower case, to functions. They apply while `isActive()`, which is asked last, and no other dialog than `within` is open. */
export function bindKeys(isActive, actions, within = null) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !event.key) return;
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || $("dialog[open]") !== within || belongsToFocus(event) || !isActive()) return;
    event.preventDefault();
    if (!event.repeat) action(event);
  });
}

/** Keeps keys from going to what the mouse left focused, and a double click or a held Enter from acting twice. */
export function guardButtons() {
  const guardClick = (event) => {
    const byPointer = event.detail > 0;
    if (byPointer) event.target.closest("button, a, input[type=checkbox], input[type=range]")?.blur();
    // The second click may land on whatever the first uncovered. Playback's buttons change nothing that is stored.
    if (event.detail > 1 && event.target.closest("button:not(.transport button, .which)")) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  document.addEventListener("click", guardClick, { capture: true });
  document.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
}
