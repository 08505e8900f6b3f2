// A search: its answers, every configuration tried, and its progress.

const ANSWER_TITLES = {
  race_to_idle: "Race to idle",
  race_to_idle_clocks: "Race to idle, clock tuned",
  energy_to_solution: "Energy to solution",
  objective: "The study's objective",
};

function answersTable(answers, shared) {
  return table(
    {
      Answer: [
        "name across",
        ({ answer, value, note }) =>
          twoLines(
            el("strong", {}, ANSWER_TITLES[answer] ?? answer),
            value != null && `${note} = ${formatNumber(value)}`,
          ),
      ],
      Configuration: [
        "",
        ({ configuration, note, value }) =>
          configuration == null
            ? el("span.muted", {}, note)
            : twoLines(el("code", {}, configuration), value == null && note),
      ],
      Time: valueColumn(
        answers,
        () => "s",
        ({ time }) => time,
      ),
      Energy: energyColumn(answers, () => shared),
    },
    answers,
    { empty: "The search has not ended." },
  );
}

function answerBars(about, answers, replayed) {
  const known = answers.filter(({ energy }) => energy != null);
  if (!known.length) return null;
  const axis = valueAxis(
    "energy per call",
    "J",
    known.map(({ energy }) => energy),
    "linear",
    { headroom: true },
  );
  const bars = barTrace(
    known.map(({ energy }) => axis.scaled(energy)),
    known.map(({ energy }) => formatValue(energy, "J")),
    known.map(({ energy, time, settings }) =>
      hoverText(formatValue(energy, "J"), formatValue(time, "s"), settings),
    ),
    known.map((_, index) => seriesStyle(index + 1).color),
  );
  return chartCard({
    title: "Energy of the answers",
    note: replayed
      ? "As the replayed cache recorded them. Nothing was measured again."
      : "Measured again before they were declared.",
    about,
    traces: [bars],
    layout: {
      showlegend: false,
      xaxis: axis.layout,
      yaxis: barAxis(known.map(({ answer }) => ANSWER_TITLES[answer] ?? answer)),
    },
    rows: () => known.map(withoutSettings),
  });
}

function withoutSettings({ settings: _, ...record }) {
  return record;
}

function trialHover({ trial, settings, time, energy }) {
  return hoverText(
    `trial ${trial}: ${formatValue(time, "s")}${energy == null ? "" : `, ${formatValue(energy, "J")}`}`,
    settings,
  );
}

function trialCloud(trials, x, y) {
  const marker = { color: translucent(seriesStyle(0).color, 0.45), size: 7 };
  return {
    ...lineTrace("tried", 0, trials.map(x), trials.map(y), trials.map(trialHover)),
    mode: "markers",
    marker,
    records: () => trials.map(withoutSettings),
  };
}

function answersChart(about, trials, answers) {
  const hasBoth = ({ time, energy }) => time != null && energy != null;
  const [known, marked] = [trials.filter(hasBoth), answers.filter(hasBoth)];
  if (!known.length) return null;
  const [across, up] = Object.entries({ time: "s", energy: "J" }).map(([metric, unit]) =>
    valueAxis(
      metric,
      unit,
      [...known, ...marked].map((each) => each[metric]),
      "log",
    ),
  );
  const [x, y] = [({ time }) => across.scaled(time), ({ energy }) => up.scaled(energy)];
  const mark = (answer, index) => {
    const title = ANSWER_TITLES[answer.answer] ?? answer.answer;
    const figures = `${formatValue(answer.time, "s")}, ${formatValue(answer.energy, "J")}`;
    const text = hoverText(title, figures, answer.settings);
    const trace = lineTrace(title, index + 1, [x(answer)], [y(answer)], [text]);
    // Two answers may be one configuration, so each is smaller than the one beneath it.
    const marker = { ...trace.marker, size: 20 - 4 * index };
    return { ...trace, mode: "markers", marker, records: () => [withoutSettings(answer)] };
  };
  return chartCard({
    title: "Time against energy",
    note: "Every configuration tried, and the answers. Lower is better in both.",
    about,
    traces: [trialCloud(known, x, y), ...marked.map(mark)],
    layout: { xaxis: across.layout, yaxis: up.layout },
  });
}

