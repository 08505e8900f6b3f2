// Any two commits or tags side by side.

// Two single points differ by chance with the square root of two times the noise of one.
const CHANCE_SIGMAS = 3 * Math.SQRT2;
const READINGS = [
  "failed",
  "worse",
  "better",
  "runs again",
  "no history",
  "within noise",
  "only in one",
  "not measured",
];

/**
 * The slot that a commit, the start of one, a tag or a run stands for.
 * @returns {Promise<any>}
 */
async function findSlot(timeline, wanted) {
  const text = wanted.trim();
  const isNamed = (place) =>
    slotKey(place) === text || place.label === text || place.tags.includes(text);
  const begins = (place) => text.length >= 4 && place.commit?.startsWith(text.toLowerCase());
  const measured = timeline.slots.map((slot, index) => ({ ...slot, index }));
  const all = [...measured, ...(await load(timeline.unmeasured))];
  const matches = all.some(isNamed) ? all.filter(isNamed).slice(-1) : all.filter(begins);
  if (matches.length > 1)
    return { problem: `"${text}" is the start of ${matches.length} commits; give more of it.` };
  const [found] = matches;
  if (!found) return { problem: `"${text}" is no commit or tag in the branch's measured history.` };
  if (found.index != null) return { index: found.index, place: found };
  if (found.after < 0)
    return {
      place: found,
      problem: `${shortCommit(text)} is older than the first commit measured. A backfill can measure it.`,
    };
  const remark = `${shortCommit(text)} was not measured. ${timeline.slots[found.after].label}, the nearest commit before it, stands in.`;
  return { index: found.after, place: found, remark };
}

async function valuesAt(timeline, slot) {
  const size = timeline.slotsPerSnapshot;
  const { lines, values } = (await load(timeline.snapshots[Math.floor(slot / size)]))[slot % size];
  return new Map(lines.map((number, index) => [number, values[index]]));
}

// A value is a number, a status where there is none, or undefined where nothing was planned.
function readingOf(line, before, after) {
  const [had, has] = [before, after].map((value) => typeof value === "number");
  if (isFailure({ status: after })) return "failed";
  if (has && isFailure({ status: before })) return "runs again";
  if (!had || !has) return had || has ? "only in one" : "not measured";
  if (line.noise == null) return "no history";
  const shift =
    before > 0 && after > 0
      ? Math.log(after / before)
      : (after - before) / Math.abs(before || after || 1);
  if (Math.abs(shift) <= Math.max(CHANCE_SIGMAS * line.noise, line.leastChange))
    return "within noise";
  return shift > 0 === (line.better === "lower") ? "worse" : "better";
}

async function comparedRows(timeline, from, to) {
  if (!timeline.snapshots.length) return [];
  const [lines, old, now] = await Promise.all([
    load(timeline.lines),
    from == null ? new Map() : valuesAt(timeline, from),
    valuesAt(timeline, to),
  ]);
  const rows = lines
    .filter((line) => old.has(line.number) || now.has(line.number))
    .map((line) => {
      const [before, after] = [old.get(line.number), now.get(line.number)];
      const ratio =
        typeof before === "number" && typeof after === "number"
          ? before === after
            ? 1
            : after / before
          : null;
      return { line, before, after, ratio, reading: readingOf(line, before, after) };
    });
  const size = ({ ratio }) => (ratio > 0 ? Math.abs(Math.log(ratio)) : 0);
  return rows.sort(
    (a, b) => READINGS.indexOf(a.reading) - READINGS.indexOf(b.reading) || size(b) - size(a),
  );
}

function seriesLink(study, { benchmark, metric, case: chosenCase }) {
  return twoLines(
    link({ study: study.name, benchmark, metric, case: chosenCase }, benchmark),
    chosenCase,
  );
}

function comparedTable(study, rows, labels) {
  const [fromLabel, toLabel] = labels;
  const cell = (value, { unit }) => {
    if (typeof value === "number") return formatValue(value, unit);
    return isFailure({ status: value })
      ? pill(value)
      : el("span.muted", {}, value ? "not measured" : "–");
  };
  const change = ({ ratio, reading }) =>
    el(
      ["worse", "better"].includes(reading) ? `strong.${reading}` : "span",
      {},
      formatRatio(ratio),
    );
  return table(
    {
      Benchmark: ["name", ({ line }) => seriesLink(study, line)],
      Series: ["series", ({ line }) => twoLines(line.metric, line.placement)],
      [`From ${fromLabel}`]: fromLabel && ["number wide", ({ before, line }) => cell(before, line)],
      [fromLabel ? `To ${toLabel}` : "Value"]: [
        fromLabel ? "number wide" : "number",
        ({ after, line }) => cell(after, line),
      ],
      Change: fromLabel && ["number", change],
      Reading: fromLabel && [
        "reading",
        ({ reading }) =>
          READINGS.indexOf(reading) < 4 ? pill(reading) : el("span.muted.nowrap.wide", {}, reading),
      ],
    },
    rows,
  );
}

