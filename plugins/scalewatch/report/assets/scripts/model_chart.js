// The scaling models at the chosen commit, in one plot, and what follows from them.

const LAWS = {
  log: "Amdahl's law, with communication that grows as log(nodes)",
  linear: "Amdahl's law, with communication that grows with the nodes",
};

/**
 * Each model that stands for the chosen slot, with the points that were measured there.
 * @param {View} view
 * @param {Point[][]} curves
 */
function modelsAt(view, curves) {
  const measured = curves.flat().filter(({ value }) => value != null);
  const fits = view.benchmark.models
    .filter((model) => model.slots.includes(view.slot))
    .map((model) => ({
      model,
      points: measured.filter(({ line }) => model.lines.includes(line.id)),
    }))
    .filter(({ points }) => points.length)
    .map((fit) => ({ ...fit, line: fit.points[0].line }))
    .sort((a, b) => view.styleOf(a.line) - view.styleOf(b.line));
  const name = namer(
    fits.map(({ line }) => line),
    (line) =>
      present([
        line.device,
        `${counted(Math.ceil(line.ranks / line.nodes), "rank")} per node`,
        line.threads > 1 && counted(line.threads, "thread"),
        line.devices_per_node > 1 && `${line.devices_per_node} devices per node`,
        line.copies > 1 && `${line.copies} copies`,
        line.variant,
      ]),
  );
  const isAmbiguous = distinct(fits.map(({ line }) => sideKey(line))).length < fits.length;
  return fits.map((fit, index) => ({
    ...fit,
    name: name(fit.line),
    style: isAmbiguous ? index : view.styleOf(fit.line),
  }));
}

function modelTraces(view, { model, points, line, name, style }, axis) {
  const { nodes, time, low, high } = model.prediction;
  const { color, symbol } = seriesStyle(style);
  const dots = (x, y, texts) => ({
    ...lineTrace(name, style, x, y.map(axis.scaled), texts),
    mode: "markers",
  });
  const interval = `${formatValue(low, line.unit)} to ${formatValue(high, line.unit)}`;
  const predicted = { nodes, ranks: null, value: time, low, high, status: "predicted" };
  return [
    {
      ...guideTrace(name, model.nodes, model.values.map(axis.scaled)),
      line: { color, width: 1.25, dash: "dash" },
      showlegend: false,
    },
    {
      ...dots(
        [nodes],
        [time],
        [hoverText(`predicted: ${formatValue(time, line.unit)}`, interval, name)],
      ),
      marker: { color, symbol: `${symbol}-open`, size: 8 },
      error_y: {
        array: [axis.scaled(high - time)],
        arrayminus: [axis.scaled(time - low)],
        color,
        thickness: 1.25,
      },
      showlegend: false,
      records: () => [{ ...seriesColumns(line), ...predicted }],
    },
    {
      ...dots(
        points.map((point) => point.line.nodes),
        points.map(({ value }) => value),
        points.map(pointHover),
      ),
      records: () => pointRows(view, points),
    },
  ];
}

function modelTiles(fit) {
  const { serialFraction, misfit, prediction } = fit.model;
  const [time, low, high] = ["time", "low", "high"].map((key) =>
    formatValue(prediction[key], fit.line.unit),
  );
  return el(
    "dl.tiles.inset",
    {},
    tile("Serial fraction", formatPercent(serialFraction), `fits within ${formatPercent(misfit)}`),
    tile(`On ${counted(prediction.nodes, "node")}`, time, `${low} to ${high} (90%)`),
  );
}

function modelsTable(fits) {
  const multiple = commonUnit(
    fits.map(({ model }) => model.prediction.time),
    fits[0].line.unit,
  );
  const predicted = ({ model: { prediction } }) => {
    const [time, low, high] = ["time", "low", "high"].map((key) =>
      formatIn(prediction[key], multiple),
    );
    return twoLines(time, `${low} to ${high}`);
  };
  return table(
    {
      Model: ["name across", ({ name }) => breakable(name)],
      "Serial fraction": numberColumn(({ model }) => model.serialFraction, formatPercent),
      "Fits within": numberColumn(({ model }) => model.misfit, formatPercent, "wide"),
      Communication: ["wide muted", ({ model }) => model.growth ?? "none"],
      "Predicted for": numberColumn(
        ({ model }) => model.prediction.nodes,
        (nodes) => counted(nodes, "node"),
      ),
      "Prediction (90%)": ["number", predicted, ({ model }) => model.prediction.time],
    },
    fits,
  );
}

// A page shows a case beside its strong or weak counterpart, so each block names its own.
function subjectOf(line) {
  return line.case ? `${line.benchmark} (${line.case})` : line.benchmark;
}

function modelNote(view, fits) {
  const label = (slot) => view.timeline.slots[slot].label;
  const elsewhere = distinct(fits.map(({ model }) => model.slot)).filter(
    (slot) => slot !== view.slot,
  );
  const law = (fits.length === 1 && LAWS[fits[0].model.growth]) || "Amdahl's law";
  const shared = `. Fitted at ${elsewhere.map(label).join(", ")}, whose figures agree with these within their noise`;
  return `${law}, at ${label(view.slot)}${elsewhere.length ? shared : ""}`;
}

/**
 * @param {View} view
 * @param {Point[][]} curves those of the case whose size stays the same
 */
function modelBlock(view, curves) {
  if (!curves.length) return null;
  const fits = modelsAt(view, curves);
  if (!fits.length) {
    const isOlder = view.benchmark.models.some(({ lines }) => lines.includes(curves[0][0].line.id));
    const text = isOlder
      ? `No scaling model was fitted at this ${slotNoun(view.timeline)}.`
      : "No scaling model is fitted to fewer than three node counts.";
    return el("p.muted.small", {}, text);
  }
  const reach = fits.flatMap(({ model, points }) => [
    model.prediction.low,
    model.prediction.high,
    ...points.map(({ value }) => value),
  ]);
  const axis = valueAxis(fits[0].line.metric, fits[0].line.unit, reach, "log");
  const counts = fits.flatMap(({ model, points }) => [
    model.prediction.nodes,
    ...points.map(({ line }) => line.nodes),
  ]);
  return [
    el("div.block-heading", {}, el("h2", {}, "Model")),
    chartCard({
      title: "Scaling model",
      note: `${subjectOf(fits[0].line)}. ${modelNote(view, fits)}.`,
      about: `${subjectOf(fits[0].line)}. ${modelNote(view, fits)}`,
      bars: "Dashes are the model. A hollow point is a prediction from the last measured time, with its 90% interval",
      traces: fits.flatMap((fit) => modelTraces(view, fit, axis)),
      layout: { xaxis: countAxis("nodes", counts), yaxis: axis.layout },
      height: fits.length > 6 ? 420 : 260,
      footer: fits.length === 1 && modelTiles(fits[0]),
    }),
    fits.length > 1 && modelsTable(fits),
  ];
}
