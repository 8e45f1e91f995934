// Puts the page together, and shows the view that the address names.

import { reportReplacement, showConnection } from "./connection.js";
import { $, $$, setText } from "./dom.js";
import { historyView } from "./history/view.js";
import { guardButtons } from "./keys.js";
import { setUpAttention } from "./label/attention.js";
import { labelView } from "./label/view.js";
import { labellersView } from "./labellers.js";
import { setUpLive } from "./live/view.js";
import { setUpName } from "./name.js";
import { auditView } from "./reports/audit.js";
import { rewardView } from "./reports/reward.js";
import { amongRuns, run } from "./run.js";
import { setUpVerdict } from "./verdict.js";

// The server has set a cookie. Left in the address, the token would end up in screenshots and bookmarks.
history.replaceState(null, "", location.pathname + location.hash);

reportReplacement();
guardButtons();
setUpName();
setUpAttention();
setUpLive();
setUpVerdict();
const views = { label: labelView(), reward: rewardView(), audit: auditView(), history: historyView(), labellers: labellersView() };

/** The first is shown unless the address names another. */
function availableViews({ asks_labels, trains_reward, asks_people }) {
  if (run.isBaseline) return ["live"];
  const ofReward = trains_reward ? ["reward", "audit"] : [];
  if (run.stored) return ["history", "live", ...ofReward, "labellers"];
  const asksPeople = asks_labels && asks_people;
  return [...(asksPeople ? ["label"] : []), "live", ...ofReward, "history", "labellers"];
}

function route() {
  if (!run.status) return;
  const available = availableViews(run.status);
  for (const link of $$("nav a")) link.hidden = !available.includes(link.hash.slice(1));
  setText($("nav a[href='#live']"), run.stored && !run.status.read_only ? "Result" : "Live");
  const wasLabelling = location.hash === "#label" || (!location.hash && document.body.dataset.view === "label");
  if (wasLabelling && run.stored) history.replaceState(null, "", "#live");
  const name = available.find((view) => location.hash === `#${view}`) ?? available[0];
  if (name === document.body.dataset.view) return;
  document.body.dataset.view = name;
  for (const link of $$("nav a")) {
    if (link.hash === `#${name}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  for (const [other, view] of Object.entries(views)) view.setOpen(other === name);
  window.scrollTo(0, 0);
}

if (amongRuns) Object.assign($("#all-runs"), { href: location.pathname.replace(/runs\/.*/, ""), hidden: false });
window.addEventListener("hashchange", route);
run.subscribe(() => {
  const { env, trains_policy } = run.status;
  setText($("#env"), amongRuns ? run.status.run : env);
  document.body.classList.toggle("gone", run.gone);
  document.body.classList.toggle("unreachable", Boolean(run.error?.unreachable));
  document.body.classList.toggle("no-policy", !trains_policy);
  document.body.classList.toggle("no-labels", run.isBaseline);
  route();
});
run.onPolled = showConnection;
run.start();
