// The instructions above the clips. Long ones are cut to leave the clips room, and a button shows the rest.

import { $, setText } from "../dom.js";

const LONG = 120;

/** Returns the function that shows a text. */
export function setUpInstructions() {
  const [heading, toggle] = [$("#instructions"), $("#all-instructions")];
  let isWhole = false;

  function draw() {
    heading.classList.toggle("whole", isWhole);
    toggle.hidden = !isWhole && heading.scrollHeight <= heading.clientHeight + 2;
    toggle.setAttribute("aria-expanded", isWhole);
    setText(toggle, isWhole ? "Show less" : "Show all the instructions");
  }

  toggle.onclick = () => {
    isWhole = !isWhole;
    draw();
  };
  window.addEventListener("resize", draw);
  return (text) => {
    setText(heading, text);
    heading.classList.toggle("long", text.length > LONG);
    draw();
  };
}
