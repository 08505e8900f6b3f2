// All state lives in the address, after the #: study=kernels&benchmark=kmeans&metric=energy.

function currentState() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

// An empty value is left out, except for the case that has no parameters.
function address(state) {
  const given = Object.entries(state).filter(
    ([name, value]) => value || (name === "case" && value === ""),
  );
  return `#${new URLSearchParams(given)}`;
}

function link(state, ...children) {
  return el("a", { href: address(state) }, children);
}

function rememberState(changes) {
  history.replaceState(null, "", address({ ...currentState(), ...changes }));
}

// Draws the page again without losing the reader's place in it.
async function changeState(changes) {
  const focused = document.activeElement?.name;
  history.pushState(null, "", address({ ...currentState(), ...changes }));
  await showPage({ keepPlace: true });
  if (focused) document.getElementsByName(focused)[0]?.focus({ preventScroll: true });
}
