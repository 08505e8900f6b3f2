// One benchmark: its history, and its results at one commit.

/**
 * `text` is the value as its column writes it.
 * @param {Point} point
 */
function valueCell(point, text = undefined) {
  if (!point) return "–";
  if (isFailure(point)) return pill(point.status);
  if (point.value == null) return el("span.muted", { title: point.error }, "not measured");
  return [text ?? formatValue(point.value, point.line.unit), point.line.shared && sharedMark()];
}

/**
 * A column of the points that `pointIn` finds in the rows.
 * @param {(row: any) => Point} pointIn
 */
function pointColumn(rows, pointIn) {
  const cell = (row, text) => valueCell(pointIn(row), text);
  return valueColumn(
    rows,
    (row) => pointIn(row)?.line.unit,
    (row) => pointIn(row)?.value,
    cell,
  );
}

/** @param {View} view */
function valuesTable(view) {
  const { primary } = view.benchmark;
  const rows = groupsOf(pointsAt(view.benchmark, view.lines, view.slot), (point) =>
    launchKey(point.line),
  );
  const name = namer(rows.map(([point]) => point.line));
  const of = (row, metric) =>
    leastBy(
      row.filter((point) => point.line.metric === metric),
      (point) => point.value == null,
    );
  const reason = (row) => of(row, "time")?.error && lastLine(of(row, "time").error);
  const metrics = distinct([primary, ...LEADING_METRICS, ...view.options.metrics]).filter(
    (metric) => rows.some((row) => of(row, metric)),
  );
  const layout = { Placement: ["name", (row) => twoLines(name(row[0].line), reason(row))] };
  const isScaled = view.options.placements.length > 1;
  for (const metric of metrics) {
    layout[metric] = pointColumn(rows, (row) => of(row, metric));
    if (metric !== primary || !isScaled) continue;
    layout["speed-up"] = numberColumn((row) => of(row, metric)?.speedup, formatFactor);
    layout["parallel efficiency"] = numberColumn(
      (row) => of(row, metric)?.efficiency,
      formatPercent,
    );
  }
  return table(layout, rows, { empty: "Nothing was measured here.", limit: 12 });
}

async function benchmarkPage(study, state) {
  const entry = study.benchmarks.find((row) => row.name === state.benchmark);
  if (!entry)
    throw new Problem(`The history of ${study.name} has no benchmark named "${state.benchmark}".`);
  const [benchmark, timeline] = await Promise.all([load(entry.file), load(study.timeline)]);
  const view = benchmarkView(study, timeline, benchmark, {
    case: entry.case,
    metric: linkedMetric(entry),
    ...state,
  });
  const { testbed: machines, placements, slots } = view.options;
  const hasHistory = slots.length > 1;
  const picker = pointPicker(view);
  const values = el(
    "section.block",
    {},
    el(
      "div.block-heading",
      {},
      el("h2", {}, `Results at ${timeline.slots[view.slot].label}`),
      slotChoice(view),
    ),
    valuesTable(view),
  );
  const notices = rendered(benchmark.notices);
  const sideBySide = [variantsSection(view), scalingSection(view)];
  return [
    pageHeading(
      [breakable(entry.name), entry.state !== "healthy" && el("span.after", {}, pill(entry.state))],
      entry.state === "retired" && entry.last && `last measured ${lastMeasured(entry)}`,
      view.case,
      placements.length === 1 ? placements[0] : counted(placements.length, "placement"),
      machines.length > 1 ? counted(machines.length, "machine") : view.sample.testbed,
    ),
    benchmarkFilters(view, hasHistory && historyChoices(view)),
    hasHistory
      ? [
          historyChart(view, picker.forHistory),
          heatMap(view, picker.forOthers),
          notices,
          values,
          sideBySide,
        ]
      : [sideBySide, notices, values],
    parametersSection(view),
    devicesSection(view),
    energySection(view),
    section("Imbalance between ranks", imbalanceChart(view)),
  ];
}
