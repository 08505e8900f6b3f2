"""Reads figures from a command's output, by regular expression or in another tool's format."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from scalewatch.importers.text import without_noise
from scalewatch.model.errors import InputError
from scalewatch.model.records import Cause
from scalewatch.model.series import params_json
from scalewatch.model.units import BUILT_IN, base_unit, is_unit
from scalewatch.probe.capped_output import CUT_NOTE, MAX_SEARCHED_BYTES
from scalewatch.probe.results import RANKS_SEPARATOR, RANKS_SUFFIX, Figure, masked_twin
from scalewatch.study.benchmark import Benchmark, Metric
from scalewatch.workflow.jobs.logs import last_lines

_LIMIT = f"the limit of {MAX_SEARCHED_BYTES // 10**6} MB"

_WITH_UNIT = re.compile(r"(.*[\d.])\s*([^\d\s.]+)")


class OutputError(Exception):
    """Fails a case whose output lacks what the study expects of it."""

    def __init__(self, message: str, cause: Cause = "benchmark") -> None:
        super().__init__(message)
        self.cause = cause
        self.spared: list[Printed] = []
        """The output's own cases, where only some of them failed."""


@dataclass(frozen=True)
class Printed:
    figure: Figure
    name: str | None = None
    """With `params`, the case that the output itself names."""
    params: dict[str, Any] | None = None
    has_failed: bool = False


def figures_in_outputs(
    benchmark: Benchmark, settings: dict[str, Metric], files: Sequence[Path]
) -> list[Printed]:
    """Reads the figures that a benchmark printed. Each round's output gives one sample.

    `files` has each round's standard output, then its files of `output` under the same stem.
    """
    rounds: dict[tuple[object, ...], list[Printed]] = defaultdict(list)
    if benchmark.expect or benchmark.format or any(each.pattern for each in settings.values()):
        for _, of_round in groupby(files, key=lambda file: file.stem):
            for each in _read_round(list(of_round), benchmark, settings):
                rounds[each.name, params_json(each.params or {}), each.figure.metric].append(each)
    printed = [_combined(found) for found in rounds.values()]
    if failed := next((each for each in printed if each.has_failed), None):
        error = OutputError(f"its output reports a failure: {failed.figure.reason or failed.name}")
        if any(each.name and each.figure.value is not None for each in printed):
            error.spared = [each for each in printed if each.name]
        raise error
    return printed


def _read_round(
    files: list[Path], benchmark: Benchmark, settings: dict[str, Metric]
) -> list[Printed]:
    if (by_rank := files[0].with_suffix(RANKS_SUFFIX)).exists():
        files = [*files, by_rank]
    try:
        return _figures_of_files(files, benchmark, settings)
    except OutputError:
        # The error quotes the output, so it is raised from the copies without secrets.
        masked = [twin if (twin := masked_twin(file)).exists() else file for file in files]
        if masked != files:
            _figures_of_files(masked, benchmark, settings)
        raise


def _figures_of_files(
    files: list[Path], benchmark: Benchmark, settings: dict[str, Metric]
) -> list[Printed]:
    by_rank = next((file for file in files if RANKS_SUFFIX in file.suffixes), None)
    parts = [_read(file) for file in files if file != by_rank]
    found = _figures_of_round(parts, benchmark, settings)
    if by_rank is None:
        return found
    ranks = [_readings(text) for text in _read(by_rank, limit=math.inf).split(RANKS_SEPARATOR)]
    written = _readings("\n".join(parts[1:]))
    return [
        each
        if each.name
        else Printed(_worst(each.figure, settings[each.figure.metric], ranks, written))
        for each in found
    ]


def _worst(
    last: Figure, metric: Metric, ranks: list[Sequence[str]], written: Sequence[str]
) -> Figure:
    """Gives the worst of each rank's last figure, unless a file of `output` has the last word."""
    pattern = metric.pattern or ""
    if _last_match(pattern, written):
        return last
    own = [
        _figure(last.metric, pattern, last.unit, texts)
        for texts in ranks
        if _last_match(pattern, texts)
    ]
    sign = -1 if metric.better == "higher" else 1
    # A rank whose figure is no number is the worst of all.
    return max(own or [last], key=lambda f: (math.isnan(f.value or 0), sign * (f.value or 0)))


