// The card around every plot, and the look that plots share.

const SYMBOLS = [
  "circle",
  "square",
  "diamond",
  "triangle-up",
  "triangle-down",
  "pentagon",
  "hexagon",
];
const PALETTE_SIZE = 8;
// A second vertical axis, on which failures keep to the bottom edge.
const FAILURE_LANE = Object.freeze({
  overlaying: "y",
  range: [0, 1],
  visible: false,
  fixedrange: true,
});

// Lines differ in symbol as well as colour.
function seriesStyle(index) {
  return {
    color: colour(`series-${index % PALETTE_SIZE}`),
    symbol: SYMBOLS[index % SYMBOLS.length],
  };
}

// Plotly reads tags and links in its labels.
function plain(text) {
  return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function hoverText(title, ...lines) {
  return [
    `<b>${plain(title)}</b>`,
    ...present(lines).map((line) => plain(shortened(line, 70))),
  ].join("<br>");
}

function lineTrace(name, index, x, y, hovertext) {
  const { color, symbol } = seriesStyle(index);
  return {
    name: plain(name),
    x,
    y,
    hovertext,
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color, width: 2 },
    marker: { color, symbol, size: 8 },
    cliponaxis: false,
  };
}

// Lying down, so that long names fit. It goes with `barAxis`.
function barTrace(values, labels, hovertext, colours) {
  return {
    type: "bar",
    orientation: "h",
    x: values,
    y: values.map((_, row) => row),
    text: labels.map(plain),
    textposition: "auto",
    textangle: 0,
    outsidetextfont: {
      color: labels.map((label) => colour(label.startsWith("✕") ? "bad" : "text")),
    },
    constraintext: "none",
    cliponaxis: false,
    hovertext,
    hoverinfo: "text",
    marker: { color: colours, cornerradius: 3 },
  };
}

function guideTrace(name, x, y) {
  return {
    name,
    x,
    y,
    mode: "lines",
    hoverinfo: "skip",
    line: { color: colour("muted"), width: 1.5, dash: "dash" },
  };
}

function failureTrace(x, y, hovertext) {
  const marker = { symbol: "x-thin", size: 9, line: { color: colour("bad"), width: 2.5 } };
  return {
    name: "failed",
    x,
    y,
    hovertext,
    hoverinfo: "text",
    mode: "markers",
    marker,
    cliponaxis: false,
  };
}

function isNarrow() {
  return innerWidth < 640;
}

// An axis in the unit that suits the values. `scaled` converts a value for it.
function valueAxis(label, unit, values, scale = "auto", { headroom = false } = {}) {
  const known = values.filter((value) => value != null);
  const [least, most] = known.length ? extent(known) : [0, 0];
  const log = least > 0 && (scale === "log" || (scale === "auto" && most / least > 20));
  const { name, size } = unitFor(log ? Math.sqrt(least * most) : Math.max(-least, most), unit);
  const fromZero = !log && scale !== "fit";
  return {
    scaled: (value) => (value == null ? null : value / size),
    layout: {
      title: { text: plain(name ? `${label} (${name})` : label) },
      type: log ? "log" : "linear",
      rangemode: fromZero ? "tozero" : "normal",
      ...(headroom && fromZero && least >= 0 && most > 0 && { range: [0, (most / size) * 1.22] }),
      ...(log && logTicks(least / size, most / size)),
      exponentformat: "SI",
    },
  };
}

// Plotly would label every digit, in two sizes. A narrow range keeps its ordinary ticks.
function logTicks(least, most) {
  if (most / least < 2) return {};
  const digits =
    most / least > 1000 ? [1] : most / least > 12 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 6, 8];
  const tickvals = [];
  for (let power = Math.floor(Math.log10(least)) - 1; power <= Math.log10(most) + 1; power++) {
    tickvals.push(...digits.map((digit) => Number(`${digit}e${power}`)));
  }
  return {
    tickvals,
    ticktext: tickvals.map((value) => (value >= 1 ? formatCount(value) : String(value))),
  };
}

function countAxis(label, counts) {
  const tickvals = distinct(counts);
  const [least, most] = extent(tickvals);
  return {
    title: { text: plain(label) },
    type: least > 0 && most / least > 4 ? "log" : "linear",
    tickvals,
    ticktext: tickvals.map((count) => (count < 1 ? String(count) : formatCount(count))),
  };
}

// In two lines, broken at the space nearest to the middle.
function wrapped(text, width) {
  const spaces = [...text.matchAll(text.includes(", ") ? /(?<=,) /g : / /g)].map(
    ({ index }) => index,
  );
  if (text.length <= width || !spaces.length) return text;
  const middle = leastBy(spaces, (index) => Math.abs(index - text.length / 2));
  return `${text.slice(0, middle)}<br>${text.slice(middle + 1)}`;
}

// Categories are plotted at 0, 1, ...: plotly would merge equal names and parse others as dates.
function categoryAxis(names) {
  return {
    tickvals: names.map((_, index) => index),
    ticktext: names.map((name) => wrapped(plain(shortened(name, 60)), isNarrow() ? 18 : 36)),
    ticklabelstandoff: 8,
    showgrid: false,
    fixedrange: true,
  };
}

// From the top down.
function barAxis(names) {
  return { ...categoryAxis(names), range: [names.length - 0.4, -0.6] };
}

function themed(layout) {
  const axis = (given = {}) => ({
    gridcolor: colour("grid"),
    linecolor: colour("border"),
    zeroline: false,
    automargin: true,
    ...given,
    title: { standoff: 10, font: { size: 12.5 }, ...given.title },
  });
  return {
    paper_bgcolor: colour("surface"),
    plot_bgcolor: colour("surface"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    margin: { l: 16, r: 28, t: 16, b: 16 },
    legend: {
      orientation: "h",
      x: 0,
      y: 1.02,
      yanchor: "bottom",
      font: { color: colour("text") },
      traceorder: "normal",
    },
    hovermode: "closest",
    hoverlabel: {
      bgcolor: colour("surface"),
      bordercolor: colour("muted"),
      font: { color: colour("text") },
      align: "left",
    },
    // On a touch screen, dragging scrolls the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    bargap: 0.35,
    ...layout,
    xaxis: axis({ showline: true, ...layout.xaxis }),
    yaxis: axis({ ticklabelstandoff: 4, ...layout.yaxis }),
  };
}

// `rows` gives the CSV's records; `onPoint` gets the `customdata` of a clicked point.
function chartCard({ title, note, traces, layout, rows, onPoint, height = 300, footer }) {
  const plot = el("div.plot", { role: "img", "aria-label": title });
  const legendLines =
    (layout.showlegend === false
      ? 0
      : traces.filter((trace) => trace.showlegend !== false).length) / (isNarrow() ? 2 : 5);
  plot.style.height = `${height + Math.min(120, Math.floor(legendLines) * 20)}px`;
  plot.draw = async () => {
    await Plotly.newPlot(plot, traces, structuredClone(themed(layout)), {
      displayModeBar: false,
      responsive: true,
      showTips: false,
    });
    plot.on(
      "plotly_click",
      ({ points: [point] }) => point?.customdata != null && onPoint?.(point.customdata),
    );
  };
  const fileName = `${currentState().benchmark ?? currentState().study} ${title}`;
  return el(
    "figure.card.chart",
    {},
    el(
      "figcaption",
      {},
      el("div", {}, el("h3", {}, title), note && el("p.muted.small", {}, note)),
      el("div.actions", {}, svgButton(fileName, plot), csvButton(fileName, rows)),
    ),
    plot,
    footer,
  );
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
