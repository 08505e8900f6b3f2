// The overview's list of benchmarks.

const STATE_ORDER = ["regressed", "failing", "changed", "not measured", "healthy"];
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
    `svg.sparkline.${state}`,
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

function energyText(energy, shared) {
  if (energy == null) return el("span.muted", {}, "not measured");
  return [formatValue(energy, "J"), shared && sharedMark()];
}

function sharedMark() {
  return el("span.pill.warn.after", { title: "The sensor also saw other jobs" }, "shared");
}

function benchmarkTable(study, rows, limit) {
  const name = (row) =>
    link({ study: study.name, benchmark: row.name, metric: row.metric, case: row.case }, row.name);
  const latest = (row) =>
    row.failed.includes(row.trend.length - 1)
      ? pill("failed")
      : formatValue(row.trend.at(-1), row.unit);
  const status = (row) => row.state !== "healthy" && el("span.after", {}, pill(row.state));
  const ordered = rows.toSorted(
    (a, b) => STATE_ORDER.indexOf(a.state) - STATE_ORDER.indexOf(b.state),
  );
  return table(
    {
      Benchmark: ["name", (row) => twoLines([name(row), status(row)], row.case)],
      Placement: ["wide muted nowrap", (row) => row.placement],
      Trend: ["trend", sparkline],
      Latest: [
        "number",
        (row) => twoLines(latest(row), row.last ? `${row.metric} at ${row.last}` : row.metric),
      ],
      Efficiency: [
        "number wide",
        (row) => (row.efficiency == null ? "–" : formatPercent(row.efficiency)),
      ],
      Energy: ["number wide", (row) => energyText(row.energy, row.shared)],
    },
    ordered.slice(0, limit),
    { limit: 50 },
  );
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
      (row) =>
        matches(`${row.name} ${row.case}`) &&
        (!device || row.devices.includes(device)) &&
        (!status || row.state === status),
    );
    results.replaceChildren(benchmarkTable(study, rows));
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
