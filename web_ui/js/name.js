// The labeller's name.

import { $ } from "./dom.js";
import { recall, remember } from "./settings.js";

const MAX_LENGTH = 64;
const LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789";

/** As the server will store it. */
function tidy(text) {
  const printable = text.replace(/[\p{Cc}\p{Cs}\s]+/gu, " ").trim();
  return [...printable].slice(0, MAX_LENGTH).join("").trim();
}

/** Random, because two browsers under one name would be given the same pairs. */
function guestName() {
  const letters = [...crypto.getRandomValues(new Uint8Array(5))].map((byte) => LETTERS[byte % LETTERS.length]);
  return `Guest ${letters.join("")}`;
}

export const labeller = { name: tidy(recall("name") ?? "") || guestName() };

/** The field shows `current()`, and `rename` gets what is typed into it. */
export function setUpNameField(current, rename) {
  const field = $("#name");
  field.value = current();
  field.addEventListener("change", () => {
    rename(tidy(field.value));
    field.value = current();
  });
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") field.value = current();
    if (event.key === "Enter" || event.key === "Escape") field.blur(); // hands the keys back to labelling
  });
}

/** On a run's page there always is a name, which the browser remembers. */
export function setUpName() {
  const rename = (name) => remember("name", (labeller.name = name || labeller.name));
  rename(labeller.name);
  setUpNameField(() => labeller.name, rename);
}
