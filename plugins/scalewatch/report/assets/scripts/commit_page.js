// One commit: its results against the commit measured before it, and its runs.

async function commitPage(study, state) {
  const timeline = await load(study.timeline);
  const { index, place, remark, problem } = await findSlot(timeline, state.commit);
  const commit = place?.commit ?? state.commit;
  const isMeasured = index != null && !remark;
  const runs = timeline.runs.filter(
    (run) => run.commit === commit || (isMeasured && run.id === place.run),
  );
  if (!place && !/^[0-9a-f]{40,64}$/.test(commit) && !runs.length) throw new Problem(problem);
  const caused = await load(timeline.caused);
  const earlier = timeline.slots.findLastIndex(
    (slot, other) => other < index && !slot.build_failed,
  );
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
          { href: address({ study: study.name, page: "compare", to: commit }) },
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
    !isMeasured &&
      emptyNote(
        "This commit has no point in the branch's history",
        "A pull request, a comparison or a bisection may have measured it.",
      ),
    isMeasured &&
      !place.build_failed &&
      section(
        earlier < 0 ? "Results" : `Against ${timeline.slots[earlier].label}, measured before it`,
        await comparison(study, timeline, earlier < 0 ? null : earlier, index, state),
      ),
    runs.length > 0 && section("Runs", runsTable(study, timeline, runs.toReversed())),
  ];
}
