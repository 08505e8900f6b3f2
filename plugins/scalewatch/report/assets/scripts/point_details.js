// The panel under a plot of history.

// What a click on a point shows: its value or its error, and the way to its commit and log.
function pointDetails(view, [number, index]) {
  const { study, timeline } = view;
  const slot = timeline.slots[index];
  const line = view.benchmark.lines.find((candidate) => candidate.number === number);
  const point = line && pointAt(view.benchmark, line, index);
  const run = point && !slot.build_failed ? timeline.runIds[line.runs[point.index]] : slot.run;
  const log = address({
    study: study.name,
    run,
    placement: slot.build_failed ? null : line?.placement,
  });
  return present([
    el(
      "div",
      {},
      el("div", {}, slot.commit ? commitLink(study, slot.commit) : slot.label, " ", slot.subject),
      el(
        "div",
        {},
        slot.build_failed ? pill("build failed") : el("strong", {}, valueCell(point)),
        " ",
        el("span.muted", {}, line?.placement),
      ),
    ),
    el(
      "div.actions",
      {},
      hasRun(timeline, run)
        ? el("a.button", { href: log }, "Log")
        : el("span.muted", {}, "Imported, without a log"),
      forgeLink(study, slot.commit),
    ),
    point?.error && logText(point.error),
  ]);
}

function detailsPanel(view) {
  const panel = el("div.point-details", { "aria-live": "polite" });
  const show = ({ points: [point] }) =>
    point?.customdata && panel.replaceChildren(...pointDetails(view, point.customdata));
  return { panel, ring: () => null, watch: (plot) => plot.on("plotly_click", show) };
}
