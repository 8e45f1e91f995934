// Building and finding elements. Strings only ever become text, never markup.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const fromTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);

/** The first cell of each row names it. A cell is a text or an element. */
export function table(head, rows) {
  const heading = (scope, cell) => Object.assign(element("th", "", cell), { scope });
  const top = element("tr", "", ...head.map((cell) => heading("col", cell)));
  const lines = rows.map(([name, ...cells]) => element("tr", "", heading("row", name), ...cells.map((cell) => element("td", "", cell))));
  return element("table", "", element("thead", "", top), element("tbody", "", ...lines));
}

/** For a button whose text begins with "Pause". `onChange` gets whether it is paused. */
export function setUpPause(button, onChange) {
  let paused = false;
  button.onclick = () => {
    paused = !paused;
    setText(button, button.textContent.replace(/^\w+/, paused ? "Play" : "Pause"));
    onChange(paused);
  };
}

/** Leaves unchanged text alone, so that a poll neither clears a selection nor makes a screen reader repeat itself. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Shows the text, or hides the element if there is none. */
export function showText(target, text) {
  setText(target, text ?? "");
  target.hidden = !text;
}

/** Calls back with true while some of the element is on screen in a visible tab. Returns a function that ends this. */
export function whileVisible(target, callback) {
  let inView = false;
  const report = () => callback(inView && !document.hidden);
  const observer = new IntersectionObserver((entries) => {
    inView = entries.at(-1).isIntersecting;
    report();
  });
  observer.observe(target);
  document.addEventListener("visibilitychange", report);
  return () => {
    observer.disconnect();
    document.removeEventListener("visibilitychange", report);
  };
}
