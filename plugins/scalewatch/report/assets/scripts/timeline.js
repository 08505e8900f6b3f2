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

function commitMention(study, { commit, subject, date }) {
  const day = date && el("span.muted.nowrap", {}, ` · ${date.slice(0, 10)}`);
  return [commitLink(study, commit), " ", subject, day];
}

function slotLink(study, { commit, label }) {
  return commit ? el("a.commit", { href: address({ study: study.name, commit }) }, label) : label;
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

/**
 * @param {Benchmark} benchmark
 * @param {Line} line
 * @returns {Point}
 */
function pointOf(benchmark, line, index) {
  const [status, error] = line.problems[index] ?? ["ok"];
  return {
    line,
    index,
    slot: line.slots[index],
    value: line.values[index],
    low: line.ranges?.lows[index - line.ranges.start],
    high: line.ranges?.highs[index - line.ranges.start],
    relative: line.relative?.[index],
    speedup: line.speedup?.[index],
    efficiency: line.efficiency?.[index],
    status,
    error: benchmark.errors[error] ?? "",
    way: benchmark.ways?.[error] ?? error,
  };
}

/** @returns {Point[]} */
function pointsAt(benchmark, lines, slot) {
  return present(lines.map((line) => pointAt(benchmark, line, slot)));
}

function isFailure(point) {
  return point.status === "failed" || point.status === "timeout";
}

function lastLine(text) {
  return text.trim().split("\n").at(-1);
}

function waysOfFailing(points) {
  return groupsOf(points, ({ way }) => way);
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

/**
 * Leads to a series' history, and to its point at a slot if one is given.
 * @param {Partial<Series>} line
 * @param {Partial<Slot>} [slot]
 */
function seriesLink(study, line, slot) {
  const { benchmark, metric, id } = line;
  const point = slot && { line: id, point: slotKey(slot) };
  return twoLines(
    link({ study: study.name, benchmark, metric, case: line.case, ...point }, breakable(benchmark)),
    line.case,
  );
}

function seriesOrder({ line }) {
  return [line.benchmark, line.case];
}

/**
 * What a search looks through.
 * @param {Series} line
 */
function seriesWords(line) {
  return `${line.benchmark} ${line.case} ${line.metric} ${line.placement} ${line.machine}`;
}

function betterWay(better) {
  return `${better === "lower" ? "Lower" : "Higher"} is better.`;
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
    "variant",
    "cluster",
    "testbed",
    "metric",
    "unit",
  ];
  return Object.fromEntries(keys.map((key) => [key, line[key]]));
}

// A horizontal axis of slots, labelled at its ends and at a few between.
function slotAxis(timeline, first, last) {
  const stride = Math.ceil((last - first + 1) / (isNarrow() ? 3 : 9));
  const gaps = Math.floor((last - first) / stride);
  const tickvals = Array.from({ length: gaps + 1 }, (_, tick) =>
    Math.round(last - ((gaps - tick) * (last - first)) / (gaps || 1)),
  );
  const label = ({ commit, label, date }) =>
    present([commit ? plain(shortened(label, 14)) : date?.slice(11, 16), date?.slice(0, 10)]).join(
      "<br>",
    );
  const margin = Math.max(0.5, (last - first) * 0.015);
  return {
    tickvals,
    ticktext: tickvals.map((slot) => label(timeline.slots[slot])),
    range: [first - margin, last + margin],
    showgrid: false,
    ticklabeloverflow: "allow",
    tickangle: 0,
    ticks: "outside",
    tickcolor: colour("border"),
  };
}
