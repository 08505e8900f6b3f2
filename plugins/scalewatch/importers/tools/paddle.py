"""The `NAME_factor.txt` files of Paddle's continuous evaluation: a JSON array per line."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from scalewatch.importers.documents import decode_json
from scalewatch.importers.figures import ImportedFigure, Options
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.errors import InputError
from scalewatch.model.series import Better
from scalewatch.model.units import base_unit, likely_better

_RECORD = re.compile(
    r"^[ \t]*\[[\[\s]{0,200}(-?[\d.][-+\d.eE]*+|NaN|-?Infinity) *[,\]]", re.MULTILINE
)
_DECLARING_FILES = ("continuous_evaluation.py", "_ce.py")
_ARGUMENTS = ("name", "diff_thre", "skip_head", "actived", "unit_repr")


@dataclass(frozen=True)
class _Kpi:
    task: str | None = None
    skip_head: int = 2
    """Paddle's default."""
    unit: str | None = None
    better: Better | None = None


def recognises(file: ResultFile) -> bool:
    if file.path and file.path.name.lower().endswith("_factor.txt"):
        return True
    lines = [line for line in file.log.split("\n") if line.strip()]
    return 2 * sum(_is_record(line) for line in lines) > len(lines)


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    name = re.sub(r"(?i)(_factor.*)?(\.txt.*)?$", "", file.path.name) if file.path else "value"
    kpi = _declaration(file.path, name)
    if file.options.skip_head is not None:
        kpi = replace(kpi, skip_head=file.options.skip_head)
    is_duration = "duration" in name.lower()
    factor, unit = base_unit(kpi.unit or file.options.unit or ("s" if is_duration else ""))
    records = list(_records(file))
    if not records and file.log.strip():
        raise file.error(1, "no line holds a JSON array of numbers, such as [1.5]")
    # Paddle itself averages nothing, and gets NaN, where there are no more than it skips.
    kept = records[kpi.skip_head :] or records[-1:]
    if 0 < len(kept) < len(records):
        file.notes.append(
            f"left out the first {len(records) - len(kept)} records as warm-up; see --skip-head"
        )
    samples = tuple(number * factor for record in kept for number in record)
    figure = ImportedFigure(
        name="" if file.options.benchmark or not file.path else kpi.task or name,
        metric="time" if unit == "s" and name.lower() in ("duration", "train_duration") else name,
        value=None,
        unit=unit,
        better=kpi.better or ("lower" if is_duration else likely_better(name, unit)),
    )
    if samples and math.isfinite(sum(samples)):
        figure.value, figure.samples = fmean(samples), samples
    else:
        figure.status = "failed"
        figure.error = "a record is not finite" if samples else "nothing was recorded"
    yield figure


def _is_record(line: str) -> bool:
    return _RECORD.match(line) is not None and line.rstrip().endswith("]")


def _records(file: ResultFile) -> Iterator[list[float]]:
    for number, line in enumerate(map(str.strip, file.log.split("\n")), 1):
        if re.fullmatch(r"\[\d+,\d+\]", line):  # Paddle puts a space after a comma.
            raise file.error(number, f"{line} could be one number or two; use a decimal point")
        if _RECORD.match(line) or (line.startswith("[") and " " not in line):
            record, end = decode_json(file.label, line, 0, first_line=number)
            if end == len(line):
                try:
                    yield [float(value) for value in _flat(record)]
                except (TypeError, ValueError, OverflowError):
                    raise file.error(number, f"{line[:40]} should hold only numbers") from None


def _flat(record: Any) -> list[Any]:
    return [each for part in record for each in _flat(part)] if type(record) is list else [record]


def _declaration(path: Path | None, name: str) -> _Kpi:
    """Looks a figure up in the task's own list, which is parsed and never run.

    The list is beside the file or above `latest_kpis/`.
    """
    for folder in path.absolute().parents[:2] if path else ():
        for script in filter(Path.is_file, (folder / each for each in _DECLARING_FILES)):
            for kind, given in _calls(script):
                if given.get("name") == name:
                    skip_head, unit = given.get("skip_head"), given.get("unit_repr")
                    return _Kpi(
                        folder.name,
                        skip_head if isinstance(skip_head, int) else _Kpi.skip_head,
                        unit if isinstance(unit, str) else None,
                        "higher" if kind in ("AccKpi", "LessWorseKpi") else "lower",
                    )
    return _Kpi()


def _calls(script: Path) -> Iterator[tuple[str, dict[str | None, Any]]]:
    # One call at a time, because many of these scripts are in Python 2.
    text = ResultFile.open(script, Options()).log
    for found in re.finditer(r"^[^#\n]*?\b(\w+Kpi)(\((?:[^()]|\([^()]*\))*\))", text, re.MULTILINE):
        try:
            call = ast.parse(found[1] + found[2], mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(f"{script}:{line}: cannot read this declaration") from None
        if isinstance(call, ast.Call):
            given: dict[str | None, ast.expr] = dict(zip(_ARGUMENTS, call.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in call.keywords}
            constants = {k: v.value for k, v in given.items() if isinstance(v, ast.Constant)}
            yield found[1], constants
