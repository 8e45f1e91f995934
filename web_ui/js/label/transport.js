// Pause, scrubber and speed for a player.

import { timing } from "../clips.js";
import { $, setText } from "../dom.js";

const SPEEDS = [1, 0.5, 0.25, 2];

export function setUpTransport(player, root) {
  const [toggle, scrubber, speed] = [$(".play", root), $(".scrub input", root), $(".speed", root)];
  let frameRequest;

  // The scrubber counts frames, so that an arrow key moves by one.
  const draw = () => {
    scrubber.max = Math.max(1, Math.round(player.duration * timing.fps) - 1);
    scrubber.value = Math.floor(player.time * timing.fps);
    cancelAnimationFrame(frameRequest);
    if (player.playing) frameRequest = requestAnimationFrame(draw);
  };

  player.onChange = () => {
    setText(toggle, player.paused ? "Play" : "Pause");
    setText(speed, `${player.speed}×`);
    speed.setAttribute("aria-label", `Speed ${player.speed}×`);
    draw();
  };
  player.onChange();

  toggle.onclick = () => (player.paused = !player.paused);
  speed.onclick = () => (player.speed = SPEEDS[(SPEEDS.indexOf(player.speed) + 1) % SPEEDS.length]);
  scrubber.onpointerdown = () => (player.paused = true);
  scrubber.oninput = () => {
    const frame = scrubber.valueAsNumber;
    player.paused = true;
    player.seek((frame + 0.5) / timing.fps);
  };
}
