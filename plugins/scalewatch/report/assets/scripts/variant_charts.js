// Variants side by side, against the reference.

/**
 * A row for each placement, and a column for each variant.
 * @param {Point[]} points
 */
function variantsTable(points, variants, reference) {
  const rows = groupsOf(points, ({ line }) => line.shape);
  const pointOf = (variant) => (row) =>
    leastBy(
      row.filter(({ line }) => line.variant === variant),
      ({ value }) => value == null,
    );
  const readers = variants.map((variant) => (row) => pointOf(variant)(row)?.value);
  const column = valueColumns(rows, ([{ line }]) => line.unit, ...readers);
  const entry = (variant, index) => {
    const cell = (row, text) => {
      const point = pointOf(variant)(row);
      return twoLines(
        valueCell(point, text),
        variant !== reference && point?.relative != null && formatRatio(point.relative),
      );
    };
    return [
      variant === reference ? `${variant} (reference)` : variant,
      column(readers[index], cell),
    ];
  };
  const layout = [["Placement", ["name", ([{ line }]) => line.shape]], ...variants.map(entry)];
  return table(layout, rows, { id: "variants" });
}

/** @param {View} view */
function variantsSection(view) {
  const { variants } = view.benchmark;
  const [reference] = variants;
  const points = besideTimes(view, view.metric, view.lines);
  const shown = variants.filter((variant) => points.some(({ line }) => line.variant === variant));
  if (!shown.some((variant) => variant !== reference)) return null;
  const others = points.filter(
    ({ line, value, relative }) =>
      line.variant !== reference && (value == null || relative != null),
  );
  const { unit, better } = (points.find(({ value }) => value != null) ?? points[0]).line;
  const name = namer(
    others.map(({ line }) => line),
    (line) => line.placementParts.filter((part) => part !== line.variant),
  );
  return section(
    "Variants side by side",
    others.some(({ relative }) => relative != null)
      ? pointBars(view, others, {
          title: `${view.metric} against ${reference}`,
          note: `${betterWay(better)} Variants run in different jobs, so this is no verdict.`,
          label: `${view.metric} over that of ${reference}`,
          unit: "",
          read: ({ value, relative }, other) => (relative * other) / value,
          name: (line) => `${line.variant}: ${name(line)}`,
          text: ({ value, relative }) => `${formatRatio(relative)} (${formatValue(value, unit)})`,
          guide: 1,
        })
      : el("p.card.remark", {}, `The reference, ${reference}, has no value to set these against.`),
    variantsTable(points, shown, reference),
  );
}
