// Changing what clips show: the camera's side, and the signals of a chart.

import { json } from "../api.js";
import { $, $$, element, setText } from "../dom.js";
import { bindKeys } from "../keys.js";
import { run } from "../run.js";
import { cameraSliders, previewIn } from "./preview.js";

const MOST_CHARTED = 8;
const MOST_LISTED = 200;
const DRAWING = "Drawing the clips again…";

/** `onRedrawn()` is called once the open queries' clips have changed. `say(text)` writes the receipt. */
export function setUpViewing(onRedrawn, say) {
  const [dialog, list, filter] = [$("#view"), $("#view-signals"), $("#view-filter")];
  const preview = previewIn($("img", dialog));
  const tell = (text) => setText($(".outcome", dialog), text);
  const sliders = cameraSliders(() => preview({ camera: (changes.camera = sliders.camera()) }));
  let changes = {};
  let view = null;
  let redrawn = null;
  $(".sliders", dialog).append(...sliders.labels);

  function listSignals() {
    const picked = changes.chart ?? view.chart;
    const others = view.signals.filter((name) => !picked.includes(name) && name.includes(filter.value.trim().toLowerCase()));
    const boxes = [...picked, ...others.slice(0, MOST_LISTED)].map((name) => {
      const box = Object.assign(element("input"), { type: "checkbox", value: name, checked: picked.includes(name) });
      return element("label", "check", box, element("bdi", "", name));
    });
    list.replaceChildren(...boxes);
  }

  async function open() {
    [changes, filter.value] = [{}, ""];
    $("#view-camera").hidden = $("#view-chart").hidden = true;
    tell("Loading…");
    dialog.showModal();
    try {
      view = await json("api/view", { timeout: 60 });
    } catch (error) {
      return tell(error.message);
    }
    tell("");
    [$("#view-camera").hidden, $("#view-chart").hidden, filter.hidden] = [!view.angles, !view.signals.length, view.signals.length <= 12];
    if (view.angles) {
      sliders.set(view.angles);
      preview({ camera: sliders.camera() });
    }
    listSignals();
    $("div:not([hidden]) > .sliders input, fieldset:not([hidden]) .check input", dialog)?.focus();
  }

  async function send(body) {
    try {
      const now = await json("api/view", { method: "POST", body });
      if (now.camera !== view.camera || String(now.chart) !== String(view.chart)) say(DRAWING);
      dialog.close();
    } catch (error) {
      tell(error.message);
    }
  }

  list.onchange = ({ target }) => {
    const isTooMany = $$(":checked", list).length > MOST_CHARTED;
    if (isTooMany) target.checked = false;
    tell(isTooMany ? `A chart holds ${MOST_CHARTED} signals. Drop one first.` : "");
    changes.chart = $$(":checked", list).map((box) => box.value);
  };
  filter.oninput = listSignals;
  $("form", dialog).onsubmit = (event) => {
    event.preventDefault();
    if (view) send(changes);
  };
  $("#view-usual").onclick = () => view && send({ chart: null, ...(view.angles && { camera: null }) });
  $(".close", dialog).onclick = () => dialog.close();
  $("#look").onclick = open;
  bindKeys(() => document.body.dataset.view === "label" && !$("#look").hidden, { o: open });
  run.subscribe(() => {
    $("#look").hidden = !run.status.can_change_view || !run.wantsLabels;
    if (redrawn !== null && redrawn !== run.status.redrawn) {
      if ($("#receipt").textContent === DRAWING) say("");
      onRedrawn();
    }
    redrawn = run.status.redrawn;
  });
}
