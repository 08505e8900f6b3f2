// The geometric mean of all benchmarks along the branch.

const TREND_TITLE = "Geometric mean of all benchmarks";
const TREND_NOTE = "Lower is better. A new benchmark, version or testbed makes no jump.";

// For the overview, which does without plotly.
function trendCard({ name, trend }) {
  if (!trend) return null;
  const known = trend.means.flatMap((mean, slot) => (mean == null ? [] : [{ mean, slot }]));
  const [least, most] = extent([0.98, 1.02, ...known.map(({ mean }) => mean)]);
  const [first, last] = [known[0], known.at(-1)];
  const x = (slot) => (100 * (slot - first.slot)) / (last.slot - first.slot);
  const y = (mean) => (100 * Math.log(most / mean)) / Math.log(most / least);
  const end = ({ label, date }) =>
    el(
      "span",
      {},
      label,
      date &&
        !label.startsWith(date.slice(0, 10)) && [" · ", el("span.nowrap", {}, date.slice(0, 10))],
    );
  const { level = last.mean, points = 1 } = trend.present ?? {};
  const summary = `${formatRatio(level)} since ${trend.ends[0].label}`;
  const method = points > 1 && `That is the median of the last ${points} points. `;
  return el(
    "figure.card.chart.overall-trend",
    {},
    el(
      "figcaption",
      {},
      el(
        "div",
        {},
        el("h2", {}, `${TREND_TITLE}: ${summary}`),
        el("p.muted.small", {}, method, TREND_NOTE),
      ),
      el("a.button.quiet", { href: address({ study: name, page: "changes" }) }, "Explore"),
    ),
    el(
      "div.drawing.muted.small",
      {},
      el("div.heights", {}, el("span", {}, formatRatio(most)), el("span", {}, formatRatio(least))),
      el(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": summary },
        el("path", { d: `M0 ${y(1)}H100` }),
        el("polyline", {
          points: known.map(({ slot, mean }) => `${x(slot)},${y(mean)}`).join(" "),
        }),
      ),
      el("div.ends", {}, trend.ends.map(end)),
    ),
  );
}

/**
 * A click chooses a slot, and `chosen` is marked.
 * @param {Timeline} timeline
 */
function trendChart(study, timeline, chosen) {
  const { name, trend } = study;
  if (!trend) return null;
  const slots = [...trend.means.keys()].filter((slot) => trend.means[slot] != null);
  const texts = slots.map((slot) =>
    hoverText(formatRatio(trend.means[slot]), slotTitle(timeline.slots[slot])),
  );
  const choose = ({ points: [{ x }] }) => changeState({ at: slotKey(timeline.slots[x]) });
  const trace = {
    ...lineTrace(
      "geometric mean",
      0,
      slots,
      slots.map((slot) => trend.means[slot]),
      texts,
    ),
    mode: slots.length > MARKED_POINTS ? "lines" : "lines+markers",
    records: () =>
      slots.map((slot) => ({
        commit: timeline.slots[slot].commit,
        date: timeline.slots[slot].date,
      })),
  };
  return chartCard({
    title: TREND_TITLE,
    note: TREND_NOTE,
    about: `${name}. ${TREND_NOTE}`,
    traces: [trace],
    layout: withNotes(timeline, slots[0], slots.at(-1), {
      showlegend: false,
      xaxis: slotAxis(timeline, slots[0], slots.at(-1)),
      yaxis: { label: `cost against ${timeline.slots[slots[0]].label}`, tickformat: ".0%" },
      shapes: chosen < 0 ? [] : [verticalRule(chosen, "muted")],
    }),
    points: { watch: (plot) => plot.on("plotly_click", choose) },
    height: 240,
  });
}
