// Numbers as people read them.

const SI_PREFIXES = [
  ["n", 1e-9],
  ["µ", 1e-6],
  ["m", 1e-3],
  ["", 1],
  ["k", 1e3],
  ["M", 1e6],
  ["G", 1e9],
];
const prefixed = (unit, from = 0) =>
  SI_PREFIXES.slice(from).map(([prefix, size]) => [prefix + unit, size]);
/** @type {Record<string, any[][]>} */
const UNIT_MULTIPLES = {
  s: prefixed("s").slice(0, 4),
  B: ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [name, 1024 ** power]),
  "B/s": prefixed("B/s", 3),
  J: prefixed("J"),
  W: prefixed("W", 2),
  Wh: prefixed("Wh", 3),
};

// The multiple of `unit` that suits `value`.
function unitFor(value, unit) {
  const multiples =
    Object.hasOwn(UNIT_MULTIPLES, unit) && value ? UNIT_MULTIPLES[unit] : [[unit, 1]];
  const reached = multiples.filter(([, size]) => Math.abs(value) >= size * 0.9995);
  const [name, size] = reached.at(-1) ?? multiples[0];
  return { name, size };
}

// The one multiple for all these values: that of their median, which an outlier does not move.
function commonUnit(values, unit) {
  const sizes = values.filter(Boolean).map(Math.abs);
  return unitFor(sizes.sort((a, b) => a - b)[(sizes.length - 1) >> 1] ?? 0, unit);
}

function formatNumber(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e9) return value.toExponential(2);
  return size >= 999.5 ? formatCount(Math.round(value)) : value.toPrecision(3);
}

function formatCount(count) {
  return count.toLocaleString("en");
}

function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function formatValue(value, unit) {
  return value == null ? "not measured" : formatIn(value, unitFor(value, unit));
}

function formatIn(value, { name, size }) {
  return `${formatNumber(value / size)}\u00a0${name}`.trim();
}

// Of jobs and builds. Results stay in seconds, as papers give them.
function formatDuration(seconds) {
  if (seconds < 120) return formatValue(seconds, "s");
  return formatIn(seconds, seconds < 7200 ? { name: "min", size: 60 } : { name: "h", size: 3600 });
}

// Of whole jobs, which people reckon in kilowatt-hours.
function formatSpent(joules) {
  return formatValue(joules / 3600, "Wh");
}

function formatPercent(fraction) {
  const percent = fraction * 100;
  return `${percent.toFixed(Math.abs(percent) < 9.95 ? 1 : 0)}%`;
}

function formatFactor(factor) {
  return `${factor.toFixed(2)}×`;
}

// New over old, as a change.
function formatRatio(ratio) {
  if (ratio == null || !Number.isFinite(ratio)) return "–";
  if (ratio >= 2) return `${ratio.toFixed(1)}×`;
  // Only a fall to nothing is −100%.
  if (ratio > 0 && ratio < 0.01)
    return `−${(100 - 100 * ratio).toFixed(Math.min(12, Math.ceil(-Math.log10(ratio)) - 2))}%`;
  return (ratio >= 1 ? "+" : "−") + formatPercent(Math.abs(ratio - 1));
}

function formatDate(iso) {
  return iso ? `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC` : "";
}

function shortCommit(commit) {
  return /^[0-9a-f]{12,}$/.test(commit) ? commit.slice(0, 10) : commit;
}

function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}