function paretoChart(about, trials) {
  const known = trials.filter(({ efficiency }) => efficiency != null);
  if (!known.length) return null;
  const inFlops = known.every((trial) => trial.gflops != null && trial.gflops_per_watt != null);
  const [x, y] = inFlops
    ? [(trial) => trial.gflops, (trial) => trial.gflops_per_watt]
    : [(trial) => trial.throughput, (trial) => trial.efficiency];
  const front = known.filter(({ pareto }) => pareto).sort((a, b) => x(a) - x(b));
  return chartCard({
    title: "Throughput against efficiency",
    note: "Every configuration tried. None beats those on the front in both.",
    about,
    traces: [
      trialCloud(known, x, y),
      {
        ...lineTrace("Pareto front", 1, front.map(x), front.map(y), front.map(trialHover)),
        records: () => front.map(withoutSettings),
      },
    ],
    layout: {
      xaxis: { label: `throughput (${inFlops ? "GFLOP/s" : "calls/s"})` },
      yaxis: { label: `efficiency (${inFlops ? "GFLOPS/W" : "calls/J"})` },
    },
  });
}

function progressChart(about, trials, metric, unit) {
  const known = trials.filter((trial) => trial[metric] != null);
  if (!known.length) return null;
  const axis = valueAxis(
    metric,
    unit,
    known.map((trial) => trial[metric]),
  );
  const number = ({ trial }) => trial;
  const leastUpTo = (_, at) => extent(known.slice(0, at + 1).map((trial) => trial[metric]))[0];
  const best = lineTrace(
    "best so far",
    1,
    known.map(number),
    known.map(leastUpTo).map(axis.scaled),
  );
  const failed = trials.filter(isFailure);
  const crosses = failureTrace(
    failed.map(number),
    failed.map(() => 0.04),
    failed.map(({ status, settings, error }) => hoverText(status, settings, error)),
  );
  return chartCard({
    title: `Progress in ${metric}`,
    note: "In the order tried.",
    about,
    traces: present([
      trialCloud(known, number, (trial) => axis.scaled(trial[metric])),
      { ...best, mode: "lines", hoverinfo: "skip", line: { ...best.line, shape: "hv" } },
      failed.length > 0 && { ...crosses, yaxis: "y2", records: () => failed.map(withoutSettings) },
    ]),
    layout: {
      xaxis: { label: "trial", showgrid: false },
      yaxis: axis.layout,
      yaxis2: FAILURE_LANE,
    },
  });
}

function trialsTable(trials, shared) {
  return table(
    {
      Configuration: [
        "name",
        ({ configuration, pareto, error }) =>
          twoLines(
            [
              el("code", {}, configuration),
              pareto && el("span.after", {}, pill("front", "Pareto front")),
            ],
            error,
          ),
      ],
      Trial: numberColumn(({ trial }) => trial, formatCount, "wide"),
      Time: valueColumn(
        trials,
        () => "s",
        ({ time }) => time,
        (trial, text) => text ?? pill(trial.status),
      ),
      Energy: energyColumn(trials, () => shared),
    },
    trials.toSorted((a, b) => (a.time ?? Number.MAX_VALUE) - (b.time ?? Number.MAX_VALUE)),
    { limit: 10 },
  );
}

function tuningSections({ benchmark, answers, trials, shared, whyNoEnergy, replayed }) {
  const hasEnergy = trials.some(({ energy }) => energy != null);
  return [
    section(`Best configurations of ${benchmark}`, answersTable(answers, shared)),
    section(
      "The search",
      columns(
        answersChart(benchmark, trials, answers),
        answerBars(benchmark, answers, replayed),
        paretoChart(benchmark, trials),
        progressChart(benchmark, trials, "time", "s"),
        progressChart(benchmark, trials, "energy", "J"),
        !hasEnergy &&
          emptyNote("Energy was not measured", whyNoEnergy ?? "So the search was for time alone."),
      ),
    ),
    section(`${counted(trials.length, "configuration")} tried`, trialsTable(trials, shared)),
  ];
}

// For the overview.
function latestTuning({ name, tuning }) {
  if (!tuning) return null;
  const search = el(
    "a.button",
    { href: address({ study: name, run: tuning.run }) },
    "See the search",
  );
  return el(
    "section.block",
    {},
    el("div.block-heading", {}, el("h2", {}, `Best configurations of ${tuning.benchmark}`), search),
    answersTable(tuning.answers, tuning.shared),
  );
}
