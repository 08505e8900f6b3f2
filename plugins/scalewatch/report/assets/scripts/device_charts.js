// Devices, MIG profiles and device counts side by side, and the ranks within a launch.

// A bar for each point, in its device's colour. Those without a value say why.
function deviceBars(view, points, { title, note, label, unit, read }) {
  const name = namer(points.map(({ line }) => line));
  const devices = distinct(view.ofCase.map((line) => line.device));
  const values = points.map(read);
  const axis = valueAxis(label, unit, values, "linear", { headroom: true });
  const text = (point, value) => {
    if (value != null) return formatValue(value, unit) + (point.line.shared ? " (shared)" : "");
    return isFailure(point)
      ? `✕ ${point.status}`
      : point.line.metric === "time"
        ? point.status
        : "not measured";
  };
  const bars = barTrace(
    values.map((value) => axis.scaled(value) ?? 0),
    points.map((point, index) => text(point, values[index])),
    points.map((point, index) =>
      hoverText(
        text(point, values[index]),
        point.line.placement,
        point.line.components,
        lastLine(point.error),
      ),
    ),
    points.map(({ line }) => seriesStyle(devices.indexOf(line.device)).color),
  );
  return chartCard({
    title,
    note,
    traces: [bars],
    layout: {
      showlegend: false,
      xaxis: axis.layout,
      yaxis: barAxis(points.map(({ line }) => name(line))),
    },
    rows: () =>
      pointRows(view, points).map((row, index) => ({
        ...row,
        [`${label} (${unit})`]: values[index],
      })),
    height: 90 + points.length * 34,
  });
}

// Each placement's point of a metric, or one without a value where it has none.
function besideTimes(view, metric) {
  const [times, points] = [view.points("time", view.ofCase), view.points(metric, view.ofCase)];
  if (!times.length) return points;
  return times.map((time) => {
    const same = points.find(
      ({ line, value }) => value != null && launchKey(line) === launchKey(time.line),
    );
    return same ?? { ...time, value: null, line: { ...time.line, metric } };
  });
}

function metricBars(view, metric, title, note) {
  const points = besideTimes(view, metric);
  const known = points.find(({ value }) => value != null);
  return (
    known &&
    deviceBars(view, points, {
      title,
      note,
      label: metric,
      unit: known.line.unit,
      read: ({ value }) => value,
    })
  );
}

// Under weak scaling a call does more work on more ranks.
function workPerCall(line) {
  return line.scaling === "weak" ? line.ranks : 1;
}

function rateBars(view, metric, { work, title, note, label, unit }) {
  const points = besideTimes(view, metric);
  const read = ({ line, value }) => (value ? work(line) / value : null);
  return points.some(read) && deviceBars(view, points, { title, note, label, unit, read });
}

function devicesSection(view) {
  const lines = view.ofCase;
  if (
    distinct(lines.map((line) => `${line.device} ${line.devices_per_node} ${line.copies}`)).length <
    2
  )
    return null;
  const together = lines.some((line) => line.copies > 1) && "Of all copies together.";
  const work = lines[0].scaling === "weak" ? "rank-sized calls" : "calls";
  const components = distinct(
    present(view.points("energy", lines).map(({ line }) => line.components)),
  );
  const unlike =
    components.length > 1 &&
    `These count different parts (${components.join("; ")}), so not all can be compared.`;
  const measuredCount = (metric) =>
    view.points(metric, lines).filter(({ value }) => value != null).length;
  // A benchmark's own throughput, in images or tokens, says more than calls per second.
  const throughput =
    measuredCount("throughput") >= measuredCount("time")
      ? metricBars(view, "throughput", "Throughput", together)
      : rateBars(view, "time", {
          title: "Throughput",
          note: together,
          label: work,
          unit: "per s",
          work: (line) => line.copies * workPerCall(line),
        });
  return section(
    "Devices side by side",
    columns(
      metricBars(view, "time", "Time per call"),
      throughput,
      metricBars(view, "energy", "Energy per call", unlike),
      rateBars(view, "energy", {
        title: "Work per energy",
        note: unlike,
        label: work,
        unit: "per kJ",
        work: (line) => 1000 * workPerCall(line),
      }),
      ![...LEADING_METRICS, "throughput"].includes(view.metric) &&
        metricBars(view, view.metric, view.metric),
    ),
  );
}

// A call takes as long as its slowest rank; the others wait.
function imbalanceChart(view) {
  const lines = view.lines.filter((line) => line.rankValues?.values.some((value) => value > 0));
  if (!lines.length) return null;
  const name = namer(lines);
  const figures = lines.map((line) => {
    const { values } = line.rankValues;
    const [slowest, mean] = [
      extent(values)[1],
      values.reduce((sum, value) => sum + value) / values.length,
    ];
    return { line, values, slowest, mean };
  });
  const dots = ({ line, values, slowest }, row) => ({
    ...lineTrace(
      name(line),
      row,
      values.map((value) => value / slowest),
      values.map(() => row),
      values.map((value, rank) => hoverText(formatValue(value, "s"), `rank ${rank}`)),
    ),
    mode: "markers",
    marker: {
      color: translucent(seriesStyle(row).color, 0.6),
      size: 11,
      line: { color: seriesStyle(row).color, width: 1 },
    },
  });
  const waiting = ({ mean, slowest }, row) => ({
    x: 1,
    xref: "paper",
    xanchor: "left",
    y: row,
    showarrow: false,
    xshift: 4,
    text: `${formatPercent(1 - mean / slowest)} idle`,
  });
  const least = extent(figures.map(({ values, slowest }) => extent(values)[0] / slowest))[0];
  const slots = distinct(lines.map((line) => view.timeline.slots[line.rankValues.slot].label));
  return chartCard({
    title: "Time of each rank",
    note: `A dot for each rank, at ${slots.join(", ")}. The others wait for the slowest.`,
    traces: figures.map(dots),
    layout: {
      showlegend: false,
      margin: { l: 16, r: 76, t: 12, b: 16 },
      xaxis: {
        label: "share of the slowest rank's time",
        tickformat: ".0%",
        range: [Math.min(0.8, least - 0.03), 1.01],
      },
      yaxis: { ...barAxis(lines.map(name)), showgrid: true },
      annotations: figures.map(waiting),
    },
    rows: () =>
      figures.flatMap(({ line, values }) =>
        values.map((value, rank) => ({ ...seriesColumns(line), rank, value })),
      ),
    height: 90 + lines.length * 32,
  });
}
