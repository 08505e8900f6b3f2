// Tables. Each sorts by any column, and keeps its order and its length in the address.

const MORE_ROWS = 500;

/**
 * `layout` maps each heading to [class, cell, key], as an object or, where headings are data, as a
 * list of pairs. `number` aligns right; `wide` hides on phones. A column without a key sorts by its
 * text. `id` tells apart the tables of a page, and `onRows` hears each order of the rows, for a
 * page that has a download of its own.
 */
function table(
  layout,
  rows,
  { limit = 100, empty = "Nothing matches.", id = Object.keys(layout)[0], onRows = null } = {},
) {
  const entries = (Array.isArray(layout) ? layout : Object.entries(layout)).filter(
    ([, column]) => column,
  );
  const [sortKey, lengthKey] = ["sort", "rows"].map((what) => `${what}-${id.toLowerCase()}`);
  const line = (row) =>
    el(
      "tr",
      {},
      entries.map(([, [kind, cell]]) => el("td", { class: kind }, cell(row))),
    );
  const body = el("tbody");
  let ordered = rows;

  const extendTo = (length) => {
    body.append(...ordered.slice(body.children.length, length).map(line));
    more.hidden = body.children.length === rows.length;
    more.textContent = `Show more (${formatCount(rows.length - body.children.length)} left)`;
  };
  const showMore = () => {
    extendTo(body.children.length + MORE_ROWS);
    rememberState({ [lengthKey]: body.children.length });
  };
  const more = el("button.more", { type: "button", onclick: showMore });

  const fill = () => {
    const state = currentState();
    ordered = rows;
    entries.forEach(([title, column], index) => {
      const sign = { [title]: 1, [`-${title}`]: -1 }[state[sortKey]];
      head[index].removeAttribute("aria-sort");
      if (typeof sign !== "number") return;
      head[index].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const [, cell, key = (row) => el("td", {}, cell(row)).textContent] = column;
      ordered = sortedBy(rows, key, sign);
    });
    body.replaceChildren();
    extendTo(Number(state[lengthKey]) || limit);
    onRows?.(ordered);
  };
  const sortBy = (title) => {
    rememberState({ [sortKey]: currentState()[sortKey] === title ? `-${title}` : title });
    fill();
  };
  const head = entries.map(([title, [kind]]) =>
    el(
      "th",
      { class: kind, scope: "col" },
      el("button", { type: "button", onclick: () => sortBy(title) }, title),
    ),
  );

  fill();
  if (!rows.length) return el("div.card.empty", {}, el("p", {}, empty));
  const grid = el("table", {}, el("thead", {}, el("tr", {}, head)), body);
  const records = () => ordered.map((row) => tableRecord(entries, row));
  const saving = !onRows && el("div.saving", {}, csvButton(`${currentState().study ?? ""} ${id}`.trim(), records));
  return el("div.card.table", {}, el("div.scrolls", {}, grid), more, saving);
}

// A figure is saved as a plain number in its base unit, and anything else as it reads.
function tableRecord(entries, row) {
  const cells = entries.flatMap(([title, [kind, cell, key]]) => {
    const figure = kind.includes("number") ? key?.(row) : null;
    if (Array.isArray(figure))
      return [
        [title, figure[1]],
        [`${title} unit`, figure[0]],
      ];
    if (typeof figure === "number") return [[title, figure]];
    const shown = el("td", {}, cell(row));
    for (const repeated of shown.querySelectorAll(".narrow")) repeated.remove();
    for (const part of shown.querySelectorAll("div, .after")) part.before("\n");
    return [[title, present(shown.textContent.trim().split("\n")).join("; ")]];
  });
  return Object.fromEntries(cells);
}

// A column of plain figures.
function numberColumn(read, format, kind = "") {
  return [`number ${kind}`, (row) => (read(row) == null ? "–" : format(read(row))), read];
}

/**
 * Makes columns whose values of one unit are all in the same multiple of it, such as ms.
 * `readers` give a row's value for each column; `unitOf` gives its unit.
 */
function valueColumns(rows, unitOf, ...readers) {
  const numberIn = (row, read) => (typeof read(row) === "number" ? read(row) : null);
  const multiples = new Map(
    groupsOf(rows, unitOf).map((group) => {
      const values = group.flatMap((row) => readers.map((read) => numberIn(row, read)));
      return [unitOf(group[0]), commonUnit(values, unitOf(group[0]))];
    }),
  );
  // `cell` gets the row, and its value as text or else null.
  return (read, cell = (_row, text) => text ?? "–", kind = "") => {
    const text = (row) =>
      numberIn(row, read) == null ? null : formatIn(read(row), multiples.get(unitOf(row)));
    const key = (row) => (numberIn(row, read) == null ? null : [unitOf(row), read(row)]);
    return [`number ${kind}`, (row) => cell(row, text(row)), key];
  };
}

function valueColumn(rows, unitOf, read, cell = undefined, kind = "") {
  return valueColumns(rows, unitOf, read)(read, cell, kind);
}

function twoLines(first, second) {
  return [el("div", {}, first), second && el("div.muted.small", {}, second)];
}
