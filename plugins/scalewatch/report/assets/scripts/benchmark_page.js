// One benchmark: its filters, and the sections that they steer.

const LEADING_METRICS = ["time", "energy"];

function metricsOf(lines) {
  const measured = distinct(
    lines.filter((line) => line.median != null).map((line) => line.metric),
  ).sort();
  if (!measured.length) return [lines[0].metric];
  return distinct([...LEADING_METRICS.filter((metric) => measured.includes(metric)), ...measured]);
}

// What the address selects, and everything that the sections need to draw it.
function benchmarkView(study, timeline, benchmark, state) {
  const all = benchmark.lines.toSorted(byPlacement);
  const cases = distinct(all.map((line) => line.case)).sort((a, b) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  const chosenCase = chosenOf(cases, state.case);
  const ofCase = all.filter((line) => line.case === chosenCase);
  const devices = distinct(ofCase.map((line) => line.device));
  const testbeds = distinct(present(ofCase.map((line) => line.testbed)));
  const [device, testbed] = [
    chosenOf(devices, state.device, ""),
    chosenOf(testbeds, state.testbed, ""),
  ];
  const passes = (line) =>
    (!device || line.device === device) && (!testbed || line.testbed === testbed);
  const lines = ofCase.filter(passes);
  const metrics = metricsOf(ofCase);
  const slots = distinct(ofCase.flatMap((line) => line.slots)).sort((a, b) => b - a);
  const hasValue = (slot) => pointsAt(benchmark, lines, slot).some((point) => point.value != null);
  const slot =
    slots.find((index) => slotKey(timeline.slots[index]) === state.at) ??
    slots.find(hasValue) ??
    slots[0];
  return {
    study,
    timeline,
    benchmark,
    state,
    options: { cases, devices, testbeds, metrics, slots },
    case: chosenCase,
    device,
    testbed,
    metric: chosenOf(metrics, state.metric),
    primary: all.find((line) => line.workers)?.metric ?? "time",
    slot,
    lines,
    ofCase,
    ofAllCases: all.filter(passes),
    points: (metric, among = lines) =>
      pointsAt(
        benchmark,
        among.filter((line) => line.metric === metric),
        slot,
      ),
  };
}

function slotChoice(view) {
  const { timeline, options, slot } = view;
  const option = (index) => [
    slotKey(timeline.slots[index]),
    shortened(slotTitle(timeline.slots[index]), 60),
  ];
  return choice(
    `At ${slotNoun(timeline)}`,
    "at",
    options.slots.map(option),
    slotKey(timeline.slots[slot]),
  );
}

function valueCell(point) {
  if (!point) return "–";
  if (isFailure(point)) return pill(point.status);
  if (point.value == null) return el("span.muted", { title: point.error }, "not measured");
  return [formatValue(point.value, point.line.unit), point.line.shared && sharedMark()];
}

function valuesTable(view) {
  const points = pointsAt(view.benchmark, view.lines, view.slot);
  const rows = groupsOf(points, (point) => launchKey(point.line));
  const name = namer(rows.map(([point]) => point.line));
  const of = (row, metric) =>
    leastBy(
      row.filter((point) => point.line.metric === metric),
      (point) => point.value == null,
    );
  const reason = (row) => of(row, "time")?.error && lastLine(of(row, "time").error);
  const metrics = distinct([view.primary, ...LEADING_METRICS, ...view.options.metrics]).filter((metric) =>
    rows.some((row) => of(row, metric)),
  );
  const layout = { Placement: ["name", (row) => twoLines(name(row[0].line), reason(row))] };
  for (const metric of metrics) {
    layout[metric] = ["number", (row) => valueCell(of(row, metric))];
    if (metric !== view.primary || rows.length < 2) continue;
    const scaled = (key, format) => [
      "number",
      (row) => (of(row, metric)?.[key] == null ? "–" : format(of(row, metric)[key])),
    ];
    layout["speed-up"] = scaled("speedup", (speedup) => `${speedup.toFixed(2)}×`);
    layout["parallel efficiency"] = scaled("efficiency", formatPercent);
  }
  return table(layout, rows, { empty: "Nothing was measured here." });
}

async function benchmarkPage(study, state) {
  const entry = study.benchmarks.find((row) => row.name === state.benchmark);
  if (!entry)
    throw new Problem(`The history of ${study.name} has no benchmark named "${state.benchmark}".`);
  const [benchmark, timeline] = await Promise.all([load(entry.file), load(study.timeline)]);
  const view = benchmarkView(study, timeline, benchmark, {
    case: entry.case,
    metric: entry.metric,
    ...state,
  });
  const { cases, metrics, devices, testbeds } = view.options;
  const placements = distinct(view.lines.map((line) => line.placement));
  const history = el("div.stack", {}, historyChart(view), heatMap(view));
  const hasHistory = view.options.slots.length > 1;
  return [
    pageHeading(
      [entry.name, entry.state !== "healthy" && el("span.after", {}, pill(entry.state))],
      cases.length === 1 && view.case,
      placements.length === 1 ? placements[0] : counted(placements.length, "placement"),
      testbeds.length === 1 && testbeds[0],
    ),
    rendered(benchmark.notices),
    filterBar(
      choice(
        "Case",
        "case",
        cases.map((name) => [name, name || "no parameters"]),
        view.case,
      ),
      choice(
        "Metric",
        "metric",
        metrics.map((name) => [name, name]),
        view.metric,
      ),
      optionalChoice("Device", "device", devices, view.device),
      optionalChoice("Testbed", "testbed", testbeds, view.testbed),
      hasHistory && historyChoices(view),
    ),
    hasHistory && history,
    el(
      "section.block",
      {},
      el(
        "div.block-heading",
        {},
        el("h2", {}, `Results at ${timeline.slots[view.slot].label}`),
        slotChoice(view),
      ),
      valuesTable(view),
    ),
    scalingSection(view),
    parametersSection(view),
    devicesSection(view),
    energySection(view),
    section("Imbalance between ranks", imbalanceChart(view)),
    !hasHistory && section("History", history),
  ];
}
