// Marking moments of the query on stage. One clip at a time is chosen for it.

import { $, setText } from "../dom.js";
import { bindKeys } from "../keys.js";
import { Marker } from "../marker.js";
import { recall, remember } from "../settings.js";

const HOW = "Hold, or drag first";

/** `query()` gives the one that is shown, in an open view. `say(tone, text)` writes the receipt. */
export function setUpMarking(stage, query, say) {
  const [toggle, panel] = [$("#marking"), $("#marks")];
  let isOn = recall("marking") === "true";
  let chosen = 0;
  const target = () => (query() && stage.sight.isSeen ? { query: query().id, clip: query().clips[chosen] } : null);
  const marker = new Marker($("#stage"), stage.player, { isActive: () => isOn && query(), target, say });

  function draw() {
    const frames = stage.frames();
    if (chosen >= frames.length) chosen = 0;
    [toggle.hidden, panel.hidden] = [false, !isOn];
    toggle.setAttribute("aria-expanded", isOn);
    setText($(".which span", panel), frames.length > 2 ? `Clip ${chosen + 1}` : ["Left clip", "Right clip"][chosen]);
    frames.forEach((frame, i) => frame.classList.toggle("chosen", isOn && i === chosen));
    marker.draw();
  }

  function choose(place) {
    chosen = place % stage.frames().length;
    draw();
  }

  toggle.onclick = () => {
    remember("marking", (isOn = !isOn));
    say("", isOn ? HOW : "");
    draw();
  };
  $(".which", panel).onclick = () => choose(chosen + 1);
  $("#pair").onclick = ({ target }) => isOn && target.closest(".frame") && choose(stage.frames().indexOf(target.closest(".frame")));
  bindKeys(query, { m: toggle.onclick, c: () => isOn && choose(chosen + 1) });
  return { marker, draw };
}
