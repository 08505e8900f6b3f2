"""A table as Markdown or LaTeX, for people to read."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.errors import InputError
from scalewatch.results.history import short

MOST_ROWS = 5000
_BOOKKEEPING = {
    *("params", "position", "run_id", "launch_id", "measured_at", "committed_at", "subject"),
    *("samples", "rank_values", "source", "error", "cause", "better", "ideal_speedup", "workers"),
    *("log", "environment", "detail", "recorded_at"),
}
_IN_THE_UNIT = ("value", "before", "after")
_FIGURES = (*_IN_THE_UNIT, "ratio", "speedup", "efficiency", "relative")
_GOES_WITHOUT_SAYING = {
    **{"version": "1", "threads": "1", "devices_per_node": "0", "copies": "1", "launches": "1"},
    **{"status": "ok", "shared": "False", "reference": "False", "purpose": "history"},
}
_MISSING = "\N{EN DASH}"
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", _MISSING: "--"},
    # At the start of a row, these would be read as arguments of the line break before it.
    **{"[": "{[}", "*": "{*}"},
}


@dataclass(frozen=True)
class _Column:
    heading: str
    cells: list[str]
    is_number: bool


def markdown(table: pa.Table) -> str:
    columns, caption = _arranged(table, _markdown_text)
    rule = ["---:" if column.is_number else "---" for column in columns]
    heading, *rows = _rows(columns)
    lines = [f"| {' | '.join(row)} |" for row in (heading, rule, *rows)]
    return "\n".join([caption, "", *lines, ""]).lstrip("\n")


def latex(table: pa.Table) -> str:
    columns, caption = _arranged(table, lambda text: text.translate(str.maketrans(_LATEX)))
    heading, *rows = (f"    {' & '.join(row)} \\\\" for row in _rows(columns))
    alignment = "".join("r" if column.is_number else "l" for column in columns)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"  \centering",
        f"  \\caption{{{caption}}}",
        f"  \\begin{{tabular}}{{{alignment}}}",
        *(r"    \toprule", heading, r"    \midrule", *rows, r"    \bottomrule"),
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def _rows(columns: list[_Column]) -> list[tuple[str, ...]]:
    return list(zip(*([column.heading, *column.cells] for column in columns), strict=True))


def _arranged(table: pa.Table, escaped: Callable[[str], str]) -> tuple[list[_Column], str]:
    """Returns the columns that vary, the figures last, and a caption of what all rows share."""
    if table.num_rows > MOST_ROWS:
        raise InputError(
            f"{table.num_rows:,} rows are too many to typeset, as the limit is {MOST_ROWS:,}; "
            "choose some with --study, --benchmark or --commits"
        )
    units = pc.unique(table["unit"]).to_pylist() if "unit" in table.column_names else []
    unit = f" ({units[0]})" if len(units) == 1 and units[0] else ""
    names = [name for name in table.column_names if name not in _BOOKKEEPING]
    columns, shared = [], []
    for name in sorted(names, key=lambda name: (name in (*_FIGURES, "unit"), name == "unit")):
        cells = [_cell(name, value) for value in table[name].to_pylist()]
        heading = name.removeprefix("param_") + unit * (name in _IN_THE_UNIT)
        if name in _FIGURES or len(set(cells)) > 1:
            is_number = pa.types.is_integer(table[name].type) or pa.types.is_floating(
                table[name].type
            )
            columns.append(_Column(escaped(heading), list(map(escaped, cells)), is_number))
        elif (
            cells and name != "unit" and cells[0] not in (_MISSING, _GOES_WITHOUT_SAYING.get(name))
        ):
            shared.append(f"{heading}: {cells[0]}")
    if not columns:
        columns = [_Column("rows", [str(table.num_rows)], is_number=True)]
    return columns, escaped("; ".join(shared))


def _cell(name: str, value: object) -> str:
    if value is None or value == "" or (isinstance(value, float) and not math.isfinite(value)):
        return _MISSING
    if isinstance(value, float) and name in _FIGURES:
        if name == "efficiency":
            return f"{value:.1%}"
        return f"{value:.0f}" if 999.95 <= abs(value) < 1e9 else f"{value:#.4g}"
    return short(str(value)) if name == "commit" else " ".join(str(value).split())
