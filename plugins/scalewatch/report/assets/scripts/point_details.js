// Choosing a point of a history, by mouse or by keys, and the panel that tells of it.

/**
 * A point's value or its error, and the way to its commit and log.
 * @param {View} view
 */
function pointDetails(view, target) {
  const [id, index] = target;
  const { study, timeline } = view;
  const slot = timeline.slots[index];
  const line = view.lines.find((candidate) => candidate.id === id);
  const point = line && pointAt(view.benchmark, line, index);
  if (!point && !slot?.build_failed) return [];
  const run = point && !slot.build_failed ? timeline.runIds[line.runs[point.index]] : slot.run;
  const launch = !slot.build_failed && {
    placement: line.placement,
    of: line.benchmark,
    case: line.case,
    at: slot.commit,
  };
  const log = address({ study: study.name, run, ...launch });
  return present([
    el(
      "div",
      {},
      el("div", {}, slot.commit ? commitMention(study, slot) : slotTitle(slot)),
      el(
        "div",
        {},
        slot.build_failed ? pill("build failed") : el("strong", {}, valueCell(point)),
        " ",
        line && el("span.muted", {}, `${line.placement} on ${line.machine}`),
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
    point && isFailure(point) && otherErrors(view, point),
  ]);
}

// One cross stands for all that failed at a slot.
function otherErrors(view, point) {
  const failed = pointsAt(view.benchmark, view.lines, point.slot).filter(isFailure);
  return waysOfFailing([point, ...failed])
    .slice(1)
    .map(([{ line, error }]) => [el("p.muted", {}, `On ${line.placement}:`), logText(error)]);
}

// The line of the chosen metric that comes from the same launches as the one in the address.
function askedLine({ benchmark, lines, metric, state, askedSlot }) {
  const asked = lines.find(({ id }) => id === state.line);
  if (!asked || asked.metric === metric) return state.line ?? null;
  const twin = lines.find((line) => line.metric === metric && launchKey(line) === launchKey(asked));
  const point = pointAt(benchmark, asked, askedSlot);
  // A failure is stored as a time, whatever the plot shows.
  return point && isFailure(point) ? asked.id : (twin?.id ?? null);
}

// Where a key leads, as a function of the trace and the index that the reader is at.
function afterKey(key, traces, place) {
  const [number, index] = place;
  const { x } = traces[number];
  const along = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: x.length - 1 }[key];
  if (along != null && traces[number].yaxis && !traces[0].yaxis) return outOfLane(key, traces, place);
  if (along != null) return [number, Math.max(0, Math.min(x.length - 1, along))];
  const other = (number + traces.length + (key === "ArrowUp" ? -1 : 1)) % traces.length;
  const distance = (at) => Math.abs(traces[other].x[at] - x[index]);
  return [other, leastBy([...traces[other].x.keys()], distance)];
}

// From a failure, left and right lead back to its own line, or else to the first.
function outOfLane(key, traces, [lane, index]) {
  const [id, slot] = traces[lane].customdata[index];
  const own = traces.findIndex(({ yaxis, customdata }) => !yaxis && customdata[0][0] === id);
  const number = Math.max(0, own);
  const { x } = traces[number];
  const next = {
    ArrowLeft: x.findLastIndex((at) => at < slot),
    ArrowRight: x.findIndex((at) => at > slot),
    Home: 0,
    End: x.length - 1,
  }[key];
  return next < 0 ? [lane, index] : [number, next];
}

/**
 * Keeps the chosen point in the address. A point's `customdata` is its line's id and its slot.
 * `forHistory` goes to the plot that has the panel, and `forOthers` to any that shares it.
 * @param {View} view
 */
function pointPicker(view) {
  let chosen = [askedLine(view), view.askedSlot];
  let travelled = null;
  let redraw = null;
  const panel = el("div.point-details", { "aria-live": "polite" }, pointDetails(view, chosen));
  const choose = (target) => {
    chosen = target;
    const point = slotKey(view.timeline.slots[target[1]]);
    // The usual range goes by the point, so Back would otherwise show another.
    rememberState({ line: target[0], point, last: chosenRange(view) });
    panel.replaceChildren(...pointDetails(view, target));
    panel.scrollIntoView({ block: "nearest" });
    redraw();
  };
  const choosable = (traces) => traces.filter((trace) => trace.customdata?.length);
  // A failed point is both on its line and in the lane of failures, which comes last.
  const placesIn = (traces) => {
    const isChosen = ([id, slot]) => id === chosen[0] && slot === chosen[1];
    const places = traces.map((trace, number) => [number, trace.customdata.findIndex(isChosen)]);
    return places.filter(([, index]) => index >= 0);
  };
  const onKey = (event, traces) => {
    if (!/^(Arrow|Home|End|Enter)/.test(event.key) || event.altKey || !traces.length) return;
    event.preventDefault();
    const places = placesIn(traces);
    const place = places.find(([number]) => number === travelled) ?? places[0];
    if (place && event.key === "Enter") return panel.querySelector("a")?.focus();
    const [number, index] = place ? afterKey(event.key, traces, place) : [0, -1];
    travelled = number;
    choose(traces[number].customdata.at(index));
  };
  const ring = (shown) => {
    const [number, index] = placesIn(choosable(shown)).at(-1) ?? [];
    if (number == null) return null;
    const { x, y, yaxis } = choosable(shown)[number];
    const marker = { symbol: "circle-open", size: 16, color: colour("text"), line: { width: 2 } };
    const look = { mode: "markers", marker, hoverinfo: "skip", cliponaxis: false };
    return { x: [x[index]], y: [y[index]], yaxis: yaxis ?? "y", meta: "chosen", ...look };
  };
  const watchClicks = (plot) =>
    plot.on("plotly_click", ({ points: [point] }) => point?.customdata && choose(point.customdata));
  const watch = (plot, shown) => {
    redraw = plot.draw;
    watchClicks(plot);
    plot.addEventListener("keydown", (event) => onKey(event, choosable(shown())));
  };
  return {
    forHistory: { panel, ring, watch, attributes: { role: "application", tabindex: 0 } },
    forOthers: { watch: watchClicks },
  };
}
