// A picture of the body that follows some sliders.

import { element, setText } from "../dom.js";

/** Gives a function of `{camera, pose}`. One picture is fetched at a time, and then the latest that was asked for. */
export function previewIn(image) {
  let wanted = null;
  let isLoading = false;
  const load = () => {
    isLoading = wanted !== null && wanted !== image.getAttribute("src");
    if (isLoading) image.src = wanted;
  };
  image.onload = image.onerror = load;
  return ({ camera, pose = {} }) => {
    wanted = `api/pose.jpg?${new URLSearchParams({ camera, pose: JSON.stringify(pose) })}`;
    if (!isLoading) load();
  };
}

/** A labelled one. `set(value)` moves it, and `shown(value)` gives the text beside it. */
export function slider(name, { min, max, step }, shown, onInput) {
  const input = Object.assign(element("input"), { type: "range", min, max, step });
  const text = element("span", "muted");
  const describe = () => {
    setText(text, shown(input.valueAsNumber));
    input.setAttribute("aria-valuetext", text.textContent);
  };
  text.setAttribute("aria-hidden", true);
  input.oninput = () => {
    describe();
    onInput(input.valueAsNumber);
  };
  const set = (value) => {
    input.value = value;
    describe();
  };
  return { label: element("label", "slider", element("bdi", "", name), input, text), input, set };
}

export const degrees = (value) => `${Math.round(value)}°`.replace("-", "−");

/** Two that turn the camera. */
export function cameraSliders(onInput) {
  const turn = slider("Turn the camera", { min: 0, max: 360, step: 5 }, degrees, onInput);
  const tilt = slider("Look down", { min: -10, max: 90, step: 5 }, degrees, onInput);
  return {
    labels: [turn.label, tilt.label],
    camera: () => `${turn.input.value},${-tilt.input.value}`,
    set({ azimuth, elevation }) {
      turn.set(((azimuth % 360) + 360) % 360);
      tilt.set(-elevation);
    },
  };
}
