// What a call costs in joules, and which placement costs least.

// Each placement that has both a time and an energy.
function energyPairs(view) {
  const times = new Map(view.points("time").map((point) => [launchKey(point.line), point]));
  const pairs = view
    .points("energy")
    .map((energy) => ({ energy, time: times.get(launchKey(energy.line)) }));
  return pairs.filter(({ energy, time }) => energy.value != null && time?.value != null);
}

// Totals made of different components are never compared, so each make-up has its own winner.
function energyWinners(view, pairs) {
  // Under weak scaling the placements do different amounts of work.
  if (pairs.length < 2 || pairs[0].time.line.scaling === "weak") return [];
  const time = leastBy(
    view.points("time").filter(({ value }) => value != null),
    ({ value }) => value,
  );
  const makeUps = groupsOf(pairs, ({ energy }) => energy.line.components);
  const thriftiest = makeUps.map((group) => leastBy(group, ({ energy }) => energy.value));
  return [
    {
      title: "Fastest",
      time,
      energy: pairs.find((pair) => pair.time.line === time.line)?.energy,
      lead: "time",
    },
    ...thriftiest.map((pair) => ({
      ...pair,
      title: makeUps.length > 1 ? `Least energy (${pair.energy.line.components})` : "Least energy",
      lead: "energy",
    })),
  ];
}

function winnerTile({ title, time, energy }) {
  return tile(title, time.line.placement, [
    formatValue(time.value, "s"),
    " · ",
    energyText(energy?.value, energy?.line.shared),
  ]);
}

function energyTimeChart(view, pairs, winners) {
  if (pairs.length < 2) return null;
  const xaxis = valueAxis(
    "time",
    "s",
    pairs.map(({ time }) => time.value),
    "auto",
    { headroom: true },
  );
  const yaxis = valueAxis(
    "energy",
    "J",
    pairs.map(({ energy }) => energy.value),
    "auto",
    { headroom: true },
  );
  const groups = groupsOf(pairs, ({ energy }) => energy.line.curve);
  const name = curveNamer(groups.map(([{ energy }]) => energy.line));
  const label = (pair) =>
    winners
      .filter(({ time }) => time.line === pair.time.line)
      .map(({ lead }) => (lead === "time" ? "fastest" : "least energy"));
  const trace = (group, index) => ({
    ...lineTrace(
      name(group[0].energy.line),
      index,
      group.map(({ time }) => xaxis.scaled(time.value)),
      group.map(({ energy }) => yaxis.scaled(energy.value)),
      group.map(({ time, energy }) =>
        hoverText(
          time.line.placement,
          formatValue(time.value, "s"),
          formatValue(energy.value, "J"),
          energy.line.shared && "shared with other jobs",
        ),
      ),
    ),
    records: () =>
      pointRows(
        view,
        group.map(({ energy }) => energy),
      ).map((row, at) => ({ ...row, time: group[at].time.value })),
    mode: "markers+text",
    text: group.map((pair) => label(pair).join(", ")),
    textposition: "top center",
    textfont: { color: colour("text") },
  });
  return chartCard({
    title: "Energy against time",
    note: "A point for each placement. Lower left is better.",
    traces: groups.map(trace),
    about: view.about,
    layout: { xaxis: xaxis.layout, yaxis: yaxis.layout },
  });
}

function energySection(view) {
  const points = view.points("energy");
  const measured = points.filter(({ value }) => value != null);
  const reasons = distinct(present(points.map(({ error }) => error))).join("; ");
  if (!measured.length) {
    return section(
      "Energy",
      emptyNote("Energy was not measured", reasons || "These results came without energy figures."),
    );
  }
  const pairs = energyPairs(view);
  const winners = energyWinners(view, pairs);
  const listed = (key) => distinct(present(measured.map(({ line }) => line[key]))).join("; ");
  const facts = [
    `Per call${listed("components") && `, of ${listed("components")}`}${listed("source") && `, from ${listed("source")}`}.`,
    measured.some(({ line }) => line.shared) &&
      "A shared sensor also saw other jobs, so its figure may be too high.",
    measured.length < points.length &&
      `Not measured at ${counted(points.length - measured.length, "placement")}: ${reasons}`,
  ];
  const tiles = winners.length
    ? winners
    : pairs.slice(0, pairs.length === 1 ? 1 : 0).map((pair) => ({ ...pair, title: "Measured on" }));
  return section(
    "Energy",
    el("p.muted.lead", {}, present(facts).join(" ")),
    tiles.length > 0 && el("dl.tiles.worded", {}, tiles.map(winnerTile)),
    columns(
      figureChart(view, curvesOf(view, "energy"), "Energy"),
      energyTimeChart(view, pairs, winners),
    ),
  );
}
