// The chosen metric across the cases that differ in one numeric parameter: a size, or a clock.

function parameterChart(view, parameter) {
  const { scaling, parameters } = view.ofCase[0];
  const isSibling = (line) =>
    line.scaling === scaling &&
    typeof line.parameters[parameter] === "number" &&
    distinct([...Object.keys(parameters), ...Object.keys(line.parameters)]).every(
      (key) => key === parameter || line.parameters[key] === parameters[key],
    );
  const size = ({ line }) => line.parameters[parameter];
  const points = view
    .points(view.metric, view.ofAllCases.filter(isSibling))
    .filter(({ value }) => value != null);
  const sizes = distinct(points.map(size)).sort((a, b) => a - b);
  if (sizes.length < 2) return null;
  const curves = groupsOf(points, ({ line }) => launchKey({ ...line, case: "" }) + line.components);
  const name = namer(curves.map(([{ line }]) => line));
  const axis = valueAxis(
    view.metric,
    points[0].line.unit,
    points.map(({ value }) => value),
  );
  const trace = (curve, index) => {
    const ordered = curve.toSorted((a, b) => size(a) - size(b));
    const hover = ({ line, value }) =>
      hoverText(formatValue(value, line.unit), line.case, line.placement);
    return lineTrace(
      name(curve[0].line),
      index,
      ordered.map(size),
      ordered.map(({ value }) => axis.scaled(value)),
      ordered.map(hover),
    );
  };
  const ticks = sizes.filter((_, index) => index % Math.ceil(sizes.length / 6) === 0);
  return chartCard({
    title: `${view.metric} against ${parameter}`,
    traces: curves.map(trace),
    layout: { showlegend: true, xaxis: countAxis(parameter, ticks), yaxis: axis.layout },
    rows: () => pointRows(view, points),
  });
}

function parametersSection(view) {
  return section(
    "Across parameters",
    columns(Object.keys(view.ofCase[0].parameters).map((name) => parameterChart(view, name))),
  );
}
