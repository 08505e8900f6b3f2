// What the address selects of a benchmark, and the filters that change it.

const LEADING_METRICS = ["time", "energy"];

function metricsOf(lines, primary) {
  const measured = distinct(
    lines.filter((line) => line.median != null).map((line) => line.metric),
  ).sort();
  if (!measured.length) return [lines[0].metric];
  const leading = [primary, ...LEADING_METRICS].filter((metric) => measured.includes(metric));
  return distinct([...leading, ...measured]);
}

/**
 * Everything that the sections need to draw it.
 * @param {Timeline} timeline
 * @param {Benchmark} benchmark
 * @param {State} state
 */
function benchmarkView(study, timeline, benchmark, state) {
  const { variants } = benchmark;
  const all = benchmark.lines.toSorted(
    (a, b) =>
      Number(a.retired) - Number(b.retired) ||
      byPlacement(a, b) ||
      variants.indexOf(a.variant) - variants.indexOf(b.variant) ||
      TEXT_ORDER.compare(a.machine, b.machine),
  );
  const cases = distinct(all.map((line) => line.case)).sort(TEXT_ORDER.compare);
  const chosenCase = chosenOf(cases, state.case);
  const own = all.filter((line) => line.case === chosenCase);
  // A case that never started knows no testbed, and is no machine of its own.
  const placed = own.filter((line) => line.testbed || line.median != null);
  const options = {
    cases,
    devices: distinct(own.map((line) => line.device)),
    testbed: distinct(placed.map((line) => line.machine)).sort(TEXT_ORDER.compare),
    variant: variants,
    placements: distinct(own.map((line) => line.shape)),
    metrics: metricsOf(own, benchmark.primary),
    slots: distinct(own.flatMap((line) => line.slots)).sort((a, b) => b - a),
  };
  const picked = (name) => options[name].filter((value) => state[name].includes(value));
  const picks = {
    testbed: picked("testbed"),
    variant: picked("variant"),
    placements: picked("placements"),
  };
  const isPicked = (/** @type {Line} */ line) =>
    Object.entries({ testbed: line.machine, variant: line.variant, placements: line.shape }).every(
      ([name, value]) => !picks[name].length || picks[name].includes(value),
    );
  const device = chosenOf(options.devices, state.device, "");
  const ofAllCases = all.filter((line) => isPicked(line) && (!device || line.device === device));
  const lines = ofAllCases.filter((line) => line.case === chosenCase);
  const hasValue = (slot) => pointsAt(benchmark, lines, slot).some((point) => point.value != null);
  const slot =
    options.slots.find((index) => slotKey(timeline.slots[index]) === state.at) ??
    options.slots.find(hasValue) ??
    options.slots[0];
  // Of all the lines, so that no filter, range or metric changes a colour.
  const sides = distinct(
    sortedBy(placed, ({ retired, machine }) => [Number(retired), machine]).map(sideKey),
  );
  const drawn = own.filter((line) => line.median != null);
  const age = (line) => (line.retired ? -line.slots.at(-1) : -timeline.slots.length);
  const histories = distinct(sortedBy(drawn, age).map(launchKey));
  const subject = chosenCase ? `${own[0].benchmark} (${chosenCase})` : own[0].benchmark;
  return {
    study,
    timeline,
    benchmark,
    state,
    options,
    picks,
    device,
    case: chosenCase,
    metric: chosenOf(options.metrics, state.metric),
    slot,
    /** The slot of the point that the address names, or -1. */
    askedSlot: timeline.slots.findIndex((each) => slotKey(each) === state.point),
    /** Any line of the case, whatever the filters leave. */
    sample: own[0],
    lines,
    ofAllDevices: own.filter(isPicked),
    ofAllCases,
    subject,
    about: `${subject}, at ${timeline.slots[slot].label}`,
    styleOf: (/** @type {Line} */ line) => Math.max(0, sides.indexOf(sideKey(line))),
    historyStyleOf: (/** @type {Line} */ line) => histories.indexOf(launchKey(line)),
    points: (metric, among = lines) =>
      pointsAt(
        benchmark,
        among.filter((line) => line.metric === metric),
        slot,
      ),
  };
}

/** @param {View} view */
function benchmarkFilters(view, ...more) {
  const { options, picks } = view;
  const several = (label, name) => multipleChoice(label, name, options[name], picks[name]);
  return filterBar(
    choice(
      "Case",
      "case",
      options.cases.map((name) => [name, name || "no parameters"]),
      view.case,
    ),
    choice(
      "Metric",
      "metric",
      options.metrics.map((name) => [name, name]),
      view.metric,
    ),
    optionalChoice("Device", "device", options.devices, view.device),
    several("Machines", "testbed"),
    several("Variants", "variant"),
    several("Placements", "placements"),
    more,
  );
}

/** @param {View} view */
function slotChoice({ timeline, options, slot }) {
  const option = (index) => [
    slotKey(timeline.slots[index]),
    shortened(slotTitle(timeline.slots[index]), 60),
  ];
  return choice(`At ${slotNoun(timeline)}`, "at", options.slots.map(option), option(slot)[0]);
}
