// The list of a study's runs.

const RUN_KINDS = {
  history: "Run",
  backfill: "Backfill",
  size: "Sizing",
  compare: "Comparison",
  pull_request: "Pull request",
  bisect: "Bisection",
  tune: "Tuning",
  explain: "Explanation",
};

function runTitle(run) {
  const [against, judged] = run.variants ?? [];
  return present([
    RUN_KINDS[run.kind] ?? run.kind,
    run.pullRequest && `#${run.pullRequest}`,
    judged && `(${judged} against ${against})`,
  ]).join(" ");
}

function discardText({ measured }, { id, reason }) {
  return `${measured ? "Partly discarded" : "Discarded"} as ${id}: ${reason}`;
}

function quietResult(run) {
  if (run.explained) return `explained ${counted(run.explained, "case")}`;
  if (run.kind === "explain") return "nothing could be explained";
  if (!run.jobs) return "no jobs recorded";
  return run.measured ? "nothing to report" : "nothing was measured";
}

function bisectionResult(study, { culprits, note }) {
  if (!culprits) return el("span.muted", {}, "no result was stored");
  if (!culprits.length) return el("span.muted", {}, note || "the two ends do not differ");
  const label = culprits.length > 1 ? `one of ${culprits.length} commits, up to` : "culprit";
  return el("span.actions", {}, pill("regressed", label), commitLink(study, culprits.at(-1)));
}

function runResult(study, run) {
  const discards = (run.discards ?? []).map((each) => el("div.muted", {}, discardText(run, each)));
  const isGone = discards.length > 0 && (!run.measured || run.bisection);
  return [!isGone && standingResult(study, run), discards];
}

function standingResult(study, run) {
  if (run.bisection) return bisectionResult(study, run.bisection);
  const { regressed, improved } = run.outcomes;
  const pills = present([
    run.failedBuilds > 0 && pill("build failed"),
    regressed && pill("regressed", `${formatCount(regressed)} regressed`),
    run.failedCases > 0 && pill("failed", `${formatCount(run.failedCases)} failed`),
    run.unmeasuredCases > 0 &&
      pill("cancelled", `${formatCount(run.unmeasuredCases)} not measured`),
    improved && pill("improved", `${formatCount(improved)} improved`),
  ]);
  return el("span.actions", {}, pills.length ? pills : el("span.muted", {}, quietResult(run)));
}

function runsTable(study, timeline, runs) {
  const subjects = new Map(timeline.slots.map((slot) => [slot.commit, slot.subject]));
  return table(
    {
      Run: [
        "name",
        (run) =>
          twoLines(
            link({ study: study.name, run: run.id }, runTitle(run)),
            formatDate(run.started),
          ),
        (run) => run.started,
      ],
      Commit: runs.some((run) => run.commit) && [
        "",
        (run) =>
          run.commit && [
            commitLink(study, run.commit),
            " ",
            el("span.wide", {}, shortened(subjects.get(run.commit) ?? "", 70)),
          ],
      ],
      Result: ["", (run) => runResult(study, run)],
      Jobs: numberColumn((run) => run.jobs, formatCount, "wide"),
      "Node-hours": numberColumn((run) => run.hours, formatNumber, "wide"),
    },
    runs,
    { limit: 50 },
  );
}

async function runsPage(study, state) {
  const timeline = await load(study.timeline);
  const heading = pageHeading(
    "Runs",
    timeline.runs.length > 0 && counted(timeline.runs.length, "run"),
  );
  if (!timeline.runs.length)
    return [heading, emptyNote("This study has no runs", "Its history was imported.")];
  const subjects = new Map(timeline.slots.map((slot) => [slot.commit, slotTitle(slot)]));
  const kinds = distinct(timeline.runs.map((run) => run.kind));
  const kind = chosenOf(kinds, state.kind, "");
  const hasTrouble = (run) =>
    run.failedBuilds + run.failedCases + run.unmeasuredCases + (run.outcomes.regressed ?? 0) > 0 ||
    run.bisection?.culprits?.length > 0;
  const results = el("div");
  const search = searchBox("Commit, subject, date or id", (matches) => {
    const runs = timeline.runs.filter(
      (run) =>
        (!kind || run.kind === kind) &&
        (state.show !== "trouble" || hasTrouble(run)) &&
        matches(
          present([
            run.id,
            runTitle(run),
            run.commit,
            run.commit && subjects.get(run.commit),
            run.started,
            run.bisection?.culprits,
          ]).join(" "),
        ),
    );
    results.replaceChildren(runsTable(study, timeline, runs.toReversed()));
  });
  const show = choice(
    "Show",
    "show",
    [
      ["", "All"],
      ["trouble", "Regressions and failures"],
    ],
    state.show,
  );
  return [heading, filterBar(search, optionalChoice("Kind", "kind", kinds, kind), show), results];
}
