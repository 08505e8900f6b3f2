// Devices, MIG profiles and device counts side by side, and the ranks within a launch.

/**
 * Each launch's point of a metric. Where it has none, the point says why.
 * @param {View} view
 * @returns {Point[]}
 */
function besideTimes(view, metric, lines = view.ofAllDevices) {
  const [times, points] = [view.points("time", lines), view.points(metric, lines)];
  if (!times.length) return points;
  return times.map((time) => {
    const own = points.filter(({ line }) => launchKey(line) === launchKey(time.line));
    const error = time.error || `it gave no ${metric}`;
    return (
      leastBy(own, ({ value }) => value == null) ?? {
        ...time,
        value: null,
        low: null,
        relative: null,
        error,
        line: { ...time.line, metric },
      }
    );
  });
}

// In each device's colour.
function deviceBars(view, metric, chart) {
  const points = besideTimes(view, metric);
  const known = points.find(({ value }) => value);
  const devices = distinct(points.map(({ line }) => line.device));
  const styleOf = (line) => devices.indexOf(line.device);
  return known && pointBars(view, points, { unit: known.line.unit, styleOf, ...chart });
}

// Under weak scaling a call does more work on more ranks.
function workPerCall(line) {
  return line.scaling === "weak" ? line.ranks : 1;
}

function rateBars(view, metric, { work, ...chart }) {
  return deviceBars(view, metric, { ...chart, read: ({ line }, value) => work(line) / value });
}

function devicesSection(view) {
  const lines = view.ofAllDevices;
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
      ? deviceBars(view, "throughput", { title: "Throughput", note: together })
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
      deviceBars(view, "time", { title: "Time per call" }),
      throughput,
      deviceBars(view, "energy", { title: "Energy per call", note: unlike }),
      rateBars(view, "energy", {
        title: "Work per energy",
        note: unlike,
        label: work,
        unit: "per kJ",
        work: (line) => 1000 * workPerCall(line),
      }),
      ![...LEADING_METRICS, "throughput"].includes(view.metric) &&
        deviceBars(view, view.metric, { title: view.metric }),
    ),
  );
}

// A call takes as long as its slowest rank; the others wait.
function imbalanceChart(view) {
  const lines = view.lines.filter(
    (line) => !line.retired && line.rankValues?.values.some((value) => value > 0),
  );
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
  const yaxis = { ...barAxis(lines.map(name)), showgrid: true };
  const slots = distinct(lines.map((line) => view.timeline.slots[line.rankValues.slot].label));
  return chartCard({
    title: "Time of each rank",
    about: view.subject,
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
      yaxis,
      annotations: figures.map(waiting),
    },
    rows: () =>
      figures.flatMap(({ line, values, slowest }) =>
        values.map((value, rank) => ({
          ...seriesColumns(line),
          rank,
          value,
          share: value / slowest,
        })),
      ),
    height: heightFor(yaxis),
  });
}
