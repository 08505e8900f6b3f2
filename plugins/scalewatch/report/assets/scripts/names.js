// Names for lines and curves, made of what tells them apart.

/**
 * Names lines, as a function of the line. `partsOf` gives what a name may be made of; the
 * machine, the version and the components join it where they differ too.
 * @param {Line[]} lines
 * @param {(line: Line) => string[]} partsOf
 */
function namer(lines, partsOf = (line) => line.placementParts, whole = partsOf) {
  const differs = (read, within) =>
    groupsOf(lines, (line) => JSON.stringify(within(line))).some(
      (group) => distinct(group.map(read)).length > 1,
    );
  const byMachine = distinct(lines.map((line) => line.machine)).length > 1;
  const twins = (line) => [partsOf(line), line.machine];
  const byVersion = differs((line) => line.version, twins);
  const byComponents = differs((line) => line.components, twins);
  const common = lines
    .map(partsOf)
    .reduce((a, b) => a.filter((part) => b.includes(part)), lines.length ? partsOf(lines[0]) : []);
  return (/** @type {Line} */ line) => {
    const own = present([
      byMachine && line.machine,
      partsOf(line).filter((part) => !common.includes(part)),
      byVersion && `version ${line.version}`,
      byComponents && line.components,
    ]);
    return (own.length ? own : whole(line)).join(", ") + (line.retired ? " (retired)" : "");
  };
}

/**
 * Names scaling curves, each by one of its lines.
 * @param {Line[]} lines
 */
function curveNamer(lines) {
  return namer(
    lines,
    (line) => present([line.scaling, line.device, line.variant]),
    (line) => present([`${line.benchmark} on ${line.device}`, line.variant]),
  );
}

/**
 * Names series of any benchmarks for an axis. Only the benchmark and its case are ever cut short.
 * Machines with long names get numbers, which `key` explains.
 * @param {Series[]} lines
 */
function comparedNames(lines) {
  const differs = (part) => distinct(lines.map((line) => line[part])).length > 1;
  const machines = distinct(lines.map((line) => line.machine)).sort(TEXT_ORDER.compare);
  const isNumbered = differs("machine") && machines.some(({ length }) => length > 24);
  const machine = (name) => (isNumbered ? `machine ${machines.indexOf(name) + 1}` : name);
  return {
    name: (/** @type {Series} */ line) =>
      present([
        shortened(present([line.benchmark, line.case]).join(", "), isNarrow() ? 58 : 110),
        ["metric", "placement"].filter(differs).map((part) => line[part]),
        differs("machine") && machine(line.machine),
      ]).join(", "),
    key: isNumbered && machines.map((name, index) => `Machine ${index + 1} is ${name}`),
  };
}

/**
 * What is set side by side. It keeps its colour from one plot of a page to the next.
 * @param {Line} line
 */
function sideKey(line) {
  return JSON.stringify([line.machine, line.variant, line.device, line.version]);
}
