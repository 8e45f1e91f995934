// The notices at the page's edge: the connection's state, and an action that failed.

import { $, showText } from "./dom.js";
import { amongRuns, run } from "./run.js";

const PROBLEM_SECONDS = 8;
let timer;

export function showConnection() {
  showText($("#connection"), run.error && !run.gone ? describe(run.error) : null);
}

function describe(error) {
  if (error.status === 401) return "This browser has no valid token. Open the link that rlhp printed.";
  if (!error.unreachable) return `${error.message} Trying again…`;
  if (run.stored || amongRuns) return "Connection lost. Is the command that serves this page still running?";
  return "Connection lost. This page carries on by itself when the run is back.";
}

export function reportProblem(text) {
  showText($("#problem"), text);
  clearTimeout(timer);
  timer = setTimeout(() => showText($("#problem"), null), 1000 * PROBLEM_SECONDS);
}
