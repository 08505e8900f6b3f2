// Strong and weak scaling at one commit.

const GAIN_BASIS = "Against each curve's smallest placement";

/**
 * Node counts where they tell the placements apart, else ranks, else cores or devices.
 * @param {Point[][]} curves
 */
function sizeAxis(curves) {
  const count = (curve, key) => distinct(curve.map(({ line }) => line[key])).length;
  const tellsApart = (key) => curves.every((curve) => count(curve, key) >= count(curve, "workers"));
  const onDevices = distinct(
    curves.map(([{ line }]) => (line.device === "cpu" ? "cores" : "devices")),
  );
  const preferred = onDevices.includes("cores") ? ["nodes", "ranks"] : ["nodes"];
  const key = preferred.find(tellsApart) ?? "workers";
  const of = ({ line }) => line[key];
  return {
    of,
    layout: countAxis(key === "workers" ? onDevices.join(" or ") : key, curves.flat().map(of)),
  };
}

/**
 * None where every curve is a single point.
 * @param {View} view
 * @returns {Point[][]}
 */
function curvesOf(view, metric, lines = view.lines) {
  const points = view.points(metric, lines).sort((a, b) => a.line.workers - b.line.workers);
  const curves = groupsOf(points, ({ line }) => line.curve)
    .filter((curve) => curve.some(({ value }) => value != null))
    .sort(([a], [b]) => view.styleOf(a.line) - view.styleOf(b.line));
  return curves.some((curve) => curve.length > 1) ? curves : [];
}

/**
 * The lines of the case with the other kind of scaling and the most similar parameters.
 * @param {View} view
 */
function counterpart(view) {
  const { scaling, parameters } = view.sample;
  const others = view.ofAllCases.filter(
    (line) => scaling && line.scaling && line.scaling !== scaling,
  );
  const differences = (line) =>
    Object.keys(parameters).filter((key) => parameters[key] !== line.parameters[key]).length;
  const nearest = leastBy(others, differences);
  return others.filter((line) => line.case === nearest.case);
}

/**
 * @param {View} view
 * @param {Point[]} points
 */
function pointRows(view, points, bars = undefined) {
  return points.map((point) => {
    const { line, slot, value, speedup, efficiency, relative, status } = point;
    return {
      ...seriesColumns(line),
      commit: view.timeline.slots[slot].commit,
      value,
      ...bars?.columns(point),
      ...(line.speedup && { speedup, efficiency }),
      ...(line.relative && { relative }),
      status,
      ...(line.components && { components: line.components, shared: line.shared }),
    };
  });
}

/** @param {Point} point */
function pointHover({ line, value, speedup, efficiency }) {
  return hoverText(
    formatValue(value, line.unit),
    line.case,
    line.placement,
    line.machine,
    efficiency != null &&
      `speed-up ${formatFactor(speedup)}, efficiency ${formatPercent(efficiency)}`,
    line.shared && "shared with other jobs",
  );
}

// Along the bottom edge, at the placement's size. A failed case has only a time.
function failuresAlong(view, curves, size) {
  const cases = curves.map(([{ line }]) => line.case);
  const failed = view
    .points("time", view.ofAllCases)
    .filter((point) => isFailure(point) && cases.includes(point.line.case));
  const texts = failed.map(({ line, status, error }) =>
    hoverText(status, line.placement, lastLine(error)),
  );
  return (
    failed.length > 0 && {
      ...failureTrace(
        failed.map(size.of),
        failed.map(() => 0.04),
        texts,
      ),
      yaxis: "y2",
      records: () => pointRows(view, failed),
    }
  );
}

// The dashed lines of perfect scaling. Curves that start alike share one.
function idealTraces(curves, size, ideal) {
  const guides = curves
    .map((curve) => curve.filter(({ efficiency }) => efficiency))
    .map((curve) => [curve.map(size.of), curve.map(ideal)]);
  const start = ([[x], [y]]) => JSON.stringify([x, y?.toPrecision(2)]);
  const longest = groupsOf(guides, start).map((same) => leastBy(same, ([x]) => -x.at(-1)));
  return longest.map(([x, y], index) => ({
    ...guideTrace("ideal", x, y),
    showlegend: index === 0,
  }));
}

/**
 * `read` gives what is plotted for a point with a value, and `yaxis` hears if x is logarithmic.
 * @param {View} view
 * @param {Point[][]} curves
 */
function curveChart(view, curves, { title, note = "", basis = "", read, ideal = null, yaxis }) {
  const size = sizeAxis(curves);
  const name = curveNamer(curves.map(([{ line }]) => line));
  const bars = errorBarsFor(curves.flat());
  // Curves of another case or make-up must not take the colour of the first.
  const isAmbiguous = distinct(curves.map(([{ line }]) => sideKey(line))).length < curves.length;
  const trace = (curve, index) => {
    const style = isAmbiguous ? index : view.styleOf(curve[0].line);
    const label = name(curve[0].line) + (curve.some(({ line }) => line.shared) ? " (shared)" : "");
    const figures = curve.map((point) => (point.value == null ? null : read(point, point.value)));
    return {
      ...lineTrace(label, style, curve.map(size.of), figures, curve.map(pointHover)),
      error_y: bars.along(curve, read, seriesStyle(style).color),
      records: () => pointRows(view, curve, bars),
    };
  };
  const cases = distinct(curves.map(([{ line }]) => line.case));
  return chartCard({
    title: title(size.layout.label),
    note,
    about: `${curves[0][0].line.benchmark}${cases[0] && ` (${cases.join("; ")})`}, at ${view.timeline.slots[view.slot].label}`,
    bars: present([basis, bars.meaning]).join(". "),
    traces: present([
      ideal && idealTraces(curves, size, ideal),
      curves.map(trace),
      failuresAlong(view, curves, size),
    ]),
    layout: { xaxis: size.layout, yaxis: yaxis(size.layout.type === "log"), yaxis2: FAILURE_LANE },
    height: curves.length > 6 ? 420 : 300,
  });
}

