// Two commits' values, series by series: the counts, the plot and the table.

const READINGS = [
  "failed",
  "worse",
  "better",
  "runs again",
  "no history",
  "within tolerance",
  "within noise",
  "still fails",
  "only in one",
  "not measured",
];
const READING_SYMBOLS = { worse: "diamond", better: "square", "within tolerance": "triangle-up" };
const PLOTTED_CHANGES = 10;

/**
 * A value is a number, a status where there is none, or undefined where nothing was planned.
 * `confirmed` is the ratio that findings have measured between the two, if any have.
 * @param {Series} line
 */
function readingOf(line, before, after, confirmed) {
  const [had, has] = [before, after].map((value) => typeof value === "number");
  if (isFailure({ status: after })) return isFailure({ status: before }) ? "still fails" : "failed";
  if (has && isFailure({ status: before })) return "runs again";
  if (!had || !has) return had || has ? "only in one" : "not measured";
  const shift =
    before > 0 && after > 0
      ? Math.log(after / before)
      : (after - before) / Math.abs(before || after || 1);
  const direction = shift > 0 === (line.better === "lower") ? "worse" : "better";
  if (bearsOut(after / before, confirmed)) return direction;
  if (line.margin == null) return "no history";
  if (Math.abs(shift) <= chanceOf(line)) return "within noise";
  return Math.abs(shift) <= line.margin ? "within tolerance" : direction;
}

// Whether two points show most of a confirmed change. Later changes may have undone it.
function bearsOut(ratio, confirmed) {
  return confirmed > 0 && Math.log(ratio) / Math.log(confirmed) > 0.5;
}

/** @param {Series} line */
function chanceOf(line) {
  return line.chance ?? line.margin;
}

function seriesKey(line) {
  return JSON.stringify(seriesColumns(line));
}

// Each series' ratio by the findings that `isBetween` places between the two ends.
async function confirmedRatios(timeline, isBetween) {
  const verdicts = timeline.confirmed ? (await load(timeline.confirmed)).filter(isBetween) : [];
  const whole = (own) => own.reduce((product, { ratio }) => product * ratio, 1);
  return new Map(groupsOf(verdicts, seriesKey).map((own) => [seriesKey(own[0]), whole(own)]));
}

// Takes [line, before, after] for each series, and puts what matters most first.
function comparedRows(triples, confirmedRatios) {
  const rows = triples
    .filter(([, before, after]) => before !== undefined || after !== undefined)
    .map(([line, before, after]) => {
      const isPair = typeof before === "number" && typeof after === "number";
      const ratio = isPair ? (before === after ? 1 : after / before) : null;
      const confirmed = confirmedRatios.size ? confirmedRatios.get(seriesKey(line)) : null;
      const reading = readingOf(line, before, after, confirmed);
      const isConfirmed = isPair && bearsOut(ratio, confirmed);
      return { line, before, after, isPair, ratio, reading, isConfirmed };
    });
  const size = (row) => (row.isPair ? sizeOf(row) : 0);
  return rows.sort(
    (a, b) => READINGS.indexOf(a.reading) - READINGS.indexOf(b.reading) || size(b) - size(a),
  );
}

/**
 * Compares two slots of the history. Without `from`, it only lists the values at `to`.
 * @param {Timeline} timeline
 */
async function historyPair(timeline, from, to) {
  const valuesAt = async (slot) => {
    if (slot == null || !timeline.snapshots.length) return new Map();
    const size = timeline.slotsPerSnapshot;
    const { lines, values } = (await load(timeline.snapshots[Math.floor(slot / size)]))[
      slot % size
    ];
    return new Map(lines.map((number, index) => [number, values[index]]));
  };
  const [lines, old, now] = await Promise.all([load(timeline.lines), valuesAt(from), valuesAt(to)]);
  const confirmed = await confirmedRatios(timeline, ({ slot }) => slot > from && slot <= to);
  const triples = lines.map((line, number) => [line, old.get(number), now.get(number)]);
  return {
    ends: [timeline.slots[from], timeline.slots[to]],
    rows: comparedRows(triples, confirmed),
    source: [
      "These points were measured at different times. For a verdict, ",
      el("code", {}, "scalewatch compare"),
      " launches both commits in one job.",
    ],
  };
}

