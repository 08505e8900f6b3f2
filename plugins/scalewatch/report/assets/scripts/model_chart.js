// The scaling model fitted to a case, and what follows from it.

const DEFAULT_EFFICIENCY = "70";

function modelChart(view, model) {
  const lines = view.ofAllCases.filter((line) => model.lines.includes(line.number));
  const points = pointsAt(view.benchmark, lines, model.slot).filter(({ value }) => value != null);
  const { nodes, time, low, high } = model.prediction;
  const { metric, unit } = lines[0];
  const axis = valueAxis(metric, unit, [low, high, ...points.map(({ value }) => value)], "log");
  const interval = `${formatValue(low, unit)} to ${formatValue(high, unit)}`;
  const counts = points.map(({ line }) => line.nodes);
  const measured = lineTrace(
    "measured",
    0,
    counts,
    points.map(({ value }) => axis.scaled(value)),
    points.map(scalingHover),
  );
  const predicted = lineTrace(
    "predicted",
    1,
    [nodes],
    [axis.scaled(time)],
    [hoverText(formatValue(time, unit), interval)],
  );
  const bars = {
    array: [axis.scaled(high - time)],
    arrayminus: [axis.scaled(time - low)],
    color: predicted.marker.color,
    thickness: 1.5,
  };
  const percent = chosenOf(Object.keys(model.largest), view.state.efficiency, DEFAULT_EFFICIENCY);
  const largest = model.largest[percent];
  const law = {
    log: "with communication that grows as log(nodes)",
    linear: "with communication that grows with the nodes",
  }[model.growth];
  const { device, ranks } = lines[0];
  return chartCard({
    title: "Scaling model",
    note: `Amdahl's law${law ? `, ${law}` : ""}, at ${view.timeline.slots[model.slot].label}: ${device}, ${counted(Math.ceil(ranks / lines[0].nodes), "rank")} per node.`,
    traces: [
      guideTrace("model", model.nodes, model.times.map(axis.scaled)),
      { ...measured, mode: "markers" },
      { ...predicted, mode: "markers", error_y: bars },
    ],
    layout: { xaxis: countAxis("nodes", [...counts, nodes]), yaxis: axis.layout },
    rows: () => [
      ...pointRows(view, points),
      {
        ...seriesColumns(lines[0]),
        nodes,
        ranks: null,
        value: time,
        status: "predicted",
        low,
        high,
      },
    ],
    height: 220,
    footer: el(
      "dl.tiles.inset",
      {},
      tile(
        "Serial fraction",
        formatPercent(model.serialFraction),
        `fits within ${formatPercent(model.misfit)}`,
      ),
      tile(
        `${percent}% efficient up to`,
        largest ? counted(largest, "node") : "no limit seen",
        largest > Math.max(...counts) && "extrapolated",
      ),
      tile(`On ${counted(nodes, "node")}`, formatValue(time, unit), `${interval} (90%)`),
    ),
  });
}
