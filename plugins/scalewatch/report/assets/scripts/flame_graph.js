// A differential flame graph: widths are one side's time or memory, and colours the change between both.

// Narrower frames would be under a pixel or two.
const NARROWEST_FRAME = 0.002;

function flameTree({ frames, stacks, unit }) {
  const node = (name, parent) => ({ name, parent, old: 0, new: 0, children: new Map() });
  const root = node(unit === "B" ? "alive at the peak" : "the timed region", null);
  for (const side of ["old", "new"])
    for (const [path, seconds] of stacks[side]) {
      let at = root;
      at[side] += seconds;
      for (const name of path.map((number) => frames[number])) {
        if (!at.children.has(name)) at.children.set(name, node(name, at));
        at = at.children.get(name);
        at[side] += seconds;
      }
    }
  return root;
}

function frameText(frame, unit) {
  const change = frame.new - frame.old;
  const [before, after, size] = [frame.old, frame.new, Math.abs(change)].map((amount) =>
    formatValue(amount, unit),
  );
  return `${frame.name}: ${before} before, ${after} after, ${change < 0 ? "−" : "+"}${size}`;
}

// Says whose stacks they are, and where their figures are not the table's.
function flameScope({ stackRanks, causes }) {
  const whose = stackRanks
    ? `These are the stacks of rank ${stackRanks}, as in the table's first cause.`
    : "These are the mean stacks of all ranks.";
  const [first] = causes.filter(({ kind }) => kind !== "unexplained");
  const hasOtherRanks = ({ kind, ranks }) =>
    kind !== "unexplained" && String(ranks) !== String(stackRanks ? first.ranks : []);
  return present([
    whose,
    "A frame includes its callees.",
    causes.some(hasOtherRanks) && "The table counts some causes on their late ranks alone.",
    causes.some(({ kind }) => kind === "communication") &&
      "A routine includes waiting here, but not in the table.",
  ]).join(" ");
}

// A frame that is new or gone gets the full colour.
function frameColour(frame) {
  const change = (frame.new - frame.old) / Math.max(frame.new, frame.old);
  const strength = Math.round(Math.min(1, Math.abs(change) * 1.5) * 55);
  return `color-mix(in srgb, var(--${change > 0 ? "worse" : "better"}) ${strength}%, var(--neutral))`;
}

function flameGraph(profile) {
  const root = flameTree(profile);
  // What is gone has no width on the new side, so a gain starts on the old one.
  let [side, zoomed] = [root.new < root.old ? "old" : "new", root];
  const graph = el("div.flames");
  const readout = el("p.muted.small.flame-readout", { "aria-live": "polite" });

  const bar = (frame) => {
    const text = frameText(frame, profile.unit);
    const tell = () => readout.replaceChildren(text);
    const zoom = () => {
      zoomed = frame;
      draw();
      tell();
    };
    const events = { onclick: zoom, onmouseenter: tell, onfocus: tell };
    const button = el("button", { type: "button", title: text, ...events }, frame.name);
    button.style.background = frameColour(frame);
    return button;
  };
  const branch = (frame, share) => {
    const children = [...frame.children.values()]
      .filter((child) => child[side] > NARROWEST_FRAME * zoomed[side])
      .toSorted((a, b) => a.name.localeCompare(b.name))
      .map((child) => branch(child, child[side] / frame[side]));
    const element = el("div.flame", {}, bar(frame), el("div.callees", {}, children));
    element.style.width = `${100 * share}%`;
    return element;
  };
  const callers = (frame) => (frame ? [...callers(frame.parent), bar(frame)] : []);
  const draw = () => {
    graph.replaceChildren(...callers(zoomed.parent), branch(zoomed, 1));
    for (const [name, button] of Object.entries(sides))
      button.setAttribute("aria-pressed", String(name === side));
  };
  const sideButton = (name, label) => {
    const choose = () => {
      [side, zoomed] = [name, root];
      draw();
    };
    return el("button.quiet", { type: "button", onclick: choose }, label);
  };
  const sides = { old: sideButton("old", "Widths before"), new: sideButton("new", "Widths after") };

  draw();
  readout.append("Orange has grown, and blue has shrunk. Click a frame to zoom.");
  const actions = el("p.actions", {}, Object.values(sides), speedscopeButton(profile));
  const scope = el("p.muted.small", {}, flameScope(profile));
  return el("div.card.profile", {}, actions, graph, readout, scope);
}

// The format is at https://www.speedscope.app/file-format-schema.json.
function speedscopeButton({ benchmark, frames, stacks, unit }) {
  const sampled = ([side, name]) => ({
    type: "sampled",
    name: `${benchmark}, ${name}`,
    unit: unit === "B" ? "bytes" : "seconds",
    startValue: 0,
    endValue: stacks[side].reduce((sum, [, seconds]) => sum + seconds, 0),
    samples: stacks[side].map(([path]) => path),
    weights: stacks[side].map(([, seconds]) => seconds),
  });
  const save = () => {
    const content = {
      $schema: "https://www.speedscope.app/file-format-schema.json",
      name: benchmark,
      exporter: "scalewatch",
      shared: { frames: frames.map((name) => ({ name })) },
      profiles: Object.entries({ old: "before", new: "after" }).map(sampled),
    };
    saveFile(`${benchmark}.speedscope.json`, "application/json", JSON.stringify(content));
  };
  return el("button.quiet", { type: "button", onclick: save }, "Download for speedscope");
}
