// The card around every plot: its caption, its legend and its downloads.

const PAPER = Object.freeze({ width: 760, legendLetters: 38, titleLetters: 105, lineHeight: 17 });
const TALL_PLOT = 480;

/**
 * A trace's `records` gives a CSV row, or a list of them, for each point; `rows` replaces them all.
 * `about` and `bars`, which say what is plotted and what error bars mean, go into the picture.
 * `points` is from `pointPicker`.
 * @param {{title: string, note?: string, about?: string, bars?: string, traces: any[], layout: any,
 *   rows?: () => object[], points?: any, height?: number, footer?: any}} chart
 */
function chartCard({
  title,
  note,
  about,
  bars,
  traces,
  layout,
  rows,
  points,
  height = 300,
  footer,
}) {
  const plot = el("div.plot", { role: "img", "aria-label": title, ...points?.attributes });
  plot.style.height = `${height}px`;
  const hasLegend = layout.showlegend !== false;
  const entries = traces.filter((trace) => hasLegend && trace.name && trace.showlegend !== false);
  const hiding = (entry) => `${title}: ${entry.name}`;
  const groupOf = (trace) => trace.legendgroup ?? trace.name;
  const isHidden = (entry) => currentState().hide.includes(hiding(entry));
  const shown = () => {
    const hidden = entries.filter(isHidden).map(groupOf);
    return traces.filter((trace) => !hidden.includes(groupOf(trace)));
  };

  plot.draw = async () => {
    const isFirst = !plot.layout;
    // The lines that are left may have the whole height.
    const yaxis = entries.some(isHidden) ? { ...layout.yaxis, range: undefined } : layout.yaxis;
    const [data, full] = painted([
      present([shown(), points?.ring?.(shown())]).map(forPlotly),
      themed({ ...layout, yaxis, showlegend: false, uirevision: "zoom is kept" }),
    ]);
    await Plotly.react(plot, data, full, {
      displayModeBar: false,
      responsive: true,
      showTips: false,
    });
    if (!isFirst) return;
    points?.watch(plot, shown);
    await keepZoom(plot, title);
  };
  const toggle = (entry) => {
    const others = currentState().hide.filter((name) => name !== hiding(entry));
    rememberState({ hide: isHidden(entry) ? others : [...others, hiding(entry)] });
    plot.draw();
    return !isHidden(entry);
  };
  const subject = about ?? currentState().study;
  const picture = () => {
    const [xaxis, yaxis] = ["xaxis", "yaxis"].map((axis) => ({
      ...layout[axis],
      range: plot.layout[axis].range,
    }));
    const caption = present([subject, bars]).join(". ");
    const legend = entries.filter((entry) => !isHidden(entry));
    return paperFigure(shown(), { ...layout, xaxis, yaxis }, { title, caption, legend, height });
  };
  const fileName = `${currentState().benchmark ?? currentState().study} ${title}`;
  const words = present([note, bars && `${bars}.`]).join(" ");
  return el(
    height > TALL_PLOT ? "figure.card.chart.tall" : "figure.card.chart",
    {},
    el(
      "figcaption",
      {},
      el("div", {}, el("h2", {}, title), words && el("p.muted.small", {}, words)),
      el(
        "div.actions",
        {},
        svgButton(fileName, picture),
        csvButton(fileName, rows ?? (() => drawnRows(shown(), layout, plot.layout.xaxis))),
      ),
    ),
    plot,
    entries.length > 0 &&
      el(
        "div.legend",
        {},
        entries.map((entry) => legendEntry(entry, !isHidden(entry), toggle)),
      ),
    points?.panel,
    footer,
  );
}

// Gives a plot the zoom that it had when the reader left the page.
async function keepZoom(plot, title) {
  const zoom = history.state?.zooms?.[title];
  if (zoom) await Plotly.relayout(plot, zoom);
  plot.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.includes("range"))) return;
    const ranges = ["xaxis", "yaxis"]
      .filter((axis) => !plot.layout[axis].autorange)
      .map((axis) => [`${axis}.range`, [...plot.layout[axis].range]]);
    rememberInHistory({ zooms: { ...history.state?.zooms, [title]: Object.fromEntries(ranges) } });
  });
}

