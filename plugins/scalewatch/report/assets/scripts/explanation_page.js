// Why a case's time or memory changed: the causes, the call stacks, each rank's split and the messages.

const ACTIVITY_COLOURS = {
  computing: "--series-0",
  "moving data": "--series-2",
  waiting: "--series-1",
  "waiting for threads": "--series-4",
  idling: "--series-3",
  descheduled: "--series-6",
  unseen: "--border",
};
// Beyond this, neighbouring ranks share a row.
const MOST_RANK_ROWS = 32;

function causesTable({ causes, unit }) {
  const ranks = ({ kind, ranks: late }) =>
    late.length > 0 &&
    `${kind === "memory" ? "on" : "late:"} ${late.length > 1 ? "ranks" : "rank"} ${shortened(late.join(", "), 40)}`;
  const place = ({ file, line }) => present([file, line]).join(":");
  const edited = ({ changed_lines: lines }) => lines.length > 0 && `changed: ${lines.join(", ")}`;
  const multiple = commonUnit(
    causes.map(({ amount }) => amount),
    unit,
  );
  const signed = (amount) => (amount < 0 ? "−" : "+") + formatIn(Math.abs(amount), multiple);
  const counts = ({ calls }) => calls?.map((count) => formatNumber(count)).join(" → ");
  return table(
    {
      Cause: ["", (cause) => twoLines(cause.kind, ranks(cause))],
      Function: ["name", (cause) => twoLines(cause.function, place(cause))],
      Inside: causes.some((cause) => cause.inside || edited(cause)) && [
        "wide",
        (cause) => twoLines(cause.inside, edited(cause)),
      ],
      Calls: causes.some(counts) && ["", (cause) => twoLines(counts(cause), cause.calls_of)],
      [unit === "B" ? "At the peak" : "Per call"]: numberColumn(({ amount }) => amount, signed),
      Share: numberColumn(
        ({ share }) => share,
        (share) => `${Math.round(100 * share)}%`,
      ),
    },
    causes,
    { empty: "Nothing differs beyond the noise of the launches." },
  );
}

function kernelTable(kernels) {
  const runs = (side) => numberColumn((row) => row.runs[side], formatNumber);
  const times = [0, 1].map((side) => (row) => row.seconds[side]);
  const [before, after] = times.map((read) => valueColumns(kernels, () => "s", ...times)(read));
  const layout = {
    Kernel: ["name across", ({ name, label }) => el("span", { title: name }, label)],
    "Runs before": runs(0),
    "Runs after": runs(1),
    "Time before": before,
    "Time after": after,
  };
  return kernels.length > 0 && table(layout, kernels);
}

function trafficTable(traffic) {
  const calls = (side) => numberColumn((row) => row[side][0], formatNumber);
  const sizes = ["old", "new"].map((side) => (row) => row[side][1]);
  const [before, after] = sizes.map((read) => valueColumns(traffic, () => "B", ...sizes)(read));
  const layout = {
    Routine: ["name across", ({ routine }) => routine],
    "Calls before": calls("old"),
    "Calls after": calls("new"),
    "Bytes before": before,
    "Bytes after": after,
  };
  return traffic.length > 0 && table(layout, traffic);
}

// A row of several ranks shows the one with the most work, so that no late rank is averaged away.
function rankRows(split) {
  const work = split.computing.map((seconds, rank) => seconds + split.idling[rank]);
  const size = Math.ceil(work.length / MOST_RANK_ROWS);
  return Array.from({ length: Math.ceil(work.length / size) }, (_, row) => {
    const own = work.slice(row * size, (row + 1) * size);
    const rank = row * size + own.indexOf(Math.max(...own));
    return { rank, parts: Object.entries(split).map(([name, seconds]) => [name, seconds[rank]]) };
  });
}

function swatch(activity, attributes = {}) {
  const element = el("span", attributes);
  element.style.background = `var(${ACTIVITY_COLOURS[activity]})`;
  return element;
}

