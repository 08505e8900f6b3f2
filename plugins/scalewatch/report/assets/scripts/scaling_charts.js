// Strong and weak scaling at one commit.

// Node counts where they tell the placements apart, else ranks, else cores or devices.
function sizeAxis(curves) {
  const tellsApart = (key) =>
    curves.every(
      (curve) =>
        distinct(curve.map(({ line }) => line[key])).length >=
        distinct(curve.map(({ line }) => line.workers ?? line.placement)).length,
    );
  const onDevices = distinct(
    curves.map(([{ line }]) => (line.device === "cpu" ? "cores" : "devices")),
  );
  const preferred = onDevices.includes("cores") ? ["nodes", "ranks"] : ["nodes"];
  const key =
    preferred.find(tellsApart) ??
    (curves.flat().every(({ line }) => line.workers) ? "workers" : "ranks");
  // Only lines of the primary metric know their cores or devices.
  const sizes = new Map(curves.flat().map(({ line }) => [line.placement, line[key]]));
  const of = ({ line }) => line[key] ?? sizes.get(line.placement);
  return {
    of,
    layout: countAxis(key === "workers" ? onDevices.join(" or ") : key, curves.flat().map(of)),
  };
}

function curvesOf(view, lines) {
  const points = view.points(view.primary, lines).sort((a, b) => a.line.workers - b.line.workers);
  const curves = groupsOf(points, ({ line }) => line.curve);
  return curves.filter((curve) => curve.length > 1 && curve.some(({ value }) => value != null));
}

// The lines of the case with the other kind of scaling and the most similar parameters.
function counterpart(view) {
  const { scaling, parameters } = view.ofCase[0];
  const others = view.ofAllCases.filter(
    (line) => scaling && line.scaling && line.scaling !== scaling,
  );
  const differences = (line) =>
    Object.keys(parameters).filter((key) => parameters[key] !== line.parameters[key]).length;
  const nearest = leastBy(others, differences);
  return others.filter((line) => line.case === nearest.case);
}

function pointRows(view, points) {
  return points.map(({ line, value, speedup, efficiency, status }) => ({
    ...seriesColumns(line),
    commit: view.timeline.slots[view.slot].commit,
    value,
    ...(line.workers && { speedup, efficiency }),
    status,
    ...(line.components && { components: line.components, shared: line.shared }),
  }));
}

function scalingHover({ line, value, speedup, efficiency }) {
  if (efficiency == null) return "";
  return hoverText(
    formatValue(value, line.unit),
    line.placement,
    `speed-up ${speedup.toFixed(2)}×, efficiency ${formatPercent(efficiency)}`,
  );
}

// Along the bottom edge, at the placement's size.
function failuresAlong(points, size) {
  const failed = points.filter(isFailure);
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
    }
  );
}

function curveChart(view, curves, { title, note, name, read, ideal, yaxis, firstColour = 0 }) {
  const size = sizeAxis(curves);
  const guides = curves
    .map((curve) => curve.filter(({ efficiency }) => efficiency))
    .map((curve) => [curve.map(size.of), curve.map(ideal)]);
  const outline = ([x, y]) => JSON.stringify([x, y.map((value) => value.toPrecision(2))]);
  return chartCard({
    title,
    note,
    traces: present([
      groupsOf(guides, outline).map(([[x, y]], index) => ({
        ...guideTrace("ideal", x, y),
        showlegend: index === 0,
        legendgroup: "ideal",
      })),
      curves.map((curve, index) =>
        lineTrace(
          name(curve[0].line),
          firstColour + index,
          curve.map(size.of),
          curve.map(read),
          curve.map(scalingHover),
        ),
      ),
      // A failed case has only a time, whatever its figure of merit.
      failuresAlong(
        view
          .points("time", view.ofAllCases)
          .filter(({ line }) => curves.some(([first]) => first.line.case === line.case)),
        size,
      ),
    ]),
    layout: {
      showlegend: true,
      xaxis: size.layout,
      yaxis: yaxis(size.layout.type === "log"),
      yaxis2: FAILURE_LANE,
    },
    rows: () => pointRows(view, curves.flat()),
  });
}

