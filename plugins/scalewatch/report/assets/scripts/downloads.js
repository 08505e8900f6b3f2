// Saving what a page shows.

function saveFile(name, type, content) {
  const url = URL.createObjectURL(new Blob([content], { type }));
  el("a", { href: url, download: name.replace(/[^\p{L}\p{N}.]+/gu, "-").toLowerCase() }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run these as formulas.
  const text = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

function csvButton(name, rows) {
  const save = () => {
    const records = rows();
    const headings = [...new Set(records.flatMap(Object.keys))];
    const lines = [
      headings,
      ...records.map((record) => headings.map((heading) => record[heading])),
    ];
    // Excel needs the byte-order mark to read UTF-8.
    saveFile(
      `${name}.csv`,
      "text/csv",
      `\ufeff${lines.map((line) => line.map(csvCell).join(",")).join("\r\n")}\r\n`,
    );
  };
  return el("button.quiet", { type: "button", title: "Download the data", onclick: save }, "CSV");
}

function svgButton(name, figure) {
  const save = async () => {
    const { data, layout } = figure();
    const { width, height } = layout;
    const options = { format: "svg", imageDataOnly: true, width, height };
    const image = await Plotly.toImage({ data, layout }, options);
    saveFile(`${name}.svg`, "image/svg+xml", image);
  };
  return el(
    "button.quiet",
    { type: "button", title: "Download the picture", onclick: save },
    "SVG",
  );
}

// Airflow serves the whole store next to the site. Without a study, the tables hold all.
function exportLinks(study) {
  if (!isInAirflow()) return null;
  const anchor = (name, format) => {
    const query = new URLSearchParams({ ...(study && { study }), table: name, format });
    return el(
      "a.button.quiet",
      { href: `../export?${query}`, download: "" },
      format === "csv" ? "CSV" : "Parquet",
    );
  };
  const results = ["measurements", "samples", "scaling", "changes"];
  const tiles = [...results, "findings", "verdicts", "jobs", "launches"].map((name) =>
    el(
      "div.tile",
      {},
      el("dt", {}, name),
      el("dd.actions", {}, anchor(name, "csv"), anchor(name, "parquet")),
    ),
  );
  const heading = study ? "Download the tables" : "Download the tables of all studies";
  return section(heading, el("dl.tiles", {}, tiles));
}