async function comparison(study, timeline, from, to, state) {
  const rows = await comparedRows(timeline, from, to);
  const labels = [timeline.slots[from]?.label, timeline.slots[to].label];
  const metrics = distinct(rows.map(({ line }) => line.metric)).sort();
  const readings = READINGS.filter((name) => rows.some((row) => row.reading === name));
  const [metric, reading] = [
    chosenOf(metrics, state.metric, ""),
    chosenOf(readings, state.reading, ""),
  ];
  const results = el("div");
  let shown = [];
  const search = searchBox("Name, parameter or placement", (matches) => {
    const passes = (row) =>
      (!metric || row.line.metric === metric) && (!reading || row.reading === reading);
    shown = rows.filter(
      (row) =>
        passes(row) && matches(`${row.line.benchmark} ${row.line.case} ${row.line.placement}`),
    );
    results.replaceChildren(comparedTable(study, shown, labels));
  });
  const count = (name) => formatCount(rows.filter((row) => row.reading === name).length);
  const records = () =>
    shown.map(({ line, before, after, ratio, reading }) => ({
      ...seriesColumns(line),
      before,
      after,
      ratio,
      reading,
    }));
  return [
    from != null &&
      el(
        "dl.tiles",
        {},
        tile("Worse", count("worse"), "beyond the series' noise"),
        tile("Better", count("better"), "beyond the series' noise"),
        tile("Failed", count("failed"), `at ${labels[1]}`),
        readings.includes("no history")
          ? tile("No history", count("no history"), "too few points to know the noise")
          : tile("Within noise", count("within noise"), "series"),
      ),
    filterBar(
      search,
      optionalChoice("Metric", "metric", metrics, metric),
      optionalChoice("Reading", "reading", readings, reading),
      csvButton(`${study.name} ${present(labels).join(" to ")}`, records),
    ),
    results,
    from != null &&
      el(
        "p.muted.small",
        {},
        "These points were measured at different times. For a verdict, ",
        el("code", {}, "scalewatch compare"),
        " launches both commits in one job.",
      ),
  ];
}

function slotField(label, name, value) {
  const input = el("input", {
    name,
    value,
    list: "known-slots",
    autocomplete: "off",
    spellcheck: "false",
    onchange: () => changeState({ [name]: input.value }),
  });
  return el("label.field", {}, el("span", {}, label), input);
}

async function comparePage(study, state) {
  const timeline = await load(study.timeline);
  const { slots } = timeline;
  const heading = pageHeading(`Compare two ${slotNoun(timeline)}s`);
  if (slots.length < 2)
    return [
      heading,
      emptyNote("Nothing to compare yet", `It takes two measured ${slotNoun(timeline)}s.`),
    ];
  const wanted = [state.from ?? slotKey(slots.at(-2)), state.to ?? slotKey(slots.at(-1))];
  const [from, to] = await Promise.all(wanted.map((text) => findSlot(timeline, text)));
  const tags = (await load(timeline.unmeasured)).flatMap((place) =>
    place.tags.map((tag) => [tag, place.subject]),
  );
  const known = [
    ...slots
      .toReversed()
      .flatMap((slot) => distinct([slot.label, ...slot.tags]).map((name) => [name, slot.subject])),
    ...tags,
  ];
  const shown = (text, { place, remark }) =>
    place && !remark && slotKey(place) === text ? place.label : text;
  const remarks = present([from, to].map(({ problem, remark }) => problem ?? remark));
  const describe = (word, { index }) =>
    slots[index].commit &&
    el(
      "p.mention",
      {},
      el("span.muted", {}, word),
      " ",
      commitLink(study, slots[index].commit),
      " ",
      slots[index].subject,
    );
  const isKnown = from.index != null && to.index != null;
  return [
    heading,
    filterBar(
      slotField("From", "from", shown(wanted[0], from)),
      slotField("To", "to", shown(wanted[1], to)),
      el(
        "button",
        { type: "button", onclick: () => changeState({ from: wanted[1], to: wanted[0] }) },
        "Swap",
      ),
      el(
        "datalist",
        { id: "known-slots" },
        known.map(([value, subject]) => el("option", { value }, subject)),
      ),
    ),
    remarks.map((text) => el("p.card.remark", {}, text)),
    isKnown && [
      describe("From", from),
      describe("To", to),
      await comparison(study, timeline, from.index, to.index, state),
    ],
  ];
}
