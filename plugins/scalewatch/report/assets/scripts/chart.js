// The traces, the axes and the look that plots share.

// Plotly's symbols, as the legend draws them.
const OUTLINES = {
  circle: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0",
  square: "M-3-3H3V3H-3Z",
  diamond: "M0-4L4 0L0 4L-4 0Z",
  "triangle-up": "M0-3.5L3.5 2.5H-3.5Z",
  "triangle-down": "M0 3.5L3.5-2.5H-3.5Z",
  cross: "M-0.5-4H0.5V-0.5H4V0.5H0.5V4H-0.5V0.5H-4V-0.5H-0.5Z",
  hourglass: "M-3-3H3L-3 3H3Z",
};
const FAILURE_OUTLINES = {
  "x-thin": "M-4-4L4 4M4-4L-4 4",
  "square-x": "M-4-4L4 4M4-4L-4 4M-4-4H4M4-4V4M4 4H-4M-4 4V-4",
};
const SYMBOLS = Object.keys(OUTLINES);
const PALETTE_SIZE = 8;
const DASHES = [undefined, "dash", "dot", "dashdot"];
// A second vertical axis, on which failures keep to the bottom edge.
const FAILURE_LANE = Object.freeze({
  overlaying: "y",
  range: [0, 1],
  visible: false,
  fixedrange: true,
});

// Lines differ in symbol as well as colour, and in their dashes once the colours are used up.
function seriesStyle(index) {
  return {
    color: colour(`series-${index % PALETTE_SIZE}`),
    symbol: SYMBOLS[index % SYMBOLS.length],
    dash: DASHES[Math.floor(index / PALETTE_SIZE) % DASHES.length],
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

function lineTrace(name, index, x, y, hovertext = undefined) {
  const { color, symbol, dash } = seriesStyle(index);
  return {
    name,
    x,
    y,
    hovertext,
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color, width: 2, dash },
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
    textposition: values.map((value) => (value ? "auto" : "outside")),
    insidetextanchor: "start",
    textangle: 0,
    outsidetextfont: { color: colour("text") },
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

function verticalRule(x, tone) {
  const line = { color: colour(tone), width: 1.5, dash: "dot" };
  return { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, layer: "below", line };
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
      label: name ? `${label} (${name})` : label,
      type: log ? "log" : "linear",
      rangemode: fromZero ? "tozero" : "normal",
      ...(headroom && fromZero && least >= 0 && most > 0 && { range: [0, (most / size) * 1.22] }),
      ...(headroom && !fromZero && most > least && roomAround(least / size, most / size, log)),
      ...(log && logTicks(least / size, most / size)),
      exponentformat: "SI",
    },
  };
}

// Keeps the lines clear of the labels along the top, and of the failures along the bottom.
function roomAround(least, most, log) {
  const [low, high] = [least, most].map(log ? Math.log10 : Number);
  return { range: [low - 0.15 * (high - low), high + 0.18 * (high - low)] };
}

// Plotly would label every digit, in two sizes. A narrow range keeps its ordinary ticks.
function logTicks(least, most) {
  if (most / least < 3) return {};
  const isSparse = most / least > 12 || isNarrow();
  const digits = most / least > 1000 ? [1] : isSparse ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 6, 8];
  const tickvals = [];
  for (let power = Math.floor(Math.log10(least)) - 1; power <= Math.log10(most) + 1; power++) {
    tickvals.push(...digits.map((digit) => Number(`${digit}e${power}`)));
  }
  return {
    tickvals,
    ticktext: tickvals.map((value) => (value >= 1 ? formatCount(value) : String(value))),
  };
}

// Labelled at the counts themselves, as far as there is room. Powers of two get it first.
function countAxis(label, counts) {
  const [least, most] = extent(counts);
  const log = least > 0 && most / least > 4;
  const place = log ? Math.log : Number;
  const room = (place(most) - place(least)) / (isNarrow() ? 7 : 12);
  const isRound = (count) => Number(Number.isInteger(Math.log2(count)));
  const tickvals = [];
  for (const count of distinct(counts).sort((a, b) => isRound(b) - isRound(a) || a - b)) {
    if (tickvals.every((tick) => Math.abs(place(tick) - place(count)) >= room))
      tickvals.push(count);
  }
  return {
    label,
    type: log ? "log" : "linear",
    tickvals,
    ticktext: tickvals.map((count) => (count < 1 ? String(count) : formatCount(count))),
  };
}

// Broken at spaces where it can be, or else between the parts of a name.
function inLines(text, width) {
  const ways = [`\\S.{0,${width - 1}}(?=\\s|$)`, `\\S{4,${width - 1}}[._/]`, `\\S{${width}}`];
  return text.match(new RegExp(ways.join("|"), "g")) ?? [];
}

// Categories are plotted at 0, 1, ...: plotly would merge equal names and parse others as dates.
function categoryAxis(names) {
  return {
    tickvals: names.map((_, index) => index),
    ticktext: names.map((name) =>
      inLines(name, isNarrow() ? 20 : 44)
        .map(plain)
        .join("<br>"),
    ),
    ticklabelstandoff: 8,
    showgrid: false,
    fixedrange: true,
  };
}

// From the top down.
function barAxis(names) {
  return { ...categoryAxis(names), range: [names.length - 0.4, -0.6] };
}

// The height at which the names of a `categoryAxis` do not overlap.
function heightFor({ ticktext }, least = 34) {
  const lines = extent(ticktext.map((text) => text.split("<br>").length))[1];
  return 90 + ticktext.length * Math.max(least, 16 * lines + 6);
}

// An axis' `label` is its title, as text.
function themed(layout) {
  const axis = ({ label = "", ...given }) => ({
    gridcolor: colour("grid"),
    linecolor: colour("border"),
    zeroline: false,
    automargin: true,
    ...given,
    title: { text: plain(label), standoff: 10, font: { size: 12.5 } },
  });
  return {
    paper_bgcolor: colour("surface"),
    plot_bgcolor: colour("surface"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    margin: { l: 16, r: 28, t: 16, b: 16 },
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
