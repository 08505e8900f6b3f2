// What is marked on a history besides its lines: changes, notes and failures.

// One mark for each slot: a confirmed finding, or else the chosen line's change, or the largest.
function changeMarks(view, shown) {
  const placements = shown.lines.map(({ line }) => line.placement);
  const confirmed = view.benchmark.confirmed
    .filter(
      (mark) =>
        (mark.metric ?? view.metric) === view.metric &&
        mark.placements.some((name) => placements.includes(name)),
    )
    .filter((mark) => !mark.cases.length || mark.cases.includes(view.case))
    .map((mark) => ({
      ...mark,
      tone: { regression: "worse", improvement: "better" }[mark.kind] ?? "muted",
    }));
  const detected = shown.lines.flatMap(({ line }) =>
    line.changes.map((change) => ({ ...change, tone: change.reading, line: line.id })),
  );
  const largest = (marks) =>
    marks.find((mark) => mark.kind) ??
    marks.find((mark) => mark.line === view.state.line) ??
    leastBy(marks, (mark) => -sizeOf(mark));
  return groupsOf(
    [...confirmed, ...detected].filter(
      (mark) => mark.slot > shown.first && mark.slot <= shown.last,
    ),
    (mark) => mark.slot,
  ).map(largest);
}

// Labels go to the slot asked for, then to findings and the largest changes, while there is room.
function markLayout(marks, shown, askedSlot) {
  const room = (shown.last - shown.first) / (isNarrow() ? 4 : 14);
  const weight = (mark) =>
    [mark.slot === askedSlot, Boolean(mark.kind), mark.state !== "retired", sizeOf(mark)].map(
      Number,
    );
  const labelled = [];
  for (const mark of sortedBy(marks, weight, -1)) {
    if (labelled.every(({ slot }) => Math.abs(slot - mark.slot) >= room)) labelled.push(mark);
  }
  return {
    shapes: marks.map(({ slot, tone }) => verticalRule(slot, tone)),
    annotations: labelled.map(({ slot, tone, ratio, kind }) => ({
      x: slot,
      yref: "paper",
      y: 1,
      yanchor: "top",
      showarrow: false,
      borderpad: 2,
      text: ["environment", "recipe"].includes(kind) ? kind : `<b>${formatRatio(ratio)}</b>`,
      font: { color: colour(tone) },
      bgcolor: colour("surface"),
      bordercolor: colour(tone),
    })),
  };
}

// Adds a rule and an upright label for each note in range. Hovering shows the whole text.
function withNotes(timeline, first, last, layout) {
  const noted = timeline.slots.flatMap(({ notes }, slot) =>
    notes?.length && slot >= first && slot <= last ? { slot, notes } : [],
  );
  const rules = noted.map(({ slot }) => ({ ...verticalRule(slot, "muted"), layer: "above" }));
  const labels = noted.map(({ slot, notes }) => ({
    x: slot,
    xanchor: slot === first ? "left" : "right",
    yref: "paper",
    y: 0,
    yanchor: "bottom",
    textangle: -90,
    showarrow: false,
    text: plain(shortened(notes.join("; "), 24)),
    hovertext: notes.map(plain).join("<br>"),
    font: { color: colour("muted") },
    bgcolor: colour("surface"),
    opacity: 0.85,
  }));
  return {
    ...layout,
    shapes: [...(layout.shapes ?? []), ...rules],
    annotations: [...(layout.annotations ?? []), ...labels],
  };
}

// In a lane of their own along the bottom, since they have no value.
function failureLane(view, shown) {
  const title = (slot) => slotTitle(view.timeline.slots[slot]);
  const cases = groupsOf(shown.failures, (point) => point.slot).map((points) => ({
    slot: points[0].slot,
    points,
    text: hoverText(
      points[0].status,
      title(points[0].slot),
      waysOfFailing(points)
        .slice(0, 3)
        .map((own) => [own.slice(0, 4).map(({ line }) => line.placement), lastLine(own[0].error)]),
    ),
    target: [points[0].line.id, points[0].slot],
  }));
  const builds = shown.broken.map((slot) => ({
    slot,
    points: [],
    text: hoverText("build failed", title(slot)),
    target: [null, slot],
  }));
  const lane = (name, symbol, marks) => {
    const trace = failureTrace(
      marks.map(({ slot }) => slot),
      marks.map(() => 0.04),
      marks.map(({ text }) => text),
    );
    const marker = { ...trace.marker, symbol, color: colour("surface") };
    return (
      marks.length > 0 && {
        ...trace,
        name,
        marker,
        yaxis: "y2",
        records: () =>
          marks.map(({ slot, points }) =>
            points.length
              ? historyRows(view, points)
              : {
                  benchmark: view.sample.benchmark,
                  commit: view.timeline.slots[slot].commit,
                  status: name,
                },
          ),
        customdata: marks.map(({ target }) => target),
      }
    );
  };
  return [lane("failed", "x-thin", cases), lane("build failed", "square-x", builds)];
}
