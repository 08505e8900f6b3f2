// A bar for each point: devices, variants or a parameter's values side by side.

/** @param {Point} point */
function whyNoValue(point) {
  if (isFailure(point)) return `✕ ${point.status}`;
  return point.status === "skipped" && point.line.metric === "time" ? "skipped" : "not measured";
}

// Under the plot, as a bar has no room for a sentence.
function reasonsList(points, name) {
  const lacking = points.filter(({ value }) => value == null);
  const item = (group) =>
    el(
      "li",
      {},
      el("strong", {}, group.map(({ line }) => name(line)).join("; ")),
      `: ${lastLine(group[0].error) || "no reason was stored"}`,
    );
  return (
    lacking.length > 0 && el("ul.reasons", {}, groupsOf(lacking, ({ error }) => error).map(item))
  );
}

/**
 * `read` gives a bar's length for a point with a value, and `text` the words on it.
 * @param {View} view
 * @param {Point[]} points
 */
function pointBars(
  view,
  points,
  {
    title,
    note = "",
    about = view.about,
    label = points[0].line.metric,
    unit = points[0].line.unit,
    read = (_point, value) => value,
    name = namer(points.map(({ line }) => line)),
    styleOf = view.styleOf,
    text = null,
    guide = null,
  },
) {
  const values = points.map((point) => (point.value == null ? null : read(point, point.value)));
  const axis = valueAxis(label, unit, values, "linear", { headroom: true });
  const multiple = commonUnit(values, unit);
  const texts = points.map((point, index) => {
    if (point.value == null) return whyNoValue(point);
    return (
      text?.(point) ?? formatIn(values[index], multiple) + (point.line.shared ? " (shared)" : "")
    );
  });
  const bars = errorBarsFor(points);
  const trace = barTrace(
    values.map((value) => axis.scaled(value) ?? 0),
    // A short bar's text stands beside it, where the error bar would strike it through.
    texts.map((words, index) => (bars.meaning && values[index] ? `\u2003${words}` : words)),
    points.map(({ line, error }, index) =>
      hoverText(texts[index], name(line), line.components, lastLine(error)),
    ),
    points.map(({ line }) => seriesStyle(styleOf(line)).color),
  );
  const yaxis = barAxis(points.map(({ line }) => name(line)));
  const record = (row, index) => ({
    bar: name(points[index].line),
    [`plotted ${axis.layout.label}`]: axis.scaled(values[index]),
    ...row,
  });
  return chartCard({
    title,
    note,
    about,
    bars: bars.meaning,
    traces: [
      {
        ...trace,
        error_x: bars.along(
          points,
          (point, value) => axis.scaled(read(point, value)),
          colour("text"),
        ),
      },
    ],
    layout: {
      showlegend: false,
      xaxis: axis.layout,
      yaxis,
      shapes: guide == null ? [] : [verticalRule(guide, "muted")],
    },
    rows: () => pointRows(view, points, bars).map(record),
    height: heightFor(yaxis, points.length > 12 ? 24 : 34),
    footer: reasonsList(points, name),
  });
}
