// Showing the agent what to do, by moving its joints.

import { json } from "../api.js";
import { $, $$, element, setText } from "../dom.js";
import { counted } from "../format.js";
import { bindKeys } from "../keys.js";
import { run } from "../run.js";
import { cameraSliders, degrees, previewIn, slider } from "./preview.js";

const MOST_POSES = 6;
const DEGREES = 180 / Math.PI;

/** `say(text)` writes the receipt. */
export function setUpPoses(say) {
  const [dialog, form, tabs] = [$("#pose"), $("#pose form"), $("#pose-list")];
  const preview = previewIn($("img", dialog));
  const tell = (text) => setText($(".outcome", dialog), text);
  const camera = cameraSliders(show);
  const poses = [{}]; // each by joint, where it was moved
  let chosen = 0;
  let joints = null;
  $("#pose-camera").append(...camera.labels);

  function show() {
    preview({ camera: camera.camera(), pose: poses[chosen] });
  }

  function sliderOf({ name, low, high, start, is_angle }) {
    const unit = is_angle ? DEGREES : 1000;
    const range = { min: Math.ceil(low * unit), max: Math.floor(high * unit), step: 1 };
    const own = slider(name, range, is_angle ? degrees : (value) => `${value} mm`, (value) => {
      poses[chosen][name] = value / unit;
      show();
    });
    return { label: own.label, follow: () => own.set((poses[chosen][name] ?? start) * unit) };
  }

  function choose(place) {
    chosen = place;
    while (tabs.children.length > poses.length) tabs.lastChild.remove();
    for (let i = tabs.children.length; i < poses.length; i++) {
      tabs.append(Object.assign(element("button", "", `Pose ${i + 1}`), { type: "button", onclick: () => choose(i) }));
    }
    $$("button", tabs).forEach((tab, i) => tab.setAttribute("aria-pressed", i === chosen));
    $("#pose-add").hidden = poses.length === MOST_POSES;
    $("#pose-remove").hidden = $("#pose-order").hidden = poses.length === 1;
    setText($(".primary", form), poses.length === 1 ? "Use this pose" : "Use these poses");
    for (const joint of joints) joint.follow();
    show();
  }

  async function open() {
    dialog.showModal();
    if (joints) return tell("");
    tell("Loading…");
    try {
      const [view, found] = await Promise.all(["api/view", "api/joints"].map((path) => json(path, { timeout: 60 })));
      if (!found.joints.length) return tell("This body has no joint that a slider could move.");
      camera.set(view.angles ?? { azimuth: 120, elevation: -20 });
      joints = found.joints.map(sliderOf);
    } catch (error) {
      return tell(error.message);
    }
    $("#pose-joints").append(...joints.map((joint) => joint.label));
    form.hidden = false;
    tell("");
    choose(0);
    $("#pose-joints input").focus();
  }

  $("#pose-add").onclick = () => {
    choose(poses.push({ ...poses[chosen] }) - 1);
    $("#pose-joints input").focus({ preventScroll: true });
  };
  $("#pose-remove").onclick = () => {
    poses.splice(chosen, 1);
    choose(Math.min(chosen, poses.length - 1));
    tabs.children[chosen].focus();
  };
  form.order.onchange = () => (form.seconds.disabled = $("#pose-seconds").hidden = form.order.value !== "loop");
  form.onsubmit = async (event) => {
    event.preventDefault();
    const body = { poses, order: form.order.value, ...(!form.seconds.disabled && { seconds: form.seconds.valueAsNumber }) };
    try {
      await json("api/poses", { method: "POST", body });
    } catch (error) {
      tell(error.message);
      return $(".outcome", dialog).scrollIntoView({ block: "nearest" });
    }
    dialog.close();
    say(`${counted(poses.length, "pose")} taken`);
    run.refresh();
  };
  $(".close", dialog).onclick = () => dialog.close();
  $("#show-pose").onclick = open;
  bindKeys(() => document.body.dataset.view === "label" && !$("#show-pose").hidden, { p: open });
  run.subscribe(() => ($("#show-pose").hidden = !run.status.can_pose || run.isOver));
}
