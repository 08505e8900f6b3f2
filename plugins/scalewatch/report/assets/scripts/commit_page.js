// One commit: its results against the commit measured before it, and its runs.

async function commitPage(study, state) {
  const timeline = await load(study.timeline);
  const { index, place, remark, problem } = await findSlot(timeline, state.commit);
  const commit = place?.commit ?? state.commit;
  const isMeasured = index != null && !remark;
  const runs = timeline.runs.filter(
    (run) =>
      run.commit === commit ||
      run.bisection?.commits.includes(commit) ||
      run.bisection?.culprits?.includes(commit) ||
      (isMeasured && run.id === place.run),
  );
  if (!place && !/^[0-9a-f]{40,64}$/.test(commit) && !runs.length) throw new Problem(problem);
  const caused = await load(timeline.caused);
  const bisections = timeline.runs.filter(({ bisection }) => bisection?.commits.includes(commit));
  const good = bisections.findLast(({ bisection }) => bisection.culprits?.includes(commit))
    ?.bisection.good;
  const bisected = !isMeasured && good && (await bisectedPair(study, timeline, [good, commit]));
  const earlier = slotBefore(timeline, index);
  // Forward in time: the first commit can only be a start.
  const ends =
    earlier == null ? { from: commit } : { from: slotKey(timeline.slots[earlier]), to: commit };
  return [
    pageHeading(
      place?.subject || `Commit ${shortCommit(commit)}`,
      el("code", {}, commit),
      formatDate(place?.date),
      place?.tags.map((tag) => pill("tag", tag)),
    ),
    el(
      "p.actions",
      {},
      forgeLink(study, commit),
      isMeasured &&
        el(
          "a.button",
          { href: address({ study: study.name, page: "compare", ...ends }) },
          "Compare with another",
        ),
    ),
    Object.hasOwn(caused, commit) && section("What it changed", rendered(caused[commit])),
    isMeasured &&
      place.build_failed &&
      emptyNote(
        "This commit did not build",
        link({ study: study.name, run: place.run }, "Read the build's log"),
      ),
    bisected &&
      section(
        `Against ${shortCommit(good)}, the last good commit`,
        comparison(study, bisected, state),
      ),
    !isMeasured &&
      !bisected &&
      emptyNote(
        "This commit has no point in the branch's history",
        "A pull request, a comparison or a bisection may have measured it.",
      ),
    isMeasured &&
      !place.build_failed &&
      section(
        earlier == null
          ? "Results"
          : `Against ${timeline.slots[earlier].label}, measured before it`,
        comparison(study, await historyPair(timeline, earlier, index), state),
      ),
    runs.length > 0 && section("Runs", runsTable(study, timeline, runs.toReversed())),
  ];
}
