// Fetching a report that the server makes on request: the audit, or the reward's explanation.

import { json } from "../api.js";
import { $, showText } from "../dom.js";
import { run } from "../run.js";

const WORKING = "Working it out. This takes from a few seconds to a few minutes.";
const OUTDATED = "The labels, the reward or the agent have changed since this was made.";

/** No process is at work on the run. */
export const hasStopped = () => (run.stored && !run.status.read_only) || run.gone;

/**
 * One is made when the view is opened, unless the run is going and has one already. Others are made when asked for.
 * `draw` gets each new one, and `onReply` every answer of the server's.
 */
export function reportView(kind, root, draw, onReply = () => {}) {
  const again = $(".again", root);
  let open = false;
  let justOpened = false;
  let loading = false;
  let shown = null;

  async function load(method = "GET") {
    if (!open || loading) return;
    loading = true;
    let text;
    try {
      const ask = (method) => json(`api/${kind}`, { method, body: method === "POST" ? {} : undefined });
      let reply = await ask(method);
      if (reply.state === "none" || (reply.state === "outdated" && justOpened && hasStopped())) reply = await ask("POST");
      justOpened = false;
      const basis = reply.report ? JSON.stringify(reply.report.basis) : shown;
      if (basis !== shown) await draw(reply.report);
      shown = basis;
      onReply(reply);
      text = { working: WORKING, outdated: OUTDATED, failed: reply.error }[reply.state];
      again.hidden = !["outdated", "failed"].includes(reply.state);
    } catch (error) {
      text = run.gone ? `The run has closed. To see this: rlhp ui ${run.status.folder}` : error.message;
      again.hidden = true;
    }
    showText($(".state", root), text);
    $(".report", root).hidden = shown === null;
    loading = false;
  }

  again.onclick = async () => {
    again.hidden = true;
    while (loading) await run.until(() => true);
    load("POST");
  };
  run.subscribe(() => load());
  return {
    setOpen(isOpen) {
      open = justOpened = isOpen;
      if (open) onReply({}); // what was true when it was last open may not be any more
      load();
    },
  };
}
