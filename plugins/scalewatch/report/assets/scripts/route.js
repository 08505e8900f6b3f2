// All state lives in the address, after the #: study=kernels&benchmark=kmeans&metric=energy.

// These may be repeated, and are read as lists.
const LIST_KEYS = ["testbed", "variant", "placements", "hide"];
const SCROLL_PAUSE_MS = 200;
let redrawing = null;
let pressing = null;

/** @returns {State} */
function currentState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const lists = LIST_KEYS.map((name) => [name, given.getAll(name)]);
  return Object.fromEntries([...given, ...lists]);
}

// An empty value is left out, except for the case that has no parameters.
function address(state) {
  const given = Object.entries(state)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([name, value]) => value || (name === "case" && value === ""));
  return `#${new URLSearchParams(given)}`;
}

function link(state, ...children) {
  return el("a", { href: address(state) }, children);
}

// For what has been drawn already. Back skips such steps.
function rememberState(changes) {
  history.replaceState(history.state, "", address({ ...currentState(), ...changes }));
  showAddressOutside();
}

// Draws the page again without losing the reader's place in it.
async function changeState(changes) {
  rememberScroll();
  history.pushState({ scrollY }, "", address({ ...currentState(), ...changes }));
  redrawing = showPage({ keepPlace: true });
  await redrawing;
}

// Leaving a field redraws the page. The Tab or the click that left it has to arrive first.
async function afterGesture() {
  await pressing;
  await new Promise((resolve) => setTimeout(resolve));
}

function notePress({ target }) {
  if (!target.closest("a, button")) return;
  pressing = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel", "blur"])
      addEventListener(end, resolve, { once: true });
  });
}

// A button of a page that is being redrawn would act on what the reader has just changed.
async function clickOnceRedrawn(event) {
  const button = event.target.closest("#view button");
  if (!button || !redrawing || !document.body.hasAttribute("data-arriving")) return;
  event.stopPropagation();
  const alike = () =>
    /** @type {HTMLElement[]} */ ([...document.querySelectorAll("#view button")]).filter(
      (each) => each.textContent === button.textContent && each.title === button.title,
    );
  const place = alike().indexOf(button);
  await redrawing;
  alike()[place]?.click();
}

// For what Back restores, but a copied address does not carry.
function rememberInHistory(changes) {
  history.replaceState({ ...history.state, ...changes }, "");
}

function rememberScroll() {
  // While a page loads, the one on the screen still belongs to the address before.
  if (!document.body.hasAttribute("data-arriving")) rememberInHistory({ scrollY });
}

function isInAirflow() {
  return /\/scalewatch\/report\/(index\.html)?$/.test(location.pathname) && location.host !== "";
}

// The window whose address the reader sees, where that is Airflow's around this frame.
function outerWindow() {
  return isInAirflow() && window.frameElement ? window.parent : null;
}

// Airflow makes its frame anew on a reload, so the page is kept in Airflow's own address.
function showAddressOutside() {
  const outer = outerWindow();
  outer?.history.replaceState(
    outer.history.state,
    "",
    new URL(`#${location.hash.slice(1)}`, outer.location.href),
  );
}

function setUpAddress() {
  const outside = outerWindow()?.location.hash;
  if (outside && !location.hash) history.replaceState(null, "", outside);
  history.scrollRestoration = "manual";
  let pause;
  addEventListener("scroll", () => {
    clearTimeout(pause);
    pause = setTimeout(rememberScroll, SCROLL_PAUSE_MS);
  });
  addEventListener("click", rememberScroll, { capture: true });
  addEventListener("pointerdown", notePress, { capture: true });
  addEventListener("click", clickOnceRedrawn, { capture: true });
  addEventListener("hashchange", () => {
    redrawing = null;
    showPage();
  });
}