function forPlotly({ records: _, name, ...trace }) {
  return { ...trace, ...(name && { name: plain(name) }) };
}

// The records of the points in view, each with its line's name and its figure as it is drawn.
function drawnRows(traces, layout, { range, type, autorange }) {
  const [left, right] = range.map((edge) => (type === "log" ? 10 ** edge : edge));
  return traces.flatMap((trace) => {
    const [figures, axis] =
      trace.orientation === "h" ? [trace.x, layout.xaxis] : [trace.y, layout.yaxis];
    const drawn = (index) => (trace.yaxis ? {} : { [`plotted ${axis.label}`]: figures[index] });
    const isInView = (index) =>
      autorange || trace.orientation || (trace.x[index] >= left && trace.x[index] <= right);
    return (trace.records?.() ?? []).flatMap((records, index) =>
      (isInView(index) ? [records].flat() : []).map((record) => ({
        ...(trace.name && { line: trace.name }),
        ...drawn(index),
        ...record,
      })),
    );
  });
}

function legendEntry(trace, isShown, toggle) {
  const { line, marker, mode } = trace;
  const swatch = el(
    "svg",
    { viewBox: "-14 -7 28 14", "aria-hidden": "true" },
    mode.includes("lines") &&
      el("path", { d: "M-14 0H14", "stroke-dasharray": line.dash && "5 3" }),
    mode.includes("markers") &&
      el("path", { d: { ...OUTLINES, ...FAILURE_OUTLINES }[marker.symbol ?? "circle"] }),
  );
  swatch.style.color = String(marker?.line?.color ?? marker?.color ?? line.color);
  const onclick = () => button.setAttribute("aria-pressed", String(toggle(trace)));
  const button = el(
    "button",
    { type: "button", "aria-pressed": String(isShown), title: "Show or hide", onclick },
    swatch,
    trace.name,
  );
  return button;
}

// On white, with a title, and with all the room that the legend needs beside the plot.
function paperFigure(traces, layout, { title, caption, legend, height }) {
  const nameLines = (name) => inLines(name, PAPER.legendLetters);
  const captionLines = inLines(caption, PAPER.titleLetters);
  const top = 52 + captionLines.length * PAPER.lineHeight;
  const names = legend.map(({ name }) => nameLines(name));
  const legendHeight = (names.flat().length + names.length / 2) * PAPER.lineHeight;
  const legendWidth =
    names.length && 70 + 7.5 * extent(names.flat().map(({ length }) => length))[1];
  const data = traces.map((trace) => ({
    ...forPlotly(trace),
    showlegend: legend.includes(trace),
    ...(trace.name && { name: nameLines(trace.name).map(plain).join("<br>") }),
  }));
  const full = themed({
    ...layout,
    width: PAPER.width + legendWidth,
    height: top + Math.max(height + 40, legendHeight + 80),
    margin: { l: 16, r: 28, b: 16, ...layout.margin, t: top },
    title: {
      text: `<b>${plain(title)}</b>`,
      subtitle: { text: captionLines.map(plain).join("<br>"), font: { size: 12 } },
      font: { size: 16, color: colour("text") },
      x: 0.02,
      y: 1,
      yanchor: "top",
      pad: { t: 16 },
    },
    showlegend: legend.length > 0,
    legend: { x: 1.02, y: 1, tracegroupgap: 0, font: { color: colour("text") } },
  });
  return painted({ data, layout: full }, "light");
}

// Plots need their size, so they are drawn once they are in the document.
async function drawCharts(container) {
  const plots = [...container.querySelectorAll(".plot")];
  if (plots.length) await loadPlotly();
  for (const plot of plots) {
    if (plot.isConnected) await plot.draw();
  }
}

function releaseCharts(container) {
  for (const plot of container.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
}
