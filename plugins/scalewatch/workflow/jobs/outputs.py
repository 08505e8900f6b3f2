"""Reads figures from a command's output, by regular expression or in another tool's format."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.records import Cause
from scalewatch.model.series import params_json
from scalewatch.probe.results import Figure
from scalewatch.study.benchmark import Benchmark, Metric
from scalewatch.workflow.jobs.logs import last_lines

MAX_BYTES = 100_000_000


class OutputError(Exception):
    """Fails a case whose output lacks what the study expects of it."""

    def __init__(self, message: str, cause: Cause = "benchmark") -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Printed:
    figure: Figure
    name: str | None = None
    """With `params`, the case that the output itself names."""
    params: dict[str, Any] | None = None


def figures_in_outputs(
    benchmark: Benchmark, settings: dict[str, Metric], files: Sequence[Path]
) -> list[Printed]:
    """Reads the figures that a benchmark printed. Each round's output gives one sample."""
    rounds: dict[tuple[object, ...], list[Printed]] = defaultdict(list)
    if benchmark.expect or benchmark.format or any(each.pattern for each in settings.values()):
        for file in files:
            for each in _figures_in(_read(file), benchmark, settings):
                rounds[each.name, params_json(each.params or {}), each.figure.metric].append(each)
    return [_combined(found) for found in rounds.values()]


def _read(file: Path) -> str:
    if not file.exists():
        raise OutputError(
            "its output did not come back from the cluster; see the job's log", "cluster"
        )
    if file.stat().st_size > MAX_BYTES:
        raise OutputError(f"its output is larger than the limit of {MAX_BYTES // 10**6} MB")
    return file.read_text(errors="replace")


def _figures_in(text: str, benchmark: Benchmark, settings: dict[str, Metric]) -> Iterator[Printed]:
    for pattern in benchmark.expect:
        if not re.search(pattern, text, re.MULTILINE):
            raise OutputError(
                f'its output does not match "{pattern}". It ends:\n{last_lines(text)}'
            )
    for name, metric in settings.items():
        if metric.pattern:
            value = _number(name, metric.pattern, text)
            yield Printed(Figure(name, value, metric.unit or "", source="output"))
    if benchmark.format:
        yield from _in_format(text, benchmark.format)


def _number(name: str, pattern: str, text: str) -> float:
    """Reads the last match as a number, since programs print progress before their result."""
    matches = list(re.finditer(pattern, text, re.MULTILINE))
    if not matches:
        raise OutputError(f'{name}: "{pattern}" is not in its output. It ends:\n{last_lines(text)}')
    try:
        return float(re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "e", matches[-1][1] or ""))  # Fortran's
    except ValueError:
        raise OutputError(f'{name}: "{matches[-1][1]}" in its output is not a number') from None


def _in_format(text: str, format: str) -> Iterator[Printed]:
    from scalewatch.importers.output import read_output

    try:
        found = read_output(text, format)
    except InputError as error:
        raise OutputError(str(error)) from None
    for each in found:
        if each.status in ("failed", "timeout"):
            raise OutputError(f"its output reports a failure: {each.error or each.name}")
        figure = Figure(
            each.metric, each.value, each.unit, each.better, reason=each.error, source=format
        )
        yield Printed(figure, each.name or format, each.params)


def _combined(rounds: list[Printed]) -> Printed:
    samples = [each.figure.value for each in rounds if each.figure.value is not None]
    value = statistics.median(samples) if samples else None
    return replace(rounds[0], figure=replace(rounds[0].figure, value=value, samples=samples))