// Compares two commits by the launches of the bisections that measured both, if any did.
async function bisectedPair(study, timeline, commits) {
  const runs = timeline.runs.filter(({ bisection }) =>
    commits.every((commit) => bisection?.commits.includes(commit)),
  );
  if (!runs.length || commits[0] === commits[1]) return null;
  const figures = await Promise.all(runs.map(({ bisection }) => load(bisection.figures)));
  const paired = figures
    .flat()
    .filter(({ values }) => commits.every((commit) => typeof values[commit] === "number"));
  const series = groupsOf(paired, ({ line }) => seriesKey(line)).map((repeats) => repeats.at(-1));
  const rows = comparedRows(
    series.map(({ line, values }) => [line, ...commits.map((commit) => values[commit])]),
    await confirmedRatios(timeline, ({ culprits }) => culprits.includes(commits[1])),
  );
  return {
    ends: commits.map((commit) => ({ commit, label: shortCommit(commit) })),
    rows,
    source: [
      "These are the figures of ",
      runs.length === 1
        ? link({ study: study.name, run: runs[0].id }, "a bisection")
        : link({ study: study.name, page: "runs", kind: "bisect" }, `${runs.length} bisections`),
      ", which measured only these series.",
    ],
  };
}

// Null where some series has a value at both ends.
function whyNothingCompared({ ends, rows }) {
  if (ends[0] === ends[1]) return `Both ends are ${ends[0].label}.`;
  if (rows.some(({ isPair }) => isPair)) return null;
  const broken = ends.find((end) => end.build_failed);
  if (broken) return `${broken.label} did not build.`;
  const sides = ["before", "after"].map((side) =>
    rows.filter((row) => typeof row[side] === "number").map(({ line }) => line),
  );
  const empty = sides.findIndex((lines) => !lines.length);
  if (empty >= 0) return `No series has a value at ${ends[empty].label}.`;
  const [old, now] = sides.map((lines) => distinct(lines.map((line) => line.machine)));
  if (!old.some((machine) => now.includes(machine)))
    return `The testbed changed: ${ends[0].label} was measured on “${old.join("”, “")}”, and ${ends[1].label} on “${now.join("”, “")}”.`;
  return "The two have no series in common: their benchmarks, versions, parameters or placements differ.";
}

function comparedTiles({ ends, rows }) {
  const count = (...names) => rows.filter((row) => names.includes(row.reading)).length;
  const counting = (label, note, ...names) => tile(label, formatCount(count(...names)), note);
  const lasting = count("still fails") ? `; ${formatCount(count("still fails"))} at both` : "";
  const lacking = ["only in one", "not measured", "runs again"];
  return el(
    "dl.tiles",
    {},
    counting("Worse", "beyond noise and tolerance", "worse"),
    counting("Better", "beyond noise and tolerance", "better"),
    counting("Failed", `only at ${ends[1].label}${lasting}`, "failed"),
    count("within tolerance") > 0 &&
      counting("Within tolerance", "beyond the noise, but tolerated", "within tolerance"),
    counting("Within noise", "series", "within noise"),
    count("no history") > 0 &&
      counting("No history", "too few points to know the noise", "no history"),
    count(...lacking) > 0 && counting("Not compared", "without a value at both", ...lacking),
  );
}

function comparedRecord({ line, before, after, ratio, reading }) {
  return { ...seriesColumns(line), before, after, ratio, reading };
}

