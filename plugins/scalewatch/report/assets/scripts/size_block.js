// How many nodes to ask for, and what so many calls then cost.

const DEFAULT_EFFICIENCY = "70";
const SIZINGS_SHOWN = 6;

// A placement's copies share the calls.
function costOf(option, calls) {
  const turns = Math.ceil(calls / option.copies);
  const times = (figure, count) => (figure == null ? null : figure * count);
  return {
    ...option,
    total: times(option.time, turns),
    nodeHours: times(option.nodeHours, turns),
    coreHours: times(option.coreHours, turns),
    kwh: times(option.kwh, calls),
  };
}

function costTable(costs, id) {
  const remark = ({ measured, failed }) => (failed ? "failed" : !measured && "predicted");
  const range = ({ low, high }) =>
    low != null && `${formatValue(low, "s")} to ${formatValue(high, "s")}`;
  return table(
    {
      Placement: ["name", (cost) => twoLines(cost.placement, remark(cost)), ({ nodes }) => nodes],
      "Time of a call": [
        "number",
        (cost) => (cost.time == null ? "–" : twoLines(formatValue(cost.time, "s"), range(cost))),
        ({ time }) => time,
      ],
      Efficiency: numberColumn(({ efficiency }) => efficiency, formatPercent),
      "Time of all": numberColumn(({ total }) => total, formatDuration),
      "Node-hours": numberColumn(({ nodeHours }) => nodeHours, formatNumber),
      "Core-hours": numberColumn(({ coreHours }) => coreHours, formatNumber, "wide"),
      kWh: costs.some(({ kwh }) => kwh) && numberColumn(({ kwh }) => kwh, formatNumber, "wide"),
    },
    costs,
    { id },
  );
}

/**
 * @param {View} view
 * @param {Sizing} sizing
 */
function sizingCard(view, sizing, percent, calls) {
  const line = view.lines.find(({ id }) => sizing.lines.includes(id));
  const costs = sizing.options.map((option) => costOf(option, calls));
  const [best, frugal] = [sizing.keeping[percent], sizing.leastEnergy];
  const where = present([line.machine, line.variant]).join(", ");
  return el(
    "div.stack.sizing",
    {},
    el(
      "p",
      {},
      best.option == null
        ? `No size is recommended: ${best.reason}.`
        : [el("strong", {}, `Ask for ${costs[best.option].placement}`), `: ${best.reason}.`],
      frugal.option != null && ` The least energy takes ${costs[frugal.option].placement}.`,
      el(
        "span.muted",
        {},
        ` ${subjectOf(line)} on ${where}, at ${view.timeline.slots[sizing.slot].label}.`,
      ),
    ),
    costTable(costs, `size-${line.id}`),
  );
}

/** @param {View} view */
function sizeBlock(view) {
  const shown = new Set(view.lines.map(({ id }) => id));
  const sizings = (view.benchmark.sizings ?? []).filter(({ lines }) =>
    lines.some((id) => shown.has(id)),
  );
  if (!sizings.length) return null;
  const percents = Object.keys(sizings[0].keeping);
  const percent = chosenOf(percents, view.state.efficiency, DEFAULT_EFFICIENCY);
  const cards = el("div.stack");
  const show = () => {
    const calls = Math.max(1, Math.round(Number(input.value)) || 1);
    const first = sizings.slice(0, SIZINGS_SHOWN);
    cards.replaceChildren(...first.map((sizing) => sizingCard(view, sizing, percent, calls)));
  };
  const oninput = () => {
    rememberState({ calls: input.value });
    show();
  };
  const value = view.state.calls ?? "1";
  const input = el("input", { type: "number", name: "calls", min: 1, value, oninput });
  show();
  const options = percents.map((each) => [each, `${each}%`]);
  return [
    el(
      "div.block-heading",
      {},
      el("h2", {}, "How many nodes"),
      el("label.field", {}, el("span", {}, "Calls"), input),
      choice("Efficiency to keep", "efficiency", options, percent),
    ),
    cards,
    sizings.length > SIZINGS_SHOWN &&
      el("p.muted.small", {}, `Choose a machine to see the other ${sizings.length - SIZINGS_SHOWN}.`),
  ];
}
