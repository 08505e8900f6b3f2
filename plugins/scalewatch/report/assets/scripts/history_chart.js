// A metric along the branch, with its noise, its changes and its failures.

const RANGES = [
  ["50", "Last 50"],
  ["200", "Last 200"],
  ["1000", "Last 1,000"],
  ["all", "All"],
];
const SCALES = [
  ["auto", "Automatic"],
  ["linear", "From zero"],
  ["fit", "Fit to the data"],
  ["log", "Logarithmic"],
];
const BAND_SIGMAS = 2;
const MARKED_POINTS = 80;

function historyChoices(view) {
  const count = view.options.slots.length;
  const ranges = RANGES.filter(([length]) => length === "all" || Number(length) < count);
  return [
    choice(
      "Range",
      "last",
      ranges,
      chosenOf(
        ranges.map(([length]) => length),
        chosenRange(view),
        "all",
      ),
    ),
    choice("Scale", "scale", SCALES, view.state.scale),
  ];
}

// By default it reaches back to the newest change, which a reader may have come to see.
function chosenRange(view) {
  const lines = view.lines.filter((line) => line.metric === view.metric);
  const changes = lines.flatMap((line) => line.changes.map(({ slot }) => slot));
  const since = view.options.slots.filter((slot) => changes.every((change) => slot >= change));
  const usual = ["200", "1000"].find((length) => !changes.length || since.length < Number(length));
  const lengths = RANGES.map(([length]) => length);
  return chosenOf(lengths, view.state.last, usual ?? "all");
}

// The chosen metric's lines with their points in range, and the failures among the same launches.
function shownHistory(view) {
  const slots = view.options.slots.slice(0, Number(chosenRange(view)) || undefined);
  const first = slots.at(-1);
  const inRange = (line) =>
    line.slots.flatMap((slot, index) => (slot < first ? [] : pointOf(view.benchmark, line, index)));
  const lines = view.lines.filter(
    (line) => line.metric === view.metric && line.median != null && line.slots.at(-1) >= first,
  );
  const mayFail = view.lines.filter(
    (line) => line.metric === view.metric || line.metric === "time",
  );
  const builds = view.timeline.slots.flatMap((slot, index) => (slot.build_failed ? index : []));
  const isTrailing = (slot) =>
    view.timeline.slots.slice(slots[0] + 1, slot).every((earlier) => earlier.build_failed);
  const broken = builds.filter((slot) => slot >= first && isTrailing(slot));
  return {
    first,
    last: Math.max(slots[0], ...broken),
    lines: lines.map((line) => ({ line, points: inRange(line) })),
    failures: mayFail
      .flatMap(inRange)
      .filter((point) => isFailure(point) && !broken.includes(point.slot)),
    broken,
  };
}

function historyRows(view, shown) {
  const points = distinct([
    ...shown.lines.flatMap(({ points }) => points),
    ...shown.failures.filter(({ line }) => !shown.lines.some((own) => own.line === line)),
  ]);
  return points.map(({ line, index, slot, value, status, error }) => ({
    ...seriesColumns(line),
    commit: view.timeline.slots[slot].commit,
    run_id: view.timeline.runIds[line.runs[index]],
    value,
    status,
    error,
  }));
}

// Around each level that the series has kept.
function noiseBand(line, points, index, scaled) {
  if (line.noise == null) return null;
  const [first, last] = [points[0].slot, points.at(-1).slot];
  const edges = [first, ...line.changes.map(({ slot }) => Math.max(slot - 0.5, first)), last];
  const levels = line.changes.length
    ? [line.changes[0].before, ...line.changes.map(({ after }) => after)]
    : [line.median];
  const factor = Math.exp(BAND_SIGMAS * line.noise);
  const outline = levels.flatMap((level, number) => {
    const [left, right, low, high] = [
      edges[number],
      edges[number + 1],
      scaled(level / factor),
      scaled(level * factor),
    ];
    return left < right
      ? [
          [left, low],
          [right, low],
          [right, high],
          [left, high],
          [left, low],
          [null, null],
        ]
      : [];
  });
  return {
    x: outline.map(([x]) => x),
    y: outline.map(([, y]) => y),
    mode: "none",
    fill: "toself",
    fillcolor: translucent(seriesStyle(index).color, 0.16),
    hoverinfo: "skip",
    showlegend: false,
    legendgroup: String(line.number),
  };
}

// Each run of a commit that was measured several times, since verdicts go by those.
function repeatMarks(line, first, index, scaled) {
  const repeats = line.repeats.filter(([slot]) => slot >= first);
  return (
    repeats.length > 0 && {
      x: repeats.map(([slot]) => slot),
      y: repeats.map(([, value]) => scaled(value)),
      mode: "markers",
      marker: { color: translucent(seriesStyle(index).color, 0.5), size: 4 },
      hoverinfo: "skip",
      showlegend: false,
      legendgroup: String(line.number),
    }
  );
}

