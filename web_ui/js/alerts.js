// The notice at the page's edge about an action that failed.

import { $, showText } from "./dom.js";

const PROBLEM_SECONDS = 8;
let timer;

export function reportProblem(text) {
  showText($("#problem"), text);
  clearTimeout(timer);
  timer = setTimeout(() => showText($("#problem"), null), 1000 * PROBLEM_SECONDS);
}
