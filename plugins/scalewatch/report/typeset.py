"""A table as Markdown or LaTeX, for people to read."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.errors import InputError
from scalewatch.model.wording import short
from scalewatch.report.multiples import multiple_for

MOST_ROWS = 5000
_ROWS_OF_A_PAGE = 35
_BOOKKEEPING = {
    *("params", "position", "run_id", "launch_id", "measured_at", "committed_at", "subject"),
    *("samples", "rank_values", "source", "error", "cause", "better", "ideal_speedup", "workers"),
    *("log", "environment", "detail", "recorded_at"),
}
_CURVE = (
    *("study", "benchmark", "version", "params", "scaling", "device", "variant", "cluster"),
    *("testbed", "metric", "commit"),
)
_COMMITS = ("commit", "good_commit", "culprits")
_IN_THE_UNIT = ("value", "before", "after")
_FIGURES = (*_IN_THE_UNIT, "ratio", "speedup", "efficiency", "relative", "energy")
_GOES_WITHOUT_SAYING = {
    **{"version": "1", "threads": "1", "devices_per_node": "0", "copies": "1", "launches": "1"},
    **{
        "status": "ok",
        "shared": "False",
        "reference": "False",
        "replaced": "False",
        "purpose": "history",
    },
}
_MISSING = "\N{EN DASH}"
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", _MISSING: "--"},
    # At the start of a row, these would be read as arguments of the line break before it.
    **{"[": "{[}", "*": "{*}"},
    # These would turn into curly quotes, or join the sign before them in a ligature.
    **{"'": r"\textquotesingle{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"},
    # pdfLaTeX refuses these unless they are mathematics.
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in _GREEK.split()
    },
    **{"Δ": r"$\Delta$", "≤": r"$\leq$", "≥": r"$\geq$", "\N{MINUS SIGN}": "$-$"},
}


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    is_number: bool

    def escaped(self, escape: Callable[[str], str]) -> "Column":
        return Column(escape(self.heading), list(map(escape, self.cells)), self.is_number)


def markdown(table: pa.Table) -> str:
    return markdown_table(*_arranged(table))


def latex(table: pa.Table) -> str:
    return latex_table(*_arranged(table))


def markdown_table(columns: list[Column], caption: str) -> str:
    columns, caption = [each.escaped(markdown_text) for each in columns], markdown_text(caption)
    rule = ["---:" if column.is_number else "---" for column in columns]
    heading, *rows = _rows(columns)
    lines = [f"| {' | '.join(row)} |" for row in (heading, rule, *rows)]
    return "\n".join([caption, "", *lines, ""]).lstrip("\n")


def latex_table(columns: list[Column], caption: str) -> str:
    """Writes a float that shrinks to the text's width, or else a table over several pages."""
    columns, caption = [each.escaped(latex_text) for each in columns], latex_text(caption)
    heading, *rows = (f"    {' & '.join(row)} \\\\" for row in _rows(columns))
    alignment = "".join("r" if column.is_number else "l" for column in columns)
    head = [r"    \toprule", heading, r"    \midrule"]
    if len(rows) <= _ROWS_OF_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table}",
            r"  \centering",
            f"  \\caption{{{caption}}}\\smallskip",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            f"  \\begin{{tabular}}{{{alignment}}}",
            *(*head, *rows, r"    \bottomrule"),
            r"  \end{tabular}}",
            r"\end{table}",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}.",
            r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}",
            r"% A wide table reaches into both margins.",
            r"\setlength{\LTleft}{0pt plus 1fill minus 1fill}\setlength{\LTright}{\LTleft}",
            f"\\begin{{longtable}}{{{alignment}}}",
            f"    \\caption{{{caption}}} \\\\",
            *(*head, r"  \endfirsthead", *head, r"  \endhead"),
            *(r"    \bottomrule", r"  \endfoot", *rows),
            r"\end{longtable}",
            r"\endgroup",
        ]
    return "\n".join(lines) + "\n"


def latex_text(text: str) -> str:
    # Two hyphens, as in a flag, must not become a dash.
    return "-{}".join(part.translate(str.maketrans(_LATEX)) for part in re.split("-(?=-)", text))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def _rows(columns: list[Column]) -> list[tuple[str, ...]]:
    return list(zip(*([column.heading, *column.cells] for column in columns), strict=True))


def _arranged(table: pa.Table) -> tuple[list[Column], str]:
    """Returns the columns that vary, the figures last, and a caption of what all rows share."""
    if table.num_rows > MOST_ROWS:
        raise InputError(
            f"{table.num_rows:,} rows are too many to typeset, as the limit is {MOST_ROWS:,}; "
            "choose some with --study, --benchmark or --commits"
        )
    table, unit = _in_one_multiple(_by_curve(table))
    names = [name for name in table.column_names if name not in _BOOKKEEPING]
    if {"cluster", "testbed"} <= set(names) and table["testbed"].equals(table["cluster"]):
        names.remove("testbed")
    columns, shared = [], []
    for name in sorted(names, key=lambda name: (name in (*_FIGURES, "unit"), name == "unit")):
        cells = [_cell(name, value) for value in table[name].to_pylist()]
        heading = name.removeprefix("param_") + f" ({unit})" * bool(unit and name in _IN_THE_UNIT)
        heading += " (J)" * (name == "energy")
        if name == "energy" and not table[name].drop_null():
            continue
        if name in _FIGURES or len(set(cells)) > 1:
            is_number = pa.types.is_integer(table[name].type) or pa.types.is_floating(
                table[name].type
            )
            columns.append(Column(heading, cells, is_number))
        elif (
            cells and name != "unit" and cells[0] not in (_MISSING, _GOES_WITHOUT_SAYING.get(name))
        ):
            shared.append(f"{heading}: {cells[0]}")
    if not columns:
        columns = [Column("rows", [str(table.num_rows)], is_number=True)]
    return columns, "; ".join(shared)


def _by_curve(table: pa.Table) -> pa.Table:
    """Keeps together the rows of a scaling table that differ only in their placement."""
    if "speedup" not in table.column_names or not table.num_rows:
        return table
    keys = list(zip(*(table[name].to_pylist() for name in _CURVE), strict=True))
    order = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return table.take(sorted(range(len(keys)), key=lambda row: order[keys[row]]))


def _in_one_multiple(table: pa.Table) -> tuple[pa.Table, str]:
    """Returns the table in the multiple that suits it, and its name, if all rows have one unit."""
    units = pc.unique(table["unit"]).to_pylist() if "unit" in table.column_names else []
    if len(units) != 1 or not units[0]:
        return table, ""
    names = [name for name in _IN_THE_UNIT if name in table.column_names]
    size, unit = multiple_for(units[0], (v for name in names for v in table[name].to_pylist()))
    for name in names:
        table = table.set_column(table.column_names.index(name), name, pc.divide(table[name], size))
    return table, unit


def _cell(name: str, value: object) -> str:
    if (
        value is None
        or value in ("", "[]")
        or (isinstance(value, float) and not math.isfinite(value))
    ):
        return _MISSING
    if isinstance(value, float) and name in _FIGURES:
        if name == "efficiency":
            return f"{value:.1%}"
        return f"{value:.0f}" if 999.95 <= abs(value) < 1e9 else f"{value:#.4g}"
    text = " ".join(str(value).split())
    return re.sub(r"[\w.+/-]+", lambda word: short(word[0]), text) if name in _COMMITS else text