// The largest changes among the rows, each with the noise that it has to exceed.
function comparedChart(study, all, [from, to]) {
  const known = all.filter(({ ratio }) => ratio > 0 && Number.isFinite(ratio));
  const rows = known.sort((a, b) => sizeOf(b) - sizeOf(a)).slice(0, PLOTTED_CHANGES);
  if (!rows.length) return null;
  const { name, key } = comparedNames(rows.map(({ line }) => line));
  const trace = (own) => {
    const { reading } = own[0];
    const color = colour(["worse", "better"].includes(reading) ? reading : "muted");
    const reach = (sign) =>
      own.map(({ line, ratio }) => ratio * Math.abs(Math.exp(sign * chanceOf(line)) - 1));
    const texts = own.map((row) =>
      hoverText(formatRatio(row.ratio), name(row.line), row.line.placement, row.line.machine),
    );
    return {
      ...lineTrace(
        reading,
        0,
        own.map(({ ratio }) => ratio),
        own.map((row) => rows.indexOf(row)),
        texts,
      ),
      mode: "markers",
      orientation: "h",
      marker: {
        color,
        size: 9,
        symbol: READING_SYMBOLS[reading] ?? "circle",
      },
      error_x: { array: reach(1), arrayminus: reach(-1), color, thickness: 1.25, width: 3 },
      records: () => own.map(comparedRecord),
    };
  };
  const yaxis = {
    ...barAxis(rows.map((row) => name(row.line))),
    showgrid: true,
  };
  return chartCard({
    title: "Largest changes",
    note:
      known.length > rows.length ? `${rows.length} of ${formatCount(known.length)} series.` : "",
    about: `${study.name}, from ${from.label} to ${to.label}`,
    bars: present([
      rows.some(({ line }) => line.margin != null) && "Error bars are what noise alone can do",
      key,
    ]).join(". "),
    traces: groupsOf(rows, ({ reading }) => reading).map(trace),
    layout: {
      xaxis: valueAxis(
        `${to.label} over ${from.label}`,
        "",
        [1, ...rows.map(({ ratio }) => ratio)],
        "log",
      ).layout,
      yaxis,
      shapes: [verticalRule(1, "muted")],
    },
    height: heightFor(yaxis, 26),
  });
}

function comparedTable(study, rows, [from, to], onRows) {
  const [before, after] = [(row) => row.before, (row) => row.after];
  const column = valueColumns(rows, ({ line }) => line.unit, before, after);
  const values = (read) =>
    column(read, (row, text) => {
      if (text) return text;
      return isFailure({ status: read(row) })
        ? pill(read(row))
        : el("span.muted", {}, read(row) ? "not measured" : "–");
    });
  const series = seriesCell(rows.map(({ line }) => line));
  const tolerated = ({ reading, line }) =>
    reading === "within tolerance" && `of ${formatPercent(Math.expm1(line.margin))}`;
  const rank = ({ reading }) => READINGS.indexOf(reading);
  return table(
    {
      Benchmark: [
        "name across",
        (row) => [seriesLink(study, row.line, to), el("div.narrow.small", {}, series(row))],
        seriesOrder,
      ],
      Series: ["series wide", series],
      [`From ${from?.label}`]: from && values(before),
      [from ? `To ${to.label}` : "Value"]: values(after),
      Change: from && ["number", changeCell, ({ ratio }) => ratio],
      Reading: from && [
        "wide",
        (row) =>
          rank(row) < 4
            ? twoLines(pill(row.reading), row.isConfirmed && "a finding's verdict")
            : twoLines(el("span.muted.nowrap", {}, row.reading), tolerated(row)),
        rank,
      ],
    },
    rows,
    { id: "compared", onRows },
  );
}

/** @param {State} state */
function comparison(study, pair, state) {
  const { ends, rows, source } = pair;
  const problem = ends[0] && whyNothingCompared(pair);
  const nothing = problem && emptyNote("Nothing could be compared", problem);
  if (problem && (ends[0] === ends[1] || !rows.length)) return nothing;
  const metrics = distinct(rows.map(({ line }) => line.metric)).sort();
  const readings = READINGS.filter((name) => rows.some((row) => row.reading === name));
  const [metric, reading] = [
    chosenOf(metrics, state.metric, ""),
    chosenOf(readings, state.reading, ""),
  ];
  const passes = (row) =>
    (!metric || row.line.metric === metric) && (!reading || row.reading === reading);
  const results = el("div.stack");
  let shown = [];
  const remember = (ordered) => {
    shown = ordered;
  };
  const search = searchBox("Name, parameter or placement", (matches) => {
    const found = rows.filter((row) => passes(row) && matches(seriesWords(row.line)));
    releaseCharts(results);
    results.replaceChildren(
      ...present([comparedChart(study, found, ends), comparedTable(study, found, ends, remember)]),
    );
    if (results.isConnected) drawCharts(results);
  });
  const labels = present(ends).map(({ label }) => label);
  return [
    nothing || (ends[0] && [comparedTiles(pair), el("p.muted.small", {}, source)]),
    filterBar(
      search,
      optionalChoice("Metric", "metric", metrics, metric),
      optionalChoice("Reading", "reading", readings, reading),
      csvButton(`${study.name} ${labels.join(" to ")}`, () => shown.map(comparedRecord)),
    ),
    results,
  ];
}
