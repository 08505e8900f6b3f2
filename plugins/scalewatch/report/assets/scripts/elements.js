// Building blocks of pages. Strings become text nodes, so names and subjects stay text.

/** @returns {any} */
function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = ["svg", "polyline", "circle", "path"].includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

// For HTML from the site's own templates, which have escaped what they were given.
function rendered(html) {
  const holder = document.createElement("template");
  holder.innerHTML = html;
  return holder.content;
}

function pageHeading(title, ...facts) {
  const listed = present(facts).map((fact) => el("li", {}, fact));
  return el("header.page-heading", {}, el("h1", {}, title), el("ul.facts", {}, listed));
}

function section(title, ...children) {
  if (!present(children).length) return null;
  return el("section.block", {}, el("h2", {}, title), children);
}

// A tall card comes last and has a row of its own, or its neighbour would be mostly empty.
function columns(...children) {
  const tall = present(children).filter((child) => child.classList.contains("tall"));
  const others = present(children).filter((child) => !tall.includes(child));
  return present([others.length > 0 && el("div.columns", {}, others), tall]);
}

// A long name, which may be broken after its dots and underscores.
function breakable(name) {
  return name.split(/(?<=[._/])/).map((part, index) => [index > 0 && el("wbr"), part]);
}

function emptyNote(title, ...children) {
  return el("div.card.empty", {}, el("strong", {}, title), el("p", {}, children));
}

const TONES = {
  bad: ["regressed", "failed", "timeout", "out_of_memory", "refused", "failing", "build failed"],
  warn: ["changed", "worse", "cancelled", "node_failure", "preempted", "lost"],
  good: ["improved", "better", "completed", "ok", "healthy"],
};

function pill(state, label = state.replaceAll("_", " ")) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? "plain";
  return el(`span.pill.${tone}`, {}, label);
}

function tile(label, value, note) {
  return el(
    "div.tile",
    {},
    el("dt", {}, label),
    el("dd", {}, value),
    note && el("dd.note", {}, note),
  );
}

function logText(text) {
  return text.trim()
    ? el("pre.log", { tabindex: 0 }, text)
    : el("p.muted", {}, "It printed nothing.");
}

// Its content is made when it is first opened: a run can have hundreds of logs.
function disclosure(summary, content, open = false) {
  const details = el("details", { open }, el("summary", {}, summary));
  const fill = () =>
    details.children.length === 1 && details.append(el("div.inside", {}, content()));
  details.addEventListener("toggle", fill);
  if (open) fill();
  return details;
}