function rankSplits(splits, titles) {
  const rows = { old: rankRows(splits.old), new: rankRows(splits.new) };
  const total = ({ parts }) => parts.reduce((sum, [, seconds]) => sum + seconds, 0);
  const longest = Math.max(...[...rows.old, ...rows.new].map(total));
  const line = (row) => {
    const told = row.parts.map(([name, seconds]) => `${name} ${formatValue(seconds, "s")}`);
    const parts = row.parts.map(([name, seconds], index) => {
      const part = swatch(name, { title: told[index] });
      part.style.width = `${(100 * seconds) / longest}%`;
      return part;
    });
    const bar = el("div.split", { role: "img", "aria-label": told.join(", ") }, parts);
    return [el("span.muted.small", {}, `rank ${row.rank}`), bar];
  };
  const side = (name) =>
    el("div", {}, el("h3", {}, titles[name]), el("div.splits", {}, rows[name].map(line)));
  const key = Object.keys(ACTIVITY_COLOURS).map((name) => el("li", {}, swatch(name), name));
  const all = splits.new.computing.length;
  return el(
    "div.card.profile",
    {},
    el("ul.split-key.small", {}, key),
    columns(side("old"), side("new")),
    all > rows.new.length &&
      el("p.muted.small", {}, `Of ${formatCount(all)} ranks, the busiest of each group is shown.`),
  );
}

function explanationSentence(summary) {
  return summary.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));
}

async function explanationsOf(study) {
  return study.explanations ? load(study.explanations) : [];
}

// For a run's page.
async function explanationLinks(study, run) {
  const entry = ({ id, summary }) =>
    el(
      "div.card.profile",
      {},
      el("p", {}, explanationSentence(summary)),
      link({ study: study.name, explanation: id }, "See the profile"),
    );
  const own = (await explanationsOf(study)).filter((each) => each.run === run.id);
  return section("Where the time went", own.map(entry));
}

// A published site keeps another home's study as that home's release wrote it.
function inTodaysForm(page) {
  const causes = page.causes.map((cause) => ({ amount: cause.seconds, ...cause }));
  return { unit: "s", whole: page.seconds, edit: [], kernels: [], ...page, causes };
}

async function explanationPage(study, state) {
  const isSought = ({ id, finding }) => [id, finding].includes(state.explanation);
  const entry = (await explanationsOf(study)).findLast(isSought);
  if (!entry) throw new Problem(`${study.name} has no explanation "${state.explanation}".`);
  const page = inTodaysForm(await load(entry.file));
  const isOfCommits = page.base !== page.commit;
  const title = (side, label) => `${label}: ${formatValue(page.whole[side], "s")} a call`;
  const size = (placement) => String(placement.match(/\d+ (node|thread)/g));
  const ideal = size(page.basePlacement) !== size(page.placement);
  const before = ideal ? `Scaled perfectly from ${page.basePlacement}` : page.basePlacement;
  return [
    pageHeading(
      `Where the ${page.unit === "B" ? "memory" : "time"} of ${page.benchmark} went`,
      page.case,
      page.placement,
      page.commit && commitLink(study, page.commit),
      isOfCommits
        ? el("span", {}, "against ", commitLink(study, page.base))
        : `against ${page.basePlacement}`,
      entry.finding && el("span", {}, "finding ", el("code", {}, entry.finding)),
      link({ study: study.name, run: entry.run }, "Run and logs"),
    ),
    el(
      "div.card.profile",
      {},
      el("p.sentence", {}, explanationSentence(entry.summary)),
      page.edit.length > 0 && el("pre.edit", {}, page.edit.join("\n")),
      page.notes.map((note) => el("p.muted.small", {}, note)),
    ),
    page.whole.new != null && [
      section("Causes", causesTable(page)),
      section("GPU kernels, per rank and call", kernelTable(page.kernels)),
      section("Call stacks", flameGraph(page)),
      page.splits.new && section(
        "Each rank",
        rankSplits(page.splits, {
          old: title("old", isOfCommits ? "Before" : before),
          new: title("new", isOfCommits ? "After" : page.placement),
        }),
      ),
      section("Routines, per rank and call", trafficTable(page.traffic)),
    ],
  ];
}