// One mark for each slot: a confirmed finding, or else the largest detected change.
function changeMarks(view, shown) {
  const placements = shown.lines.map(({ line }) => line.placement);
  const confirmed = view.benchmark.confirmed
    .filter(
      (mark) =>
        (mark.metric ?? view.metric) === view.metric &&
        mark.placements.some((name) => placements.includes(name)),
    )
    .filter((mark) => !mark.cases.length || mark.cases.includes(view.case))
    .map((mark) => ({
      ...mark,
      tone: { regression: "worse", improvement: "better" }[mark.kind] ?? "muted",
    }));
  const detected = shown.lines.flatMap(({ line }) =>
    line.changes.map((change) => ({
      ...change,
      tone: change.after > change.before === (line.better === "lower") ? "worse" : "better",
    })),
  );
  const largest = (marks) =>
    marks.find((mark) => mark.kind) ?? leastBy(marks, (mark) => -Math.abs(Math.log(mark.ratio)));
  return groupsOf(
    [...confirmed, ...detected].filter((mark) => mark.slot > shown.first),
    (mark) => mark.slot,
  ).map(largest);
}

function markLayout(marks, shown) {
  const room = (shown.last - shown.first) / (isNarrow() ? 4 : 14);
  const labelled = [];
  for (const mark of marks.toSorted((a, b) => b.slot - a.slot)) {
    if (!labelled.length || labelled.at(-1).slot - mark.slot >= room) labelled.push(mark);
  }
  return {
    shapes: marks.map(({ slot, tone }) => ({
      type: "line",
      x0: slot,
      x1: slot,
      yref: "paper",
      y0: 0,
      y1: 1,
      layer: "below",
      line: { color: colour(tone), width: 1.5, dash: "dot" },
    })),
    annotations: labelled.map(({ slot, tone, ratio, kind }) => ({
      x: slot,
      yref: "paper",
      y: 1,
      yanchor: "top",
      showarrow: false,
      borderpad: 2,
      text: ["environment", "recipe"].includes(kind) ? kind : `<b>${formatRatio(ratio)}</b>`,
      font: { color: colour(tone) },
      bgcolor: colour("surface"),
      bordercolor: colour(tone),
    })),
  };
}

// In a lane of their own along the bottom, since they have no value.
function failureLane(view, shown) {
  const title = (slot) => slotTitle(view.timeline.slots[slot]);
  const cases = groupsOf(shown.failures, (point) => point.slot).map((points) => ({
    slot: points[0].slot,
    text: hoverText(
      points[0].status,
      title(points[0].slot),
      points.slice(0, 6).map(({ line }) => line.placement),
      lastLine(points[0].error),
    ),
    target: [points[0].line.number, points[0].slot],
  }));
  const builds = shown.broken.map((slot) => ({
    slot,
    text: hoverText("build failed", title(slot)),
    target: [null, slot],
  }));
  const lane = (name, symbol, marks) => {
    const trace = failureTrace(
      marks.map(({ slot }) => slot),
      marks.map(() => 0.04),
      marks.map(({ text }) => text),
    );
    const marker = { ...trace.marker, symbol, color: colour("surface") };
    return (
      marks.length > 0 && {
        ...trace,
        name,
        marker,
        yaxis: "y2",
        customdata: marks.map(({ target }) => target),
      }
    );
  };
  return [lane("failed", "x-thin", cases), lane("build failed", "square-x", builds)];
}

function historyChart(view) {
  const shown = shownHistory(view);
  const name = namer(shown.lines.map(({ line }) => line));
  const { unit, better } = (shown.lines[0] ?? { line: view.ofCase[0] }).line;
  const values = shown.lines.flatMap(({ line, points }) => [
    ...points.map((point) => point.value),
    ...line.repeats.flatMap(([slot, value]) => (slot < shown.first ? [] : value)),
  ]);
  const axis = valueAxis(view.metric, unit, values, view.state.scale, { headroom: true });
  const trace = ({ line, points }, index) => {
    const texts = points.map(({ slot, value }) =>
      hoverText(formatValue(value, unit), name(line), slotTitle(view.timeline.slots[slot])),
    );
    const drawn = lineTrace(
      name(line),
      index,
      points.map(({ slot }) => slot),
      points.map(({ value }) => axis.scaled(value)),
      texts,
    );
    const isDense = points.length > MARKED_POINTS;
    return {
      ...drawn,
      mode: isDense ? "lines" : "lines+markers",
      line: { ...drawn.line, width: isDense ? 1.25 : 1.75 },
      marker: { ...drawn.marker, size: points.length > 25 ? 5 : 8 },
      customdata: points.map(({ slot }) => [line.number, slot]),
      legendgroup: String(line.number),
    };
  };
  const bands = present(
    shown.lines.map(({ line, points }, index) => noiseBand(line, points, index, axis.scaled)),
  );
  const repeats = present(
    shown.lines.map(({ line }, index) => repeatMarks(line, shown.first, index, axis.scaled)),
  );
  return chartCard({
    title: `History of ${view.metric}`,
    note: `${better === "lower" ? "Lower" : "Higher"} is better. ${bands.length ? "Bands show the usual noise. " : ""}${repeats.length ? "Small dots are single runs. " : ""}Click a point for its ${slotNoun(view.timeline)} and log.`,
    traces: present([bands, repeats, shown.lines.map(trace), failureLane(view, shown)]),
    layout: {
      showlegend: true,
      xaxis: slotAxis(view.timeline, shown.first, shown.last),
      yaxis: { ...axis.layout, visible: shown.lines.length > 0 },
      yaxis2: FAILURE_LANE,
      ...markLayout(changeMarks(view, shown), shown),
    },
    rows: () => historyRows(view, shown),
    points: detailsPanel(view),
    height: 340,
  });
}
