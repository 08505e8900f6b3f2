// Operations on arrays.

function distinct(values) {
  return [...new Set(values)];
}

// The groups, in order of first appearance.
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

// The reader's choice, if it is still on offer.
function chosenOf(options, wanted, fallback = options[0]) {
  return options.includes(wanted) ? wanted : fallback;
}
