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

export function setUpName() {
  const field = $("#name");
  const commit = () => {
    field.value = labeller.name = tidy(field.value) || labeller.name;
    remember("name", labeller.name);
  };
  field.value = labeller.name;
  commit();
  field.addEventListener("change", commit);
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") field.value = labeller.name;
    if (event.key === "Enter" || event.key === "Escape") field.blur(); // hands the keys back to labelling
  });
}
