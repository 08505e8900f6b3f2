// The chosen metric across the cases that differ in one parameter.

// For a number: a size, or a clock.
function parameterLines(view, parameter, points, captions) {
  const size = ({ line }) => line.parameters[parameter];
  const measured = points.filter(({ value }) => value != null).sort((a, b) => size(a) - size(b));
  const curves = groupsOf(
    measured,
    ({ line }) => launchKey({ ...line, case: "" }) + line.components,
  );
  const name = namer(curves.map(([{ line }]) => line));
  const axis = valueAxis(
    view.metric,
    measured[0].line.unit,
    measured.map(({ value }) => value),
  );
  const bars = errorBarsFor(measured);
  const trace = (curve, index) => ({
    ...lineTrace(
      name(curve[0].line),
      index,
      curve.map(size),
      curve.map(({ value }) => axis.scaled(value)),
      curve.map(pointHover),
    ),
    error_y: bars.along(curve, (_point, value) => axis.scaled(value), seriesStyle(index).color),
    records: () => pointRows(view, curve, bars),
  });
  return chartCard({
    title: `${view.metric} against ${parameter}`,
    ...captions,
    bars: bars.meaning,
    traces: curves.map(trace),
    layout: { xaxis: countAxis(parameter, measured.map(size)), yaxis: axis.layout },
  });
}

// For text: a type, or an algorithm.
function parameterBars(view, parameter, points, captions) {
  const setting = (line) => settingText(line.parameters[parameter]);
  const settings = distinct(points.map(({ line }) => setting(line))).sort(TEXT_ORDER.compare);
  const styleOf = (line) => settings.indexOf(setting(line));
  const places = groupsOf(points, ({ line }) => launchKey({ ...line, case: "" }));
  const place = namer(places.map(([{ line }]) => line));
  const ordered = places.flatMap((group) =>
    group.sort((a, b) => styleOf(a.line) - styleOf(b.line)),
  );
  return pointBars(view, ordered, {
    title: `${view.metric} by ${parameter}`,
    ...captions,
    name: (line) => (places.length > 1 ? `${setting(line)}: ${place(line)}` : setting(line)),
    styleOf: places.length > 1 ? styleOf : () => 0,
  });
}

function settingText(value) {
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}

/** @param {View} view */
function parameterChart(view, parameter) {
  const { benchmark, scaling, parameters } = view.sample;
  const isSibling = (line) =>
    line.scaling === scaling &&
    distinct([...Object.keys(parameters), ...Object.keys(line.parameters)]).every(
      (key) =>
        key === parameter || settingText(line.parameters[key]) === settingText(parameters[key]),
    );
  const points = view.points(view.metric, view.ofAllCases.filter(isSibling));
  const measured = points.filter(({ value }) => value != null);
  if (distinct(measured.map(({ line }) => line.case)).length < 2) return null;
  const fixed = Object.entries(parameters)
    .filter(([key]) => key !== parameter)
    .map(([key, value]) => `${key}=${settingText(value)}`);
  const about = present([
    benchmark,
    fixed,
    scaling,
    `at ${view.timeline.slots[view.slot].label}`,
  ]).join(", ");
  const isNumeric = points.every(({ line }) => typeof line.parameters[parameter] === "number");
  const note = fixed.length ? `With ${fixed.join(", ")}.` : "";
  return (isNumeric ? parameterLines : parameterBars)(view, parameter, points, { about, note });
}

/** @param {View} view */
function parametersSection(view) {
  const charts = Object.keys(view.sample.parameters).map((name) => parameterChart(view, name));
  return section("Across parameters", columns(charts));
}
