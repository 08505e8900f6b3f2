// Operations on arrays.

const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

/**
 * @template T
 * @param {T[]} values
 */
function distinct(values) {
  return [...new Set(values)];
}

/**
 * The groups, in order of first appearance.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => unknown} key
 * @returns {T[][]}
 */
function groupsOf(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return [...groups.values()];
}

function extent(values) {
  return values.reduce(
    ([least, most], value) => [Math.min(least, value), Math.max(most, value)],
    [Infinity, -Infinity],
  );
}

function leastBy(items, size) {
  return items.reduce((least, item) => (size(item) < size(least) ? item : least), items[0]);
}

// Items without a key come last, either way. A key that is a list sorts by each part in turn.
function sortedBy(items, keyOf, sign = 1) {
  const compare = (a, b) => {
    if (Array.isArray(a)) return a.map((part, at) => compare(part, b[at])).find(Boolean) ?? 0;
    return typeof a === "string" ? TEXT_ORDER.compare(a, b) : a - b;
  };
  const keyed = items.map((item) => ({ item, key: keyOf(item) }));
  const known = keyed.filter(({ key }) => key != null).sort((a, b) => sign * compare(a.key, b.key));
  return [...known, ...keyed.filter(({ key }) => key == null)].map(({ item }) => item);
}

// The reader's choice, if it is still on offer.
function chosenOf(options, wanted, fallback = options[0]) {
  return options.includes(wanted) ? wanted : fallback;
}
