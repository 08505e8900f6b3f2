// Every lasting change in a study's history, by commit and one by one.

const CHANGE_STATES = [
  ["", "All"],
  ["current", "Of today's series"],
  ["stands", "That still stand"],
  ["undone", "Since undone"],
  ["return", "Back to the usual level"],
  ["retired", "Of retired series"],
];

function sizeOf({ ratio }) {
  return ratio > 0 ? Math.abs(Math.log(ratio)) : Number.MAX_VALUE;
}

function changeCell({ ratio, reading }) {
  return el(
    ["worse", "better"].includes(reading) ? `strong.${reading}` : "span",
    {},
    formatRatio(ratio),
  );
}

// What tells a series from the others of its case. The machine is named where it has to be.
function seriesCell(lines) {
  const twins = groupsOf(lines, (line) =>
    JSON.stringify([line.benchmark, line.case, line.placement]),
  );
  const hasMachines = twins.some((own) => own.some((line) => line.machine !== own[0].machine));
  return ({ line }) => twoLines(`${line.metric} · ${line.placement}`, hasMachines && line.machine);
}

function slotsTable(study, timeline, changes) {
  const rows = groupsOf(changes, ({ slot }) => slot).map((own) => ({
    own,
    index: own[0].slot,
    slot: timeline.slots[own[0].slot],
    largest: leastBy(own, (change) => -sizeOf(change)),
  }));
  const count = (reading) =>
    numberColumn(
      ({ own }) => own.filter((change) => change.reading === reading).length,
      formatCount,
    );
  const named = ({ slot }) =>
    twoLines(
      [
        el("a.commit", { href: address({ ...currentState(), at: slotKey(slot) }) }, slot.label),
        " ",
        shortened(slot.subject, 80),
      ],
      slot.date?.slice(0, 10),
    );
  return table(
    {
      [slotNoun(timeline) === "commit" ? "Commit" : "Run"]: ["name", named, ({ index }) => index],
      Benchmarks: numberColumn(
        ({ own }) => distinct(own.map(({ line }) => line.benchmark)).length,
        formatCount,
        "wide",
      ),
      Worse: count("worse"),
      Better: count("better"),
      Largest: ["number", ({ largest }) => changeCell(largest), ({ largest }) => largest.ratio],
      In: [
        "name wide",
        ({ largest }) => seriesLink(study, largest.line, timeline.slots[largest.slot]),
      ],
    },
    rows.sort((a, b) => b.own.length - a.own.length || b.index - a.index),
    { id: "commits", limit: 10 },
  );
}

function changesTable(study, timeline, changes, onRows) {
  const [before, after] = [(change) => change.before, (change) => change.after];
  const place = ({ slot, slotBefore }) =>
    twoLines(
      slotLink(study, timeline.slots[slot]),
      slotBefore < slot - 1 && `after ${timeline.slots[slotBefore].label}`,
    );
  const column = valueColumns(changes, ({ line }) => line.unit, before, after);
  const series = seriesCell(changes.map(({ line }) => line));
  return table(
    {
      Benchmark: [
        "name",
        (change) => [
          seriesLink(study, change.line, timeline.slots[change.slot]),
          el("div.narrow.small", {}, series(change)),
        ],
        seriesOrder,
      ],
      Series: ["series wide", series],
      At: ["nowrap", place, ({ slot }) => slot],
      Before: column(before, undefined, "wide"),
      After: column(after, undefined, "wide"),
      Change: ["number", changeCell, ({ ratio }) => ratio],
      Now: ["wide muted", ({ state }) => state, ({ state }) => state],
    },
    changes,
    { id: "changes", limit: 50, onRows },
  );
}

/** @param {State} state */
async function changesPage(study, state) {
  const timeline = await load(study.timeline);
  const [lines, byLine] = await Promise.all([load(timeline.lines), load(study.changes)]);
  const all = lines
    .flatMap((line) => (byLine[line.id] ?? []).map((change) => ({ ...change, line })))
    .sort((a, b) => sizeOf(b) - sizeOf(a));
  const at = timeline.slots.findIndex((slot) => slotKey(slot) === state.at);
  const retired = all.filter((change) => change.state === "retired").length;
  const heading = pageHeading(
    "Changes",
    counted(all.length, "lasting change"),
    retired > 0 && `${formatCount(retired)} of them in retired series`,
    "found in the history, not by launches side by side",
  );
  const chart = trendChart(study, timeline, at);
  if (!all.length)
    return [
      heading,
      chart,
      emptyNote("No series has changed", "A change shows here once it has lasted."),
    ];

  const reading = chosenOf(["worse", "better"], state.reading, "");
  const now = chosenOf(
    CHANGE_STATES.map(([value]) => value),
    state.now,
  );
  const passes = (change) =>
    (at < 0 || change.slot === at) &&
    (!reading || change.reading === reading) &&
    (now === "current" ? change.state !== "retired" : !now || change.state === now);
  const results = el("div.stack");
  let shown = [];
  const search = searchBox("Name, parameter or commit", (matches) => {
    const words = ({ line, slot }) =>
      `${seriesWords(line)} ${slotKey(timeline.slots[slot])} ${slotTitle(timeline.slots[slot])}`;
    const changes = all.filter((change) => passes(change) && matches(words(change)));
    const remember = (rows) => {
      shown = rows;
    };
    results.replaceChildren(
      ...present([
        at < 0 &&
          changes.length > 0 &&
          section(`By ${slotNoun(timeline)}`, slotsTable(study, timeline, changes)),
        section(
          counted(changes.length, "change"),
          changesTable(study, timeline, changes, remember),
        ),
      ]),
    );
  });
  const records = () =>
    shown.map(({ line, slot, slotBefore, ...figures }) => ({
      ...seriesColumns(line),
      commit: timeline.slots[slot].commit,
      commit_before: timeline.slots[slotBefore].commit,
      subject: timeline.slots[slot].subject,
      date: timeline.slots[slot].date,
      ...figures,
    }));
  return [
    heading,
    chart,
    filterBar(
      search,
      optionalChoice("Direction", "reading", ["worse", "better"], reading),
      choice("Show", "now", CHANGE_STATES, now),
      csvButton(`${study.name} changes`, records),
    ),
    at >= 0 &&
      el(
        "p.card.remark",
        {},
        "Only at ",
        slotLink(study, timeline.slots[at]),
        ` ${timeline.slots[at].subject} · `,
        link({ ...state, at: null }, `Show every ${slotNoun(timeline)}`),
      ),
    results,
  ];
}
