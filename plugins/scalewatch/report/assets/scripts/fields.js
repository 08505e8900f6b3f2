// Drop-downs and search boxes, whose values live in the address.

// `options` are [value, label] pairs.
function choice(label, name, options, chosen, alsoChange = {}) {
  if (options.length < 2) return null;
  const select = el(
    "select",
    { name, onchange: () => changeState({ ...alsoChange, [name]: select.value }) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
  return el("label.field", {}, el("span", {}, label), select);
}

// A filter that can be left off.
function optionalChoice(label, name, values, chosen) {
  const options = values.map((value) => [value, value.replaceAll("_", " ")]);
  return values.length < 2 ? null : choice(label, name, [["", "All"], ...options], chosen);
}

// Any few of the values. None ticked stands for all.
function multipleChoice(label, name, values, chosen) {
  if (values.length < 2) return null;
  const ticked = () => values.filter((_, index) => boxes[index].checked);
  const onchange = () => changeState({ [name]: ticked() });
  const boxes = values.map((value) =>
    el("input", { type: "checkbox", name, value, checked: chosen.includes(value), onchange }),
  );
  const reset = { type: "button", name: `all-${name}`, onclick: () => changeState({ [name]: [] }) };
  const count = chosen.length ? `${chosen.length} of ${values.length}` : `All ${values.length}`;
  const list = el(
    "div.card",
    { role: "group", "aria-label": label },
    boxes.map((box, index) => el("label", {}, box, values[index])),
    el("button.quiet", reset, "Show all"),
  );
  const onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    picker.open = false;
    summary.focus();
  };
  const summary = el("summary", { "aria-label": `${label}: ${count}` }, count);
  const picker = el("details.picker", { name: "picker", onkeydown }, summary, list);
  return el("div.field", {}, el("span", {}, label), picker);
}

function closePickersOutside({ target }) {
  for (const picker of document.querySelectorAll(".picker[open]"))
    if (!picker.contains(target)) picker.removeAttribute("open");
}

// A test for texts: whether one holds every word, in either case.
function matcherOf(query = "") {
  const words = query.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

// Calls `show` with a test for texts, at once and after each key.
function searchBox(placeholder, show) {
  const oninput = () => {
    rememberState({ q: input.value });
    show(matcherOf(input.value));
  };
  const input = el("input", {
    type: "search",
    name: "q",
    placeholder,
    value: currentState().q,
    oninput,
  });
  show(matcherOf(input.value));
  return el("label.field.search", {}, el("span", {}, "Search"), input);
}

function filterBar(...fields) {
  return present(fields).length ? el("div.filters", {}, fields) : null;
}

// Runs `replace`, then gives the field in use its focus back, with what was typed into it.
function keepingField(replace) {
  const old = /** @type {HTMLInputElement} */ (document.activeElement);
  const { name, type, value, selectionStart, selectionEnd } = old;
  // Leaving a field may submit it, but a reader who is still typing has not left.
  old.dataset.leaving = "";
  replace();
  delete old.dataset.leaving;
  const field = /** @type {HTMLInputElement[]} */ ([...document.getElementsByName(name)]).find(
    (each) => type !== "checkbox" || each.value === value,
  );
  if (!name || !field) return;
  field.closest("details")?.setAttribute("open", "");
  field.focus({ preventScroll: true });
  if (selectionStart == null) return;
  if (field.value !== value) {
    field.value = value;
    field.dispatchEvent(new Event("input"));
  }
  field.setSelectionRange(selectionStart, selectionEnd);
}
