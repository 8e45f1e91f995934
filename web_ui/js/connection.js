// What the page says when it loses its run.

import { reportProblem } from "./alerts.js";
import { $, showText } from "./dom.js";
import { amongRuns, run } from "./run.js";
import { recall, remember } from "./settings.js";

export function showConnection() {
  showText($("#connection"), run.error && !run.gone ? describe(run.error) : null);
}

function describe(error) {
  if (error.status === 401) return "This browser has no valid token. Open the link that rlhp printed.";
  if (!error.unreachable) return `${error.message} Trying again…`;
  if (run.stored || amongRuns) return "Connection lost. Is the command that serves this page still running?";
  const mend = run.status ? ` If it has stopped: rlhp resume ${run.status.folder}` : "";
  return `Connection lost. The run has stopped or failed, or cannot be reached. Its terminal says which.${mend}`;
}

/** After the reload that another run's coming has caused. */
export function reportReplacement() {
  if (!recall("replaced", "sessionStorage")) return;
  remember("replaced", "", "sessionStorage");
  reportProblem("Another run has taken this address, and this is its page. No answer about the earlier run’s clips was stored in it.");
}
