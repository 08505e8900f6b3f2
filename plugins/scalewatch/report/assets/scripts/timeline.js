// A study's slots (commits, or runs where there are none) and the points of lines on them.

function slotKey(slot) {
  return slot.commit ?? slot.run;
}

function slotTitle(slot) {
  return `${slot.label} ${slot.subject}`.trim();
}

function slotNoun(timeline) {
  return timeline.slots.some((slot) => slot.commit) ? "commit" : "run";
}

function hasRun(timeline, id) {
  return timeline.runs.some((run) => run.id === id);
}

function commitLink(study, commit) {
  return el("a.commit", { href: address({ study: study.name, commit }) }, shortCommit(commit));
}

function forgeLink(study, commit) {
  if (!study.commitUrl || !commit) return null;
  const href = study.commitUrl.replaceAll("{commit}", encodeURIComponent(commit));
  // Airflow's frame may open neither a window nor another site, so the address is shown to copy.
  if (window.top !== window) return el("code.address", {}, href);
  return el("a.button", { href, rel: "noreferrer" }, `Open on ${new URL(href).hostname}`);
}

// Null where the line has no point at this slot.
function pointAt(benchmark, line, slot) {
  const index = line.slots.indexOf(slot);
  return index < 0 ? null : pointOf(benchmark, line, index);
}

function pointOf(benchmark, line, index) {
  const [status, error] = line.problems[index] ?? ["ok"];
  return {
    line,
    index,
    slot: line.slots[index],
    value: line.values[index],
    speedup: line.speedup?.[index],
    efficiency: line.efficiency?.[index],
    status,
    error: benchmark.errors[error] ?? "",
  };
}

function pointsAt(benchmark, lines, slot) {
  return present(lines.map((line) => pointAt(benchmark, line, slot)));
}

function isFailure(point) {
  return point.status === "failed" || point.status === "timeout";
}

function lastLine(text) {
  return text.trim().split("\n").at(-1);
}

const PLACEMENT_ORDER = ["nodes", "ranks", "threads", "devices_per_node", "copies"];

function byPlacement(a, b) {
  const differs = PLACEMENT_ORDER.find((key) => a[key] !== b[key]);
  return (
    a.device.localeCompare(b.device, "en", { numeric: true }) ||
    (differs ? a[differs] - b[differs] : 0)
  );
}

// Lines of different metrics with the same key come from the same launches.
function launchKey(line) {
  return JSON.stringify([line.case, line.placement, line.version, line.cluster, line.testbed]);
}

// Names lines by what tells them apart, as a function of the line.
function namer(lines, placementOf = (line) => line.placement) {
  const parts = (line) => placementOf(line).split(", ");
  const names = distinct(lines.map(placementOf));
  const common = (part) =>
    names.length > 1 && names.every((name) => name.split(", ").includes(part));
  const twins = groupsOf(lines, placementOf);
  const varying = ["testbed", "version", "components"].filter((key) =>
    twins.some((group) => distinct(group.map((line) => line[key])).length > 1),
  );
  return (line) => {
    const extras = varying.map((key) =>
      key === "version" ? `version ${line.version}` : line[key],
    );
    return (
      present([parts(line).filter((part) => !common(part)), extras]).join(", ") || placementOf(line)
    );
  };
}

// The columns of a CSV row that say which series it is of.
function seriesColumns(line) {
  const keys = [
    "benchmark",
    "version",
    "params",
    "scaling",
    ...PLACEMENT_ORDER,
    "device",
    "testbed",
    "metric",
    "unit",
  ];
  return Object.fromEntries(keys.map((key) => [key, line[key]]));
}

// A horizontal axis of slots, labelled at a few of them.
function slotAxis(timeline, first, last) {
  const stride = Math.ceil((last - first + 1) / (isNarrow() ? 3 : 11));
  const tickvals = [];
  for (let slot = last; slot >= first; slot -= stride) tickvals.unshift(slot);
  const label = ({ commit, label }) =>
    commit ? plain(shortened(label, 14)) : label.replace(" ", "<br>");
  const margin = Math.max(0.5, (last - first) * 0.015);
  return {
    tickvals,
    ticktext: tickvals.map((slot) => label(timeline.slots[slot])),
    range: [first - margin, last + margin],
    showgrid: false,
    ticklabeloverflow: "allow",
    ticks: "outside",
    tickcolor: colour("border"),
  };
}
