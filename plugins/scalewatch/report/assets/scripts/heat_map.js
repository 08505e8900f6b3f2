// Commits across, placements up: shows from which node count a change appears.

const BASELINE_POINTS = 5;

// The median of the first few values in range.
function baselineOf(points) {
  const values = points.map(({ value }) => value).filter((value) => value != null);
  const early = values
    .slice(0, values.length < 2 * BASELINE_POINTS ? 1 : BASELINE_POINTS)
    .sort((a, b) => a - b);
  return early[Math.floor(early.length / 2)];
}

/** @param {View} view */
function heatMap(view, picker) {
  const history = shownHistory(view);
  const shown = { ...history, lines: history.lines.filter(({ line }) => !line.retired) };
  if (shown.lines.length < 2 || shown.first === shown.last) return null;
  const name = namer(shown.lines.map(({ line }) => line));
  const slots = Array.from(
    { length: shown.last - shown.first + 1 },
    (_, offset) => shown.first + offset,
  );
  const cells = shown.lines.map(({ line, points }) => {
    const [baseline, values] = [
      baselineOf(points),
      new Map(points.map(({ slot, value }) => [slot, value])),
    ];
    const ratio = (slot) =>
      values.get(slot) / baseline > 0 && baseline ? values.get(slot) / baseline : null;
    return slots.map((slot) => ({ line, slot, value: values.get(slot), ratio: ratio(slot) }));
  });
  const each = (read) => cells.map((row) => row.map(read));
  const logs = each(({ ratio }) => (ratio == null ? null : Math.log(ratio)));
  const reach = Math.min(
    Math.log(3),
    Math.max(Math.log(1.2), extent(logs.flat().map(Math.abs))[1]),
  );
  const ends = shown.lines[0].line.better === "lower" ? ["better", "worse"] : ["worse", "better"];
  const map = {
    type: "heatmap",
    x: slots,
    y: shown.lines.map((_, row) => row),
    z: logs,
    zmin: -reach,
    zmax: reach,
    colorscale: [
      [0, colour(ends[0])],
      [0.5, colour("neutral")],
      [1, colour(ends[1])],
    ],
    xgap: slots.length > MARKED_POINTS ? 0 : 2,
    ygap: 2,
    hoverongaps: false,
    hoverinfo: "text",
    hovertext: each(({ line, slot, value, ratio }) =>
      hoverText(
        `${formatRatio(ratio)}, ${formatValue(value, line.unit)}`,
        name(line),
        slotTitle(view.timeline.slots[slot]),
      ),
    ),
    customdata: each(({ line, slot }) => [line.id, slot]),
    showscale: !isNarrow(),
    colorbar: {
      thickness: 10,
      outlinewidth: 0,
      ypad: 4,
      tickvals: [-reach, 0, reach],
      ticktext: [formatRatio(Math.exp(-reach)), "0", formatRatio(Math.exp(reach))],
    },
  };
  const crosses = shown.lines.flatMap(({ line }, row) => [
    ...shown.failures
      .filter((point) => launchKey(point.line) === launchKey(line))
      .map((point) => ({ ...point, row })),
    ...shown.broken.map((slot) => ({ line, slot, row, status: "build failed" })),
  ]);
  const failures = {
    ...failureTrace(
      crosses.map(({ slot }) => slot),
      crosses.map(({ row }) => row),
      crosses.map(({ status, slot }) => hoverText(status, slotTitle(view.timeline.slots[slot]))),
    ),
    customdata: crosses.map(({ line, slot }) => [line.id, slot]),
  };
  const rows = categoryAxis(shown.lines.map(({ line }) => name(line)));
  const record = ({ line, slot, value, ratio }) => ({
    ...seriesColumns(line),
    commit: view.timeline.slots[slot].commit,
    value,
    ratio,
  });
  return chartCard({
    title: "Change by placement",
    about: `${view.subject}: ${view.metric} against the first ${slotNoun(view.timeline)}s shown`,
    note: `Each ${slotNoun(view.timeline)} against the first ones shown. Orange is worse, blue is better${crosses.length ? ", a cross is a failure" : ""}.`,
    traces: [map, failures],
    layout: withNotes(view.timeline, shown.first, shown.last, {
      showlegend: false,
      xaxis: {
        ...slotAxis(view.timeline, shown.first, shown.last),
        range: [shown.first - 0.5, shown.last + 0.5],
        showline: false,
      },
      yaxis: {
        ...rows,
        range: [-0.5, shown.lines.length - 0.5],
      },
    }),
    rows: () =>
      cells
        .flat()
        .filter(({ value }) => value != null)
        .map(record),
    points: picker,
    height: Math.max(180, heightFor(rows, 28)),
  });
}