// The figure itself, so that the faster machine shows. Under weak scaling, with its ideal.
function figureChart(view, curves, title = curves[0]?.[0].line.metric) {
  if (!curves.length) return null;
  const { metric, unit, better, scaling, efficiency, case: details } = curves[0][0].line;
  const isWeak = scaling === "weak" && efficiency;
  const axis = valueAxis(
    metric,
    unit,
    curves.flat().map(({ value }) => value),
  );
  const ideal = ({ value, efficiency }) =>
    axis.scaled(better === "higher" ? value / efficiency : value * efficiency);
  return curveChart(view, curves, {
    title: (size) => (isWeak ? "Weak scaling" : `${title} against ${size}`),
    note: present([details && `${details}.`, betterWay(better)]).join(" "),
    read: (_point, value) => axis.scaled(value),
    ideal: isWeak && ideal,
    yaxis: () => axis.layout,
  });
}

// What a point's speed-up or efficiency would be at another value.
function gainAt(key) {
  return (point, value) => {
    const ratio = point.line.better === "higher" ? value / point.value : point.value / value;
    return point[key] == null ? null : point[key] * ratio;
  };
}

function speedupChart(view, curves) {
  if (!curves.length || curves[0][0].line.scaling === "weak") return null;
  const { scaling, case: note } = curves[0][0].line;
  const ideal = ({ speedup, efficiency }) => speedup / efficiency;
  const reach = curves.flat().flatMap((point) => [point.speedup, ideal(point) || null]);
  return curveChart(view, curves, {
    title: () => (scaling ? "Strong scaling" : "Speed-up"),
    note: note && `${note}.`,
    basis: GAIN_BASIS,
    read: gainAt("speedup"),
    ideal,
    yaxis: (log) => valueAxis("speed-up", "", reach, log ? "log" : "linear").layout,
  });
}

function efficiencyChart(view, curves) {
  if (!curves.length) return null;
  return curveChart(view, curves, {
    title: () => "Parallel efficiency",
    basis: GAIN_BASIS,
    read: gainAt("efficiency"),
    ideal: () => 1,
    yaxis: () => ({ label: "efficiency", tickformat: ".0%", rangemode: "tozero" }),
  });
}

/**
 * A row for each machine or variant, and a column for each size. The best of a size is bold.
 * @param {Point[][]} curves
 */
function sizesTable(curves) {
  if (curves.length < 2) return null;
  const size = sizeAxis(curves);
  const name = curveNamer(curves.map(([{ line }]) => line));
  const { metric, unit, better } = curves[0][0].line;
  const cost = ({ value }) => (value == null ? Infinity : better === "lower" ? value : -value);
  const bestAt = (points, count) =>
    leastBy(
      points.filter((point) => size.of(point) === count),
      cost,
    );
  const multiple = commonUnit(
    curves.flat().map(({ value }) => value),
    unit,
  );
  const column = (count) => {
    const cell = (curve) => {
      const point = bestAt(curve, count);
      if (point?.value == null) return valueCell(point);
      const isBest = point === bestAt(curves.flat(), count);
      return el(isBest ? "strong" : "span", {}, formatNumber(point.value / multiple.size));
    };
    return [formatCount(count), ["number", cell, (curve) => bestAt(curve, count)?.value]];
  };
  const counts = distinct(curves.flat().map(size.of)).sort((a, b) => a - b);
  const isOneMachine = distinct(curves.map(([{ line }]) => line.machine)).length === 1;
  const layout = [
    [isOneMachine ? "Curve" : "Machine", ["name", ([{ line }]) => breakable(name(line))]],
    ...counts.map(column),
  ];
  const what = multiple.name ? `${metric} (${multiple.name})` : metric;
  return el(
    "div.stack.matrix",
    {},
    el("p.muted", {}, `${what} by ${size.layout.label}. The best of each column is bold.`),
    table(layout, curves, { id: "sizes" }),
  );
}

/** @param {View} view */
function scalingSection(view) {
  const { primary } = view.benchmark;
  const [own, other] = [view.lines, counterpart(view)].map((lines) =>
    curvesOf(view, primary, lines),
  );
  // Energy has a section of its own.
  const chosen = [primary, "energy"].includes(view.metric) ? [] : curvesOf(view, view.metric);
  const [fixed, growing] = view.sample.scaling === "weak" ? [other, own] : [own, other];
  if (![own, other, chosen].flat().length) return null;
  return section(
    "Scaling",
    figureChart(view, chosen),
    own.length > 1
      ? [
          figureChart(view, own),
          sizesTable(chosen.length ? chosen : own),
          columns(
            figureChart(view, other),
            speedupChart(view, fixed),
            efficiencyChart(view, [...own, ...other]),
          ),
        ]
      : columns(
          figureChart(view, fixed),
          speedupChart(view, fixed),
          figureChart(view, growing),
          efficiencyChart(view, [...own, ...other]),
        ),
    sizeBlock(view),
    modelBlock(view, fixed),
  );
}