// A speed-up for a fixed problem. For a growing one, the figure: a time should stay flat.
function scalingChart(view, curves, firstColour) {
  if (!curves.length) return null;
  const { scaling, metric, unit, better, case: note } = curves[0][0].line;
  const name = namer(
    curves.map(([{ line }]) => line),
    (line) => line.device,
  );
  if (scaling === "weak") {
    const axis = valueAxis(
      metric,
      unit,
      curves.flat().map(({ value }) => value),
    );
    const [read, ideal] = [
      ({ value }) => axis.scaled(value),
      ({ value, efficiency }) => axis.scaled(better === "higher" ? value / efficiency : value * efficiency),
    ];
    return curveChart(view, curves, {
      title: "Weak scaling",
      note,
      name,
      read,
      ideal,
      yaxis: () => axis.layout,
      firstColour,
    });
  }
  const ideal = ({ speedup, efficiency }) => speedup / efficiency;
  return curveChart(view, curves, {
    title: scaling ? "Strong scaling" : "Speed-up",
    note,
    name,
    firstColour,
    read: ({ speedup }) => speedup,
    ideal,
    yaxis: (log) =>
      valueAxis(
        "speed-up",
        "",
        curves.flat().flatMap((point) => [point.speedup, ideal(point) || null]),
        log ? "log" : "linear",
      ).layout,
  });
}

function efficiencyChart(view, curves) {
  if (!curves.length) return null;
  return curveChart(view, curves, {
    title: "Parallel efficiency",
    note: "Against the smallest placement.",
    name: namer(
      curves.map(([{ line }]) => line),
      (line) => present([line.scaling, line.device]).join(", "),
    ),
    read: ({ efficiency }) => efficiency,
    ideal: () => 1,
    yaxis: () => ({ label: "efficiency", tickformat: ".0%", rangemode: "tozero" }),
  });
}

// Any other metric against the size of the placement.
function metricChart(view, metric, title, note) {
  const points = view.points(metric).filter(({ value }) => value != null);
  const curves = groupsOf(points, ({ line }) =>
    JSON.stringify([line.device, line.testbed, line.version, line.components]),
  );
  if (!curves.some((curve) => curve.length > 1)) return null;
  const workers = new Map(
    view.lines.filter((line) => line.workers).map((line) => [line.placement, line.workers]),
  );
  const sized = curves.map((curve) =>
    curve.map((point) => ({
      ...point,
      line: { ...point.line, workers: workers.get(point.line.placement) },
    })),
  );
  const size = sizeAxis(sized);
  const axis = valueAxis(
    metric,
    points[0].line.unit,
    points.map(({ value }) => value),
  );
  const name = namer(
    curves.map(([{ line }]) => line),
    (line) => line.device,
  );
  const hover = ({ line, value }) =>
    hoverText(
      formatValue(value, line.unit),
      line.placement,
      line.shared && "shared with other jobs",
    );
  const trace = (curve, index) => {
    const ordered = curve.toSorted((a, b) => size.of(a) - size.of(b));
    const label = name(curve[0].line) + (curve.some(({ line }) => line.shared) ? " (shared)" : "");
    return lineTrace(
      label,
      index,
      ordered.map(size.of),
      ordered.map(({ value }) => axis.scaled(value)),
      ordered.map(hover),
    );
  };
  return chartCard({
    title: `${title} against ${size.layout.label}`,
    note,
    traces: present([sized.map(trace), failuresAlong(view.points("time"), size)]),
    layout: { showlegend: true, xaxis: size.layout, yaxis: axis.layout, yaxis2: FAILURE_LANE },
    rows: () => pointRows(view, points),
  });
}

function scalingSection(view) {
  const [own, other] = [curvesOf(view, view.lines), curvesOf(view, counterpart(view))];
  const isShown = (model) =>
    [...view.lines, ...counterpart(view)].some((line) => model.lines.includes(line.number));
  const models = view.benchmark.models.filter(isShown);
  const efficiencies = Object.keys(models[0]?.largest ?? {});
  const charts = columns(
    scalingChart(view, own, 0),
    scalingChart(view, other, own.length),
    efficiencyChart(view, [...own, ...other]),
    ![view.primary, "energy"].includes(view.metric) && metricChart(view, view.metric, view.metric),
    models.map((model) => modelChart(view, model)),
  );
  if (!charts) return null;
  const threshold = chosenOf(efficiencies, view.state.efficiency, DEFAULT_EFFICIENCY);
  const lacksModel = !models.length && own.length > 0 && own[0][0].line.scaling !== "weak";
  return el(
    "section.block",
    {},
    el(
      "div.block-heading",
      {},
      el("h2", {}, "Scaling"),
      choice(
        "Efficiency to keep",
        "efficiency",
        efficiencies.map((percent) => [percent, `${percent}%`]),
        threshold,
      ),
    ),
    charts,
    lacksModel &&
      el("p.muted.small", {}, "No scaling model is fitted to fewer than three node counts."),
  );
}