def _readings(text: str) -> Sequence[str]:
    # A pattern may be written for a label, or for a line that only looks labelled: `3: 0.25`.
    return without_noise(text), re.sub(r"\r\n?", "\n", text)


def _read(file: Path, limit: float = MAX_SEARCHED_BYTES) -> str:
    if not file.exists():
        raise OutputError(
            "its output did not come back from the cluster; see the job's log", "cluster"
        )
    if file.stat().st_size > limit:
        raise OutputError(f"its output is larger than {_LIMIT}")
    return file.read_bytes().decode(errors="replace")


def _figures_of_round(
    parts: list[str], benchmark: Benchmark, settings: dict[str, Metric]
) -> list[Printed]:
    cut = [index for index, part in enumerate(parts) if part.startswith(CUT_NOTE.decode())]
    # A format is that of a whole file, so the files of `output` replace standard output.
    in_format = (parts[1:] or parts) if benchmark.format else []
    if any(parts[index] in in_format for index in cut):
        raise OutputError(f"its output is larger than {_LIMIT}")
    try:
        # The last match counts, which may be in what was dropped: nothing before that will do.
        found = list(_figures_in("\n".join(parts[max(cut, default=0) :]), benchmark, settings))
    except OutputError as error:
        if cut:
            raise OutputError(f"its output is over {_LIMIT}, and in its end: {error}") from None
        raise
    return found + [each for part in in_format for each in _in_format(part, benchmark.format or "")]


def _figures_in(text: str, benchmark: Benchmark, settings: dict[str, Metric]) -> Iterator[Printed]:
    texts = _readings(text)
    for pattern in benchmark.expect:
        if not _last_match(pattern, texts):
            raise OutputError(
                f'its output does not match "{pattern}". It ends:\n{last_lines(texts[0])}'
            )
    for name, metric in settings.items():
        if metric.pattern:
            yield Printed(_figure(name, metric.pattern, metric.unit or "", texts))


def _last_match(pattern: str, texts: Sequence[str]) -> re.Match[str] | None:
    """Searches the first text that has a match. Programs print progress before their result."""
    for text in texts:
        if matches := list(re.finditer(pattern, text, re.MULTILINE)):
            return matches[-1]
    return None


def _figure(name: str, pattern: str, unit: str, texts: Sequence[str]) -> Figure:
    """Reads a number in `unit`, to which it is converted if the pattern's group holds another."""
    if not (match := _last_match(pattern, texts)):
        ending = last_lines(texts[0])
        raise OutputError(f'{name}: "{pattern}" is not in its output. It ends:\n{ending}')
    number, factor = (match[1] or "").strip(), 1.0
    if (parts := _WITH_UNIT.fullmatch(number[:100])) and is_unit(parts[2]):
        number, (factor, base) = parts[1], base_unit(parts[2])
        unit = unit or BUILT_IN.get(name, base)
        wanted_factor, wanted_base = base_unit(unit)
        if base != wanted_base:
            raise OutputError(f'{name}: "{match[1]}" in its output cannot be given in {unit}')
        factor /= wanted_factor
    try:
        value = float(re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "e", number))  # Fortran's
    except ValueError:
        raise OutputError(f'{name}: "{match[1]}" in its output is not a number') from None
    return Figure(name, value * factor, unit, source="output")


def _in_format(text: str, format: str) -> Iterator[Printed]:
    from scalewatch.importers.output import read_output

    try:
        found = read_output(text, format)
    except InputError as error:
        raise OutputError(str(error)) from None
    for each in found:
        figure = Figure(
            each.metric, each.value, each.unit, each.better, reason=each.error, source=format
        )
        yield Printed(
            figure, each.name or format, each.params, each.status in ("failed", "timeout")
        )


def _combined(rounds: list[Printed]) -> Printed:
    if failed := next((each for each in rounds if each.has_failed), None):
        return failed
    if len(units := {each.figure.unit for each in rounds if each.figure.value is not None}) > 1:
        named = " and ".join(sorted(f'"{unit}"' for unit in units))
        raise OutputError(f"{rounds[0].figure.metric}: its rounds are in the units {named}")
    samples = [each.figure.value for each in rounds if each.figure.value is not None]
    value = statistics.median(samples) if samples else None
    return replace(rounds[0], figure=replace(rounds[0].figure, value=value, samples=samples))
