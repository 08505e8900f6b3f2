"""Writes the scaling section of a request for compute time: plots, tables and the method."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow.compute as pc

from scalewatch.model.errors import InputError
from scalewatch.model.names import file_name
from scalewatch.model.placement import counted
from scalewatch.model.records import LaunchRecord
from scalewatch.probe.ownership import Ours
from scalewatch.report import typeset
from scalewatch.report.figures import plots
from scalewatch.report.figures.picture import save_picture
from scalewatch.report.figures.selection import Selection
from scalewatch.report.sizes import SizedCase
from scalewatch.results.study import StudyResults

MOST_CASES = 40
_FIGURES = {"weak": ("value", "efficiency"), "strong": ("value", "speedup")}
_SOFTWARE = ("mpi", "compiler", "python")
_SIGNATURE = "Written by `scalewatch size`, which replaces this file while it has this line."
_SIGNED = Ours(is_signed=lambda file: _SIGNATURE.encode() in file.read_bytes())


def write_proposal(results: StudyResults, cases: Sequence[SizedCase], folder: Path) -> list[Path]:
    """Writes `scaling.md`, `scaling.tex` and their plots, and returns the first two."""
    if len(cases) > MOST_CASES:
        raise InputError(
            f"{len(cases):,} cases are too many for a proposal, as the limit is {MOST_CASES}; "
            "choose some with --benchmark"
        )
    files = [folder / "scaling.md", folder / "scaling.tex"]
    for file in files:
        if file.exists() and not _SIGNED.recognises(folder, file):
            raise InputError(
                f"{file} was not written by scalewatch and would be lost; choose another folder"
            )
    markdown, latex = ["## Scaling"], [r"\section*{Scaling}"]
    for case in cases:
        stems = _draw(case, folder)
        text = " ".join([_method(results, case), *case.advice()])
        headings, rows = case.table()
        columns = [
            typeset.Column(heading, [row[n] for row in rows], is_number=n > 0)
            for n, heading in enumerate(headings)
        ]
        caption = f"{case.title}, for {counted(case.question.calls, 'call')}"
        markdown += [
            f"### {typeset.markdown_text(case.sizing.series.case_label)}",
            typeset.markdown_text(text),
            *(f"![{typeset.markdown_text(case.title)}]({stem}.svg)" for stem in stems),
            typeset.markdown_table(columns, caption).rstrip(),
        ]
        latex += [
            rf"\subsection*{{{typeset.latex_text(case.sizing.series.case_label)}}}",
            typeset.latex_text(text),
            "".join(rf"\noindent\includegraphics[width=.5\linewidth]{{{s}.pdf}}" for s in stems),
            typeset.latex_table(columns, caption).rstrip(),
        ]
    folder.mkdir(parents=True, exist_ok=True)
    texts = [f"<!-- {_SIGNATURE} -->", *markdown], [f"% {_SIGNATURE}", *latex]
    for file, blocks in zip(files, texts, strict=True):
        file.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return files


def _draw(case: SizedCase, folder: Path) -> list[str]:
    """Draws a case's plots as SVG and PDF, and returns their names without the ending."""
    sizing = case.sizing
    if len(sizing.timed) < 2:
        return []
    chosen = Selection(case.history, sizing.lines, sizing.slot, [sizing.series.variant])
    kind = sizing.series.scaling or "strong"
    name = file_name(sizing.series.benchmark).replace(".", "-")
    stems = {figure: f"{name}-{sizing.lines[0].id}-{kind}-{figure}" for figure in _FIGURES[kind]}
    for figure, stem in stems.items():
        files = [folder / f"{stem}.{ending}" for ending in ("svg", "pdf")]
        save_picture(partial(plots.scaling, chosen=chosen, figure=figure), files)
    return list(stems.values())


def _method(results: StudyResults, case: SizedCase) -> str:
    series, slot = case.sizing.series, case.history.slots[case.sizing.slot]
    of_slot = pc.field("commit") == slot.commit if slot.commit else pc.field("run_id") == slot.run
    of_history = (pc.field("purpose") == "history") | (pc.field("purpose") == "confirm")
    wanted = {line.series for line in case.sizing.lines}
    rows = results.timeline.records(of_slot & (of_history | pc.field("case").is_null()))
    rows = [row for row in rows if row.series in wanted and row.value and not row.reference]
    counts = sorted(sum(row.series == each for row in rows) for each in {r.series for r in rows})
    ids = pc.field("launch_id").isin([row.launch_id for row in rows] or [""])
    launches = results.store.table(LaunchRecord, results.name, columns=["environment"], filter=ids)
    facts = json.loads(launches["environment"][-1].as_py()) if launches.num_rows else {}

    hardware = " and ".join(filter(None, map(facts.get, ("cpu", "gpu")))) or series.testbed
    machine = series.cluster + (f" ({hardware})" if hardware not in (None, series.cluster) else "")
    software = "; ".join(f"{name}: {facts[name]}" for name in _SOFTWARE if facts.get(name))
    what = f" at commit {slot.commit}" if slot.commit else ""
    # An imported row without a date has that of its import.
    dates = [row.measured_at for row in rows if row.case]
    day = f" on {max(dates):%Y-%m-%d}" if dates else ""
    sizes = {"weak": "grows in step with the ranks", "strong": "is the same everywhere"}
    size = sizes.get(series.scaling or "", "is taken to be the same everywhere")
    sentences = [
        f"{series.case_label} was measured on {machine}{day}{what}"
        + (f", with {software}." if software else "."),
        f"The problem's size {size}.",
        _launches(counts),
        f"Efficiency goes by {series.metric}, against the smallest placement.",
    ]
    if not case.sizing.options[-1].measured:
        sentences.append("The last row is a prediction, and its range is a 90% interval.")
    return " ".join(filter(None, sentences))


def _launches(counts: Sequence[int]) -> str:
    if not counts or counts[-1] == 1:
        return "Each point is from one launch." if counts else ""
    amount = f"{counts[0]} to {counts[-1]}" if counts[0] < counts[-1] else str(counts[0])
    return f"Each point is the median of {amount} launches, and its range spans them."
