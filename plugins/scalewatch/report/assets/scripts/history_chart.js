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
const LEAD_IN = 10;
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

// By default it reaches back past the point asked for, or else past the newest change.
function chosenRange(view) {
  const lines = view.lines.filter((line) => line.metric === view.metric);
  const newest = extent(lines.flatMap((line) => line.changes.map(({ slot }) => slot)))[1];
  const sought = view.askedSlot >= 0 ? view.askedSlot : newest;
  const needed = sought >= 0 ? view.options.slots.filter((slot) => slot >= sought).length : 0;
  const usual = ["200", "1000"].find((length) => needed + LEAD_IN < Number(length));
  return chosenOf(
    RANGES.map(([length]) => length),
    view.state.last,
    usual ?? "all",
  );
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

function historyRows(view, points) {
  return points.map(({ line, index, slot, value, low, high, status, error }) => ({
    ...seriesColumns(line),
    commit: view.timeline.slots[slot].commit,
    date: view.timeline.slots[slot].date,
    run_id: view.timeline.runIds[line.runs[index]],
    value,
    low,
    high,
    status,
    error,
  }));
}

// Around each level that the series has kept.
function noiseBand(line, points, index, scaled) {
  if (line.band == null) return null;
  const [first, last] = [points[0].slot, points.at(-1).slot];
  const edges = [first, ...line.changes.map(({ slot }) => Math.max(slot - 0.5, first)), last];
  const levels = line.changes.length
    ? [line.changes[0].before, ...line.changes.map(({ after }) => after)]
    : [line.median];
  const outline = levels.flatMap((level, number) => {
    const [left, right, low, high] = [
      edges[number],
      edges[number + 1],
      scaled(level / line.band),
      scaled(level * line.band),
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
    legendgroup: line.id,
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
      legendgroup: line.id,
    }
  );
}

/** @param {View} view */
function historyChart(view, picker) {
  const shown = shownHistory(view);
  const name = namer(shown.lines.map(({ line }) => line));
  const { unit, better } = shown.lines[0]?.line ?? view.sample;
  const all = shown.lines.flatMap(({ points }) => points);
  const repeated = shown.lines.flatMap(({ line }) =>
    line.repeats.filter(([slot]) => slot >= shown.first),
  );
  const values = [
    ...all.flatMap(({ value, high }) => [value, high]),
    ...repeated.map(([, value]) => value),
  ];
  const axis = valueAxis(view.metric, unit, values, view.state.scale, { headroom: true });
  const isDense = shown.last - shown.first > MARKED_POINTS;
  // The bands show the noise already.
  const bars = !isDense && all.some(({ low }) => low != null) && errorBarsFor(all);
  const trace = ({ line, points }, index) => {
    const texts = points.map(({ slot, value }) =>
      hoverText(formatValue(value, unit), name(line), slotTitle(view.timeline.slots[slot])),
    );
    const [x, y] = [points.map(({ slot }) => slot), points.map(({ value }) => axis.scaled(value))];
    const drawn = lineTrace(name(line), index, x, y, texts);
    return {
      ...drawn,
      mode: points.length > MARKED_POINTS && !hasLonePoints(points) ? "lines" : "lines+markers",
      line: { ...drawn.line, width: isDense ? 1.25 : 1.75 },
      marker: { ...drawn.marker, size: isDense ? 3.5 : points.length > 25 ? 5 : 8 },
      ...(bars && {
        error_y: bars.along(points, (_point, value) => axis.scaled(value), drawn.line.color),
      }),
      customdata: points.map(({ slot }) => [line.id, slot]),
      legendgroup: line.id,
      records: () => historyRows(view, points),
    };
  };
  const bands = present(
    shown.lines.map(({ line, points }, index) => noiseBand(line, points, index, axis.scaled)),
  );
  const repeats = shown.lines.map(({ line }, index) =>
    repeatMarks(line, shown.first, index, axis.scaled),
  );
  const meanings = present([
    bands.length > 0 && "Bands are two standard deviations of one launch",
    repeated.length > 0 && "Small dots are single runs",
    bars?.meaning,
  ]);
  return chartCard({
    title: `History of ${view.metric}`,
    note: `${betterWay(better)} Choose a point, by click or arrow keys, for its ${slotNoun(view.timeline)} and log.`,
    about: view.subject,
    bars: meanings.join(". "),
    traces: present([bands, repeats, shown.lines.map(trace), failureLane(view, shown)]),
    layout: withNotes(view.timeline, shown.first, shown.last, {
      xaxis: slotAxis(view.timeline, shown.first, shown.last),
      yaxis: { ...axis.layout, visible: shown.lines.length > 0 },
      yaxis2: FAILURE_LANE,
      ...markLayout(changeMarks(view, shown), shown, view.askedSlot),
    }),
    points: picker,
    height: 340,
  });
}

// A line alone would not show a value between two gaps.
function hasLonePoints(points) {
  const has = (index) => points[index]?.value != null;
  return points.some((_, index) => has(index) && !has(index - 1) && !has(index + 1));
}
