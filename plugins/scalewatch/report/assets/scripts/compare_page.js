// Any two commits or tags side by side.

/**
 * The slot that a commit, the start of one, a tag, a run or a day stands for.
 * @returns {Promise<any>}
 */
async function findSlot(timeline, wanted) {
  const text = wanted.trim();
  const isNamed = (place) =>
    slotKey(place) === text || place.label === text || place.tags.includes(text);
  const begins = (place) => text.length >= 4 && place.commit?.startsWith(text.toLowerCase());
  const measured = timeline.slots.map((slot, index) => ({ ...slot, index }));
  const listed = [...measured, ...(await load(timeline.unmeasured))];
  const known = new Set(listed.map(({ commit }) => commit));
  const bisected = distinct(timeline.runs.flatMap(({ bisection }) => bisection?.commits ?? []))
    .filter((commit) => !known.has(commit))
    .map((commit) => ({ commit, tags: [], after: -1 }));
  const all = [...listed, ...bisected];
  if (/^\d{4}-\d\d-\d\d$/.test(text) && !all.some(isNamed)) {
    const place = measured.findLast(({ date }) => date?.slice(0, 10) <= text);
    return place
      ? { index: place.index, place }
      : { problem: `Nothing of ${text} or earlier has been measured.` };
  }
  const matches = all.some(isNamed) ? all.filter(isNamed).slice(-1) : all.filter(begins);
  if (matches.length > 1)
    return { problem: `"${text}" is the start of ${matches.length} commits; give more of it.` };
  const [found] = matches;
  if (!found) return { problem: `"${text}" is no commit, tag or date in the branch's measured history.` };
  if (found.index != null) return { index: found.index, place: found };
  if (found.after < 0)
    return {
      place: found,
      problem: `${shortCommit(text)} is older than the first commit measured. A backfill can measure it.`,
    };
  const remark = `${shortCommit(text)} was not measured. ${timeline.slots[found.after].label}, the nearest commit before it, stands in.`;
  return { index: found.after, place: found, remark };
}

// The last slot before this one that can have values.
function slotBefore(timeline, index) {
  const earlier = timeline.slots.findLastIndex(
    (slot, other) => other < index && !slot.build_failed,
  );
  return earlier < 0 ? null : earlier;
}

function slotField(label, name, value) {
  let submitted = value;
  const submit = () => {
    if (input.value === submitted || "leaving" in input.dataset) return;
    submitted = input.value;
    changeState({ [name]: input.value });
  };
  const input = el("input", {
    name,
    value,
    list: "known-slots",
    placeholder: "Commit, tag or 2026-01-31",
    autocomplete: "off",
    spellcheck: "false",
    // What was typed before a redraw causes no change event after it.
    onchange: submit,
    onblur: submit,
    onkeydown: ({ key }) => key === "Enter" && submit(),
  });
  return el("label.field", {}, el("span", {}, label), input);
}

async function knownSlots(timeline) {
  const dated = ({ date, subject }) => present([date?.slice(0, 10), subject]).join(" ");
  const names = [
    ...timeline.slots
      .toReversed()
      .flatMap((slot) => distinct([slot.label, ...slot.tags]).map((name) => [name, dated(slot)])),
    ...(await load(timeline.unmeasured)).flatMap((place) =>
      place.tags.map((tag) => [tag, place.subject]),
    ),
  ];
  return el(
    "datalist",
    { id: "known-slots" },
    names.map(([value, subject]) => el("option", { value }, subject)),
  );
}

// What the address leaves open is filled in forward in time.
async function wantedEnds(timeline, state) {
  const { slots } = timeline;
  const to = state.to || slotKey(slots.at(-1));
  if (state.from) return [state.from, to];
  const { index = slots.length - 1 } = await findSlot(timeline, to);
  return [slotKey(slots[slotBefore(timeline, index) ?? 0]), to];
}

// The history's points where it has both. Else a bisection's, or else those that stand in.
async function pairOf(study, timeline, from, to) {
  const hasStandIn = [from, to].some(({ index, remark }) => index == null || remark);
  const bisected =
    hasStandIn && (await bisectedPair(study, timeline, [from.place?.commit, to.place?.commit]));
  if (bisected) return { pair: bisected, remarks: [], places: [from.place, to.place] };
  const remarks = present([
    [from, to].map(({ problem, remark }) => problem ?? remark),
    from.index > to.index && "From is the later of the two, so a regression reads as a gain.",
  ]);
  if (from.index == null || to.index == null) return { remarks, places: [] };
  const pair = await historyPair(timeline, from.index, to.index);
  return { pair, remarks, places: pair.ends };
}

async function comparePage(study, state) {
  const timeline = await load(study.timeline);
  const noun = slotNoun(timeline);
  const heading = pageHeading(`Compare two ${noun}s`);
  if (timeline.slots.length < 2 && !(state.from && state.to))
    return [heading, emptyNote("Nothing to compare yet", `It takes two measured ${noun}s.`)];
  const wanted = await wantedEnds(timeline, state);
  const [from, to] = await Promise.all(wanted.map((text) => findSlot(timeline, text)));
  const { pair, remarks, places } = await pairOf(study, timeline, from, to);
  const shown = (text, { place }) =>
    place && slotKey(place) === text ? (place.label ?? shortCommit(text)) : text;
  const mention = (place, end) =>
    place.commit &&
    el("p.mention", {}, el("span.muted", {}, ["From ", "To "][end]), commitMention(study, place));
  const swap = () => changeState({ from: wanted[1], to: wanted[0] });
  return [
    heading,
    filterBar(
      slotField("From", "from", shown(wanted[0], from)),
      slotField("To", "to", shown(wanted[1], to)),
      el("button", { type: "button", name: "swap", onclick: swap }, "Swap"),
      await knownSlots(timeline),
    ),
    remarks.map((text) => el("p.card.remark", {}, text)),
    places.map(mention),
    pair && comparison(study, pair, state),
  ];
}
