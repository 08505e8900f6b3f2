// A metric along the branch, with its noise, its changes and its failures.

const RANGES = [
  ["near", "Around the point"],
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
const NEAR_POINTS = 50;
const MARKED_POINTS = 80;

function historyChoices(view) {
  return [
    choice("Range", "last", offeredRanges(view), chosenRange(view)),
    choice("Scale", "scale", SCALES, view.state.scale),
  ];
}

function offeredRanges({ options: { slots }, askedSlot }) {
  const hasNear = slots.includes(askedSlot) && slots.length > 2 * NEAR_POINTS;
  return RANGES.filter(([length]) =>
    length === "near" ? hasNear : length === "all" || Number(length) < slots.length,
  );
}

// By default it reaches back past the point asked for, or else past the newest change. An old
// point is shown with its neighbours alone, as its step would be lost among all the later ones.
function chosenRange(view) {
  const lines = view.lines.filter((line) => line.metric === view.metric);
  const newest = extent(lines.flatMap((line) => line.changes.map(({ slot }) => slot)))[1];
  const sought = view.askedSlot >= 0 ? view.askedSlot : newest;
  const needed = sought >= 0 ? view.options.slots.filter((slot) => slot >= sought).length : 0;
  const reaching = ["200", "1000"].find((length) => needed + LEAD_IN < Number(length));
  const offered = offeredRanges(view).map(([length]) => length);
  const usual = chosenOf(offered, reaching, "all");
  return chosenOf(
    offered,
    view.state.last,
    reaching === "200" ? usual : chosenOf(offered, "near", usual),
  );
}

// Newest first.
function slotsInRange(view) {
  const [{ slots }, range] = [view.options, chosenRange(view)];
  if (range !== "near") return slots.slice(0, Number(range) || undefined);
  const at = slots.indexOf(view.askedSlot);
  return slots.slice(Math.max(0, at - NEAR_POINTS), at + NEAR_POINTS + 1);
}

// The chosen metric's lines with their points in range, and the failures among the same launches.
function shownHistory(view) {
  const slots = slotsInRange(view);
  const first = slots.at(-1);
  const isShown = (slot) => slot >= first && slot <= slots[0];
  const inRange = (line) =>
    line.slots.flatMap((slot, index) =>
      isShown(slot) ? pointOf(view.benchmark, line, index) : [],
    );
  const lines = view.lines.filter(
    (line) => line.metric === view.metric && line.median != null && line.slots.some(isShown),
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

// The noise around the newest value, for which the axis must have room.
function bandEnds({ band }, points) {
  const level = points.findLast(({ value }) => value != null)?.value;
  return band == null || level == null ? [] : [level / band, level * band];
}

// Around each level that the series has kept.
function noiseBand(line, points, index, scaled) {
  if (line.band == null) return null;
  const [first, last] = extent(points.filter(({ value }) => value != null).map(({ slot }) => slot));
  if (first > last) return null;
  const edge = ({ slot }) => Math.min(Math.max(slot - 0.5, first), last);
  const edges = [first, ...line.changes.map(edge), last];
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

function repeatsIn({ first, last }, line) {
  return line.repeats.filter(([slot]) => slot >= first && slot <= last);
}

// Each run of a commit that was measured several times, since verdicts go by those.
function repeatMarks(line, shown, index, scaled) {
  const repeats = repeatsIn(shown, line);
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
  const repeated = shown.lines.flatMap(({ line }) => repeatsIn(shown, line));
  const values = [
    ...all.flatMap(({ value, low, high }) => [value, low, high]),
    ...repeated.map(([, value]) => value),
    ...shown.lines.flatMap(({ line, points }) => bandEnds(line, points)),
  ];
  const axis = valueAxis(view.metric, unit, values, view.state.scale, { headroom: true });
  const isDense = shown.last - shown.first > MARKED_POINTS;
  // The bands show the noise already.
  const bars = !isDense && all.some(({ low }) => low != null) && errorBarsFor(all);
  const trace = ({ line, points }) => {
    const texts = points.map(({ slot, value }) =>
      hoverText(formatValue(value, unit), name(line), slotTitle(view.timeline.slots[slot])),
    );
    const [x, y] = [points.map(({ slot }) => slot), points.map(({ value }) => axis.scaled(value))];
    const drawn = lineTrace(name(line), view.historyStyleOf(line), x, y, texts);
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
      // Failures are in their lane.
      records: () => points.map((point) => historyRows(view, isFailure(point) ? [] : [point])),
    };
  };
  const bands = present(
    shown.lines.map(({ line, points }) =>
      noiseBand(line, points, view.historyStyleOf(line), axis.scaled),
    ),
  );
  const repeats = shown.lines.map(({ line }) =>
    repeatMarks(line, shown, view.historyStyleOf(line), axis.scaled),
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
