// Puts the page together, and shows the view that the address names.

import { showConnection } from "./alerts.js";
import { $, $$, setText } from "./dom.js";
import { historyView } from "./history/view.js";
import { guardButtons } from "./keys.js";
import { setUpAttention } from "./label/attention.js";
import { labelView } from "./label/view.js";
import { labellersView } from "./labellers.js";
import { setUpLive } from "./live/view.js";
import { setUpName } from "./name.js";
import { run } from "./run.js";

// The server has set a cookie. Left in the address, the token would end up in screenshots and bookmarks.
history.replaceState(null, "", location.pathname + location.hash);

guardButtons();
setUpName();
setUpAttention();
setUpLive();
const views = { label: labelView(), history: historyView(), labellers: labellersView() };

function route() {
  if (!run.status) return;
  const available = run.stored ? ["history", "labellers"] : ["label", "live", "history", "labellers"];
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

window.addEventListener("hashchange", route);
run.subscribe(() => {
  const { env, phase, total_steps } = run.status;
  setText($("#env"), env);
  document.body.classList.toggle("stored", run.stored);
  document.body.classList.toggle("gone", run.gone);
  document.body.classList.toggle("no-policy", !total_steps && phase !== "starting");
  route();
});
run.onPolled = showConnection;
run.start();
