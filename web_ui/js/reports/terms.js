// The reward's terms, and editing them.

import { json } from "../api.js";
import { $, fromTemplate, setText, showText } from "../dom.js";
import { capitalised, percent, withMinus } from "../format.js";
import { bindKeys } from "../keys.js";
import { canResume, trainOnChanges } from "../live/controls.js";
import { run } from "../run.js";

const PATH = "api/terms";
const SECONDS = 60; // a stored run's environment has to be opened first
const LISTED_SIGNALS = 200;
const PENDING = {
  now: "Your edits are saved. They count from the reward’s next fit.",
  on_resume: "Your edits are saved. They count once the run is resumed.",
};

const rounded = (value) => Number(value.toPrecision(3));
const figure = (value) => withMinus(rounded(value));

/** Null for no text. A comma and a typeset minus sign are understood. */
function weightIn(input) {
  const text = input.value.trim().replace("−", "-").replace(",", ".");
  if (!Number.isFinite(Number(text))) throw new Error(`A weight is a number, such as -0.5, and not “${input.value}”.`);
  return text ? Number(text) : null;
}

function standing({ weight, low, high, source, note, fixed, guess, pending }) {
  const parts = [
    fixed ? `Fixed at ${figure(fixed)}.` : (weight || !pending) && `Weight ${figure(weight)}.`,
    !fixed && low < high && `Likely ${figure(low)} to ${figure(high)}.`,
    guess !== null && `You guessed ${figure(guess)}.`,
    fixed === 0 ? "You removed it." : source !== "removed" && note,
    pending && "Not yet in the reward.",
  ];
  return parts.filter(Boolean).join(" ");
}

export function termsView() {
  const [root, form, problem] = [$("#terms"), $("#new-term"), $("#new-term .problem")];
  const rows = new Map(); // by formula, so that a poll leaves the focus and what is being typed alone
  let open = false;
  let loading = false;
  let hasFailed = false;
  let edits = 0;

  /** `make` gives the request's options. Resolves to whether the edit was stored. */
  async function edit(shownIn, make) {
    try {
      const { path = PATH, ...options } = make();
      const reply = await json(path, { ...options, timeout: SECONDS });
      edits += 1;
      showText(shownIn, null);
      draw(reply);
      return true;
    } catch (error) {
      showText(shownIn, error.message);
      return false;
    }
  }

  function newRow(formula) {
    const row = fromTemplate("#term");
    const [fixing, input] = [$("form", row), $("input", row)];
    const fix = (weight) => edit($(".problem", row), () => ({ method: "PATCH", body: { formula, fixed: weight() } }));
    const setFixing = (isFixing) => {
      [fixing.hidden, $(".actions", row).hidden] = [!isFixing, isFixing];
      showText($(".problem", row), null);
      (isFixing ? input : $(".fix", row)).focus();
    };
    const andFocus = (act, selector) => async () => (await act()) && $(selector, row.isConnected ? row : root).focus();
    setText($("code", row), formula);
    Object.assign($(".actions", row), { role: "group", ariaLabel: formula });
    $(".fix", row).onclick = () => {
      input.value = rounded(row.term.fixed || row.term.weight);
      setFixing(true);
      input.select();
    };
    fixing.onsubmit = async (event) => {
      event.preventDefault();
      if (await fix(() => weightIn(input))) setFixing(false);
    };
    fixing.onreset = () => setFixing(false);
    fixing.addEventListener("keydown", ({ key }) => key === "Escape" && setFixing(false));
    $(".remove", row).onclick = andFocus(() => fix(() => 0), ".undo");
    $(".undo", row).onclick = andFocus(() => fix(() => null), ".fix, h2");
    const deletion = () => ({ method: "DELETE", path: `${PATH}?${new URLSearchParams({ formula })}` });
    $(".delete", row).onclick = andFocus(() => edit($(".problem", row), deletion), "h2");
    return row;
  }

  function rowOf(term, isPaid) {
    if (!rows.has(term.formula)) rows.set(term.formula, newRow(term.formula));
    const row = Object.assign(rows.get(term.formula), { term });
    const isRemoved = term.fixed === 0;
    setText($(".words", row), term.name ? `${term.name}: ${term.words}` : capitalised(term.words));
    setText($(".share", row), isPaid && term.importance ? percent(term.importance) : "");
    setText($(".standing", row), standing(term));
    setText($(".undo", row), isRemoved ? "Restore" : "Let the labels decide");
    $(".undo", row).hidden = term.fixed === null;
    $(".remove", row).hidden = isRemoved || !isPaid;
    $(".delete", row).hidden = !term.is_own || (isPaid && !isRemoved);
    row.classList.toggle("removed", isRemoved);
    return row;
  }

  function draw({ terms, unpaid_terms, hidden_layer, pending, signals, functions, edits_count }) {
    const focused = document.activeElement;
    for (const [list, own] of [[$("#paid-terms"), terms], [$("#unpaid-terms"), unpaid_terms]]) {
      const wanted = own.map((term) => rowOf(term, own === terms));
      if (wanted.length !== list.children.length || wanted.some((row, i) => row !== list.children[i])) list.replaceChildren(...wanted);
    }
    for (const [formula, row] of rows) if (!row.isConnected) rows.delete(formula);
    $("#no-terms").hidden = Boolean(terms.length || hidden_layer);
    $("#unpaid").hidden = !unpaid_terms.length;
    if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // moving a row drops the focus
    showText($("#hidden-layer"), hidden_layer);
    $("#edits").hidden = !pending;
    setText($("#edits span"), PENDING[edits_count]);
    const more = signals.length > LISTED_SIGNALS ? " and more, which rlhp check lists" : "";
    setText($("#signals"), `${signals.slice(0, LISTED_SIGNALS).join(", ")}${more}`);
    setText($("#functions"), functions.join(", "));
  }

  async function load() {
    root.hidden = !run.status.has_terms;
    root.classList.toggle("locked", run.isLocked);
    $("#edits button").hidden = !canResume();
    if (!open || root.hidden || loading || hasFailed || run.error) return;
    loading = true;
    try {
      const before = edits;
      const reply = await json(PATH, { timeout: SECONDS });
      if (before === edits) draw(reply); // or it is older than what an edit has drawn
      showText($("#terms-state"), null);
    } catch (error) {
      hasFailed = !error.unreachable;
      showText($("#terms-state"), error.message);
    }
    loading = false;
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const { formula, weight, title } = form.elements;
    const body = () => ({ formula: formula.value, weight: weightIn(weight), name: title.value });
    if (await edit(problem, () => ({ method: "POST", body: body() }))) form.reset();
  };
  $("#edits button").onclick = trainOnChanges;
  bindKeys(() => open && !root.hidden && !run.isLocked, { t: () => form.elements.formula.focus() });
  run.subscribe(load);
  return {
    setOpen(isOpen) {
      [open, hasFailed] = [isOpen, false];
      load();
    },
  };
}
