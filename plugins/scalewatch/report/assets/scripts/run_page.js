// One run: what it found, and each job with its environment and log.

const OUTCOME_ORDER = ["regressed", "improved", "inconclusive", "unchanged"];

function verdictsTable(study, verdicts, slot) {
  if (!verdicts.length) return null;
  const interval = ({ low, high }) => low != null && `${formatRatio(low)} to ${formatRatio(high)}`;
  return table(
    {
      Benchmark: ["name across", (verdict) => seriesLink(study, verdict, slot)],
      Series: ["series", (verdict) => twoLines(verdict.metric, verdict.placement)],
      Value: valueColumn(
        verdicts,
        ({ unit }) => unit,
        ({ value }) => value,
        undefined,
        "wide",
      ),
      Change: [
        "number",
        (verdict) => twoLines(formatRatio(verdict.ratio), interval(verdict)),
        ({ ratio }) => ratio,
      ],
      Launches: numberColumn(({ launches }) => launches, formatCount, "wide"),
      Verdict: ["", (verdict) => twoLines(pill(verdict.outcome), verdict.note)],
    },
    verdicts.toSorted(
      (a, b) => OUTCOME_ORDER.indexOf(a.outcome) - OUTCOME_ORDER.indexOf(b.outcome),
    ),
  );
}

function summaryLine(state, title, ...facts) {
  return [pill(state), el("strong", {}, title), el("span.muted", {}, present(facts).join(" · "))];
}

function disclosures(entries) {
  return entries.length > 0 && el("div.card.disclosures", {}, entries);
}

function buildEntry(build) {
  const summary = summaryLine(
    build.status === "ok" ? "ok" : "build failed",
    shortCommit(build.commit),
    build.status === "timeout" && "out of time",
    build.seconds != null && formatDuration(build.seconds),
  );
  return disclosure(summary, () => logText(build.log), build.status !== "ok");
}

// Cases that ended for the same reason share an entry.
function missingEntry(cases) {
  const [{ status, error }] = cases;
  const names = distinct(cases.map(({ benchmark }) => benchmark));
  const summary = summaryLine(
    status,
    shortened(names.join(", "), 60),
    counted(cases.length, "case"),
    shortened(lastLine(error ?? ""), 100),
  );
  const item = (one) =>
    el(
      "li",
      {},
      present([one.benchmark, one.case, one.placement, one.commit && shortCommit(one.commit)]).join(
        " · ",
      ),
    );
  return disclosure(summary, () => [
    el("ul.cases", {}, cases.slice(0, 200).map(item)),
    error && logText(error),
  ]);
}

function environmentList(environment) {
  const entries = Object.entries(environment).map(([name, values]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, shortened(values.join("; "), 400))),
  );
  return entries.length > 0 && [el("h3", {}, "Environment"), el("dl.environment", {}, entries)];
}

function launchEntry(launch, isSought) {
  const facts = present([
    launch.commit && shortCommit(launch.commit),
    launch.seconds != null && formatDuration(launch.seconds),
  ]);
  const summary = [el("span", {}, launch.case), el("span.muted", {}, facts.join(" · "))];
  const entry = disclosure(summary, () => logText(launch.log), isSought);
  entry.classList.toggle("sought", isSought);
  return entry;
}

// The job and the launch that a point's Log button asks for. A silent launch is not listed.
function soughtIn(jobs, { placement, of, case: details = "", at }) {
  const own = jobs.filter((job) => job.placement === placement);
  const isSought = ({ commit, measured = [] }) =>
    (!at || commit === at) && measured.some(([name, its]) => name === of && its === details);
  const job = own.find(({ launches }) => launches.some(isSought)) ?? own[0];
  return { job, launch: job?.launches.find(isSought) };
}

function jobEntry(job, sought) {
  const isSought = job === sought.job;
  const facts = [
    job.purpose,
    job.commits.length > 2 ? counted(job.commits.length, "commit") : job.commits.map(shortCommit),
    job.seconds != null && formatDuration(job.seconds),
    job.energy != null && formatSpent(job.energy),
    job.reason,
  ];
  const content = () => [
    el(
      "p.muted",
      {},
      present([
        job.job,
        job.cluster,
        job.scheduler_id && `scheduler's id ${job.scheduler_id}`,
        formatDate(job.started),
      ]).join(" · "),
    ),
    el("h3", {}, "Log"),
    logText(job.log),
    job.launches.length > 0 && [
      el("h3", {}, "Output of its launches"),
      job.launches.map((launch) => launchEntry(launch, launch === sought.launch)),
    ],
    environmentList(job.environment),
  ];
  const entry = disclosure(summaryLine(job.state, job.placement, ...facts), content, isSought);
  entry.classList.toggle("sought", isSought && !sought.launch);
  return entry;
}

function runTiles(run, details) {
  if (!run.jobs) return null;
  const total = Object.values(run.outcomes).reduce((sum, count) => sum + count, 0);
  const outcomes = OUTCOME_ORDER.filter((name) => run.outcomes[name]).map(
    (name) => `${formatCount(run.outcomes[name])} ${name}`,
  );
  const energies = details.jobs.map((job) => job.energy).filter((energy) => energy != null);
  const unfinished = details.jobs.filter((job) => job.state !== "completed").length;
  return el(
    "dl.tiles",
    {},
    total > 0 && tile("Verdicts", formatCount(total), outcomes.join(", ")),
    tile(
      "Jobs",
      formatCount(run.jobs),
      run.jobs > 0 && (unfinished ? `${unfinished} did not complete` : "all completed"),
    ),
    tile("Node-hours", formatNumber(run.hours)),
    tile(
      "Energy spent",
      energies.length
        ? formatSpent(energies.reduce((sum, energy) => sum + energy))
        : el("span.missing", {}, "not measured"),
    ),
  );
}

function culpritComparison(study, { good, culprits }) {
  const href = address({ study: study.name, page: "compare", from: good, to: culprits?.at(-1) });
  return good && el("a.button", { href }, "Compare with the last good commit");
}

async function runPage(study, state) {
  const timeline = await load(study.timeline);
  const run = timeline.runs.find(({ id }) => id === state.run);
  if (!run)
    throw new Problem(
      `${study.name} has no run "${state.run}" in this report. If it is still going, look again when it has ended.`,
    );
  const [details, found] = await Promise.all([load(run.file), load(timeline.found)]);
  const slot = run.commit && timeline.slots.find(({ commit }) => commit === run.commit);
  const sought = soughtIn(details.jobs, state);
  return [
    pageHeading(
      `${runTitle(run)} of ${formatDate(run.started)}`,
      run.commit && el("span", {}, commitLink(study, run.commit), " ", slot?.subject),
      run.base && el("span", {}, "against ", commitLink(study, run.base)),
      el("code", {}, run.id),
    ),
    run.discards?.map((discard) => el("p.card.remark", {}, discardText(run, discard))),
    runTiles(run, details),
    await explanationLinks(study, run),
    details.tuning && tuningSections(details.tuning),
    run.bisection &&
      el(
        "p.actions",
        {},
        bisectionResult(study, run.bisection),
        culpritComparison(study, run.bisection),
      ),
    section("Findings", Object.hasOwn(found, run.id) && rendered(found[run.id])),
    section("Verdicts", verdictsTable(study, details.verdicts, slot)),
    section("Builds", disclosures(details.builds.map(buildEntry))),
    section(
      "Cases without a result",
      disclosures(
        groupsOf(details.missing, ({ status, error }) => status + error).map(missingEntry),
      ),
    ),
    section("Jobs", disclosures(details.jobs.map((job) => jobEntry(job, sought)))),
  ];
}
