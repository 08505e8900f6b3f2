// The overview's list of benchmarks.

const STATE_ORDER = [
  "regressed",
  "failing",
  "changed",
  "not measured",
  "partly measured",
  "healthy",
  "retired",
];
const PREVIEW_ROWS = 6;

function sparkline({ trend, failed, state }) {
  const [width, height, margin] = [132, 32, 5];
  const [least, most] = extent(trend.filter((value) => value != null));
  // At least a fifth of the value, or a steady series' noise would look like an upheaval.
  const span = Math.max(most - least, Math.abs(most) / 5) || 1;
  const x = (index) =>
    width -
    margin -
    ((trend.length - 1 - index) * (width - 2 * margin)) / Math.max(trend.length - 1, 1);
  const y = (value) => height / 2 - ((value - (least + most) / 2) / span) * (height - 2 * margin);
  const points = present(
    trend.map((value, index) => value != null && `${x(index).toFixed(1)},${y(value).toFixed(1)}`),
  );
  return el(
    `svg.sparkline.${state.replace(" ", "-")}`,
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `The last ${counted(trend.length, "point")}`,
    },
    el("polyline", { points: points.join(" ") }),
    trend.at(-1) != null && el("circle", { cx: x(trend.length - 1), cy: y(trend.at(-1)), r: 2.5 }),
    failed.map((index) =>
      el("path.cross", { d: `M${x(index) - 3} ${height / 2 - 3}l6 6m0 -6l-6 6` }),
    ),
  );
}

function energyText(energy, shared, text = formatValue(energy, "J")) {
  return energy == null ? el("span.muted", {}, "not measured") : [text, shared && sharedMark()];
}

function energyColumn(rows, isShared, kind = "") {
  const cell = (row, text) => energyText(row.energy, isShared(row), text);
  return valueColumn(
    rows,
    () => "J",
    (row) => row.energy,
    cell,
    kind,
  );
}

function sharedMark() {
  return el("span.pill.warn.after", { title: "The sensor also saw other jobs" }, "shared");
}

// A failure is stored as a time, but the page had better open at the figure of merit.
function linkedMetric({ state, metric }) {
  return state === "failing" ? null : metric;
}

// `found` are the cases that a search found, where the row's own is not among them.
function benchmarkCell(study, row) {
  const { name, state, case: own, found } = row;
  const metric = linkedMetric(row);
  const to = (chosen, text) =>
    link({ study: study.name, benchmark: name, metric, case: chosen }, text);
  const status = state !== "healthy" && el("span.after", {}, pill(state));
  const others = found?.length > 1 && ` and ${formatCount(found.length - 1)} more`;
  return [
    twoLines([to(found?.[0] ?? own, breakable(name)), status], own),
    found && el("div.small", {}, "Found in ", to(found[0], found[0]), others),
  ];
}

function lastMeasured({ last, lastDate }) {
  const day = lastDate?.slice(0, 10);
  return present([`at ${last}`, day && !last.startsWith(day) && day]).join(", ");
}

function benchmarkTable(study, all, limit) {
  const stateOrder = (row) => STATE_ORDER.indexOf(row.state);
  const rows = sortedBy(all, stateOrder).slice(0, limit);
  const has = (read) => study.benchmarks.some(read);
  const latest = (row, text) =>
    twoLines(
      row.state !== "retired" && row.failed.includes(row.trend.length - 1)
        ? pill("failed")
        : (text ?? "not measured"),
      row.last ? `${row.metric} ${lastMeasured(row)}` : row.metric,
    );
  const movement = ({ trend }) => trend.findLast(Boolean) / trend.find(Boolean) || null;
  return table(
    {
      Benchmark: ["name", (row) => benchmarkCell(study, row), (row) => row.name],
      Placement: ["wide muted nowrap", (row) => twoLines(row.placement, row.machine)],
      Trend: has((row) => row.trend.length > 1) && ["trend", sparkline, movement],
      Latest: valueColumn(
        rows,
        (row) => row.unit,
        (row) => row.trend.at(-1),
        latest,
      ),
      Efficiency:
        has((row) => row.efficiency != null) &&
        numberColumn((row) => row.efficiency, formatPercent, "wide"),
      Energy: has((row) => row.energy != null) && energyColumn(rows, (row) => row.shared, "wide"),
    },
    rows,
    { limit: 50 },
  );
}

// The row, if any of its cases matches.
function matchingRow(row, matches) {
  const isMatch = (details) => matches(`${row.name} ${details}`);
  if (isMatch(row.case)) return row;
  const found = row.cases.filter(isMatch);
  return found.length > 0 && { ...row, found };
}

function benchmarkList(study, state) {
  if (!study.benchmarks.length) return null;
  const results = el("div");
  const devices = distinct(study.benchmarks.flatMap((row) => row.devices)).sort();
  const states = STATE_ORDER.filter((name) => study.benchmarks.some((row) => row.state === name));
  const [device, status] = [
    chosenOf(devices, state.device, ""),
    chosenOf(states, state.status, ""),
  ];
  const search = searchBox("Name or parameter", (matches) => {
    const rows = study.benchmarks.filter(
      (row) => (!device || row.devices.includes(device)) && (!status || row.state === status),
    );
    results.replaceChildren(
      benchmarkTable(study, present(rows.map((row) => matchingRow(row, matches)))),
    );
  });
  const filters = filterBar(
    search,
    optionalChoice("Status", "status", states, status),
    optionalChoice("Device", "device", devices, device),
  );
  return section("Benchmarks", filters, results);
}

// For the page of all studies.
function benchmarkPreview(study) {
  const count = study.benchmarks.length;
  if (!count) return null;
  const all =
    count > PREVIEW_ROWS &&
    el("p", {}, link({ study: study.name }, `All ${counted(count, "benchmark")}`));
  return section("Benchmarks", benchmarkTable(study, study.benchmarks, PREVIEW_ROWS), all);
}
