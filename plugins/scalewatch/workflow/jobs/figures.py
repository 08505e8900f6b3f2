"""Turns a case's result into measurements: the probe's, the output's and those of formulas."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from scalewatch.model.errors import InputError
from scalewatch.model.records import Cause, Measurement, Status
from scalewatch.model.series import Better, Case, params_json
from scalewatch.model.units import BUILT_IN, base_unit
from scalewatch.probe.description import PLACES
from scalewatch.probe.energy.totals import ENERGY_METRICS
from scalewatch.probe.results import CaseResult, Figure
from scalewatch.results.metrics import DERIVED, UNDECLARED
from scalewatch.study.benchmark import Benchmark, Metric
from scalewatch.study.expansion import arguments_of, placeholder_values
from scalewatch.study.formula import Formula
from scalewatch.study.placeholders import fill
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.asv_results import as_imported, name_of
from scalewatch.workflow.jobs.outputs import OutputError, Printed, figures_in_outputs

_OF_ENERGY_AND_TIME = {DERIVED["power"].formula, DERIVED["energy_delay"].formula}
_THROUGHPUT = "throughput"
_OF_SENSORS = {*ENERGY_METRICS, "device_memory"}


def measurements_of(
    study: Study, blank: Measurement, result: CaseResult, folder: Path
) -> list[Measurement]:
    """Makes a case's rows. `blank` holds the key and the origin, `folder` the launch's files."""
    case = Case.from_json(blank.case or "")
    benchmark = study.benchmark(case.benchmark)
    settings = study.metrics_of(benchmark)
    if benchmark.asv and (name := name_of(result)):
        result = as_imported(name, result)
        params = params_json(case.params | result.params)
        blank = replace(blank, benchmark=name, params=params, version=result.version or "1")
        blank = replace(blank, case=replace(case, selector=result.selector).to_json())
    elif result.name:
        blank = _within(blank, result.name, result.params)
        blank = replace(blank, case=replace(case, selector=result.selector).to_json())
    if result.status != "ok":
        status, cause = cast(Status, result.status), cast(Cause, result.cause)
        return [replace(blank, status=status, error=result.error, cause=cause)]
    rows = [_measurement(blank, figure, "no_sensor") for figure in result.figures]
    try:
        files = [folder / name for name in result.outputs]
        found = figures_in_outputs(_expecting(benchmark, case, blank), settings, files)
    except OutputError as error:
        failed = replace(blank, status="failed", error=str(error), cause=error.cause)
        return [failed, *_as_stored(_of_named_cases(blank, error.spared), settings)]
    # A figure that the command prints replaces ours: its own time leaves out its start-up.
    units = {row.metric: row.unit for row in rows}
    printed = (each.figure for each in found if not each.name)
    own = [_measurement(blank, replace(f, unit=f.unit or units.get(f.metric, ""))) for f in printed]
    # Formulas take the built-in metrics in base units, and the others as the study knows them.
    own = [_in_base_unit(row) if row.metric in BUILT_IN else row for row in own]
    variables = _variables(benchmark, case, blank, result)
    if "energy" not in {row.metric for row in own}:
        # Our energy is that of the whole process, and goes with our time only.
        of_process = _derive(rows, settings, variables)
        rows += [row for row in of_process if row.source in _OF_ENERGY_AND_TIME]
    declared = settings.get(_THROUGHPUT, UNDECLARED)
    rows = [row for row in rows if not (row.metric == _THROUGHPUT and declared.formula)]
    rows = list({row.metric: row for row in rows + own}.values())
    rows += _derive(rows, settings, variables)
    rows = [_of_all_copies(row, declared) if row.metric == _THROUGHPUT else row for row in rows]
    return _as_stored(rows + _of_named_cases(blank, found), settings)


def _of_named_cases(blank: Measurement, found: list[Printed]) -> list[Measurement]:
    """Makes the rows of the cases that the output itself names."""
    rows = []
    for each in found:
        if each.name:
            row = _measurement(_within(blank, each.name, each.params or {}), each.figure)
            rows.append(replace(row, status="failed") if each.has_failed else row)
    return rows


def _expecting(benchmark: Benchmark, case: Case, blank: Measurement) -> Benchmark:
    """Fills the placeholders of `expect`. Those for a folder on the cluster match any path."""
    if not benchmark.expect:
        return benchmark
    values = placeholder_values(case, benchmark, blank.placement)

    def literally(value: str) -> str:
        return ".+" if value in PLACES.values() else re.escape(value)

    filled = tuple(fill(pattern, values, quote=literally) for pattern in benchmark.expect)
    return benchmark.model_copy(update={"expect": filled})


def _of_all_copies(row: Measurement, declared: Metric) -> Measurement:
    """Scales a formula's or pattern's figure to all copies. The probe adds up its own."""
    of_one = (
        "copies" not in Formula(declared.formula).names if declared.formula else declared.pattern
    )
    if not of_one or row.value is None:
        return row
    samples = tuple(sample * row.copies for sample in row.samples)
    return replace(row, value=row.value * row.copies, samples=samples)


def _within(blank: Measurement, name: str, params: dict[str, Any]) -> Measurement:
    return replace(
        blank,
        benchmark=f"{blank.benchmark}::{name}",
        params=params_json(json.loads(blank.params) | params),
    )


def _measurement(blank: Measurement, figure: Figure, cause: Cause = "benchmark") -> Measurement:
    """Makes a figure's row. `cause` applies if the figure has no value."""
    row = replace(
        blank,
        metric=figure.metric,
        value=figure.value,
        unit=figure.unit,
        better=cast(Better, figure.better),
        samples=tuple(figure.samples),
        rank_values=tuple(figure.rank_values),
        source=figure.source,
        components=figure.components,
        shared=figure.shared,
        status="ok",
        error=None,
        cause=None,
    )
    if figure.value is None:
        return replace(row, status="skipped", error=figure.reason, cause=cause)
    if not math.isfinite(figure.value):
        error = f"{row.metric} is {figure.value}"
        return replace(row, value=None, status="failed", error=error, cause="benchmark")
    return row


def _as_stored(rows: list[Measurement], settings: dict[str, Metric]) -> list[Measurement]:
    return [_in_base_unit(_as_declared(row, settings.get(row.metric))) for row in rows]


def _in_base_unit(row: Measurement) -> Measurement:
    factor, unit = base_unit(row.unit)
    if (factor, unit) == (1, row.unit):
        return row
    return replace(
        row,
        unit=unit,
        value=None if row.value is None else row.value * factor,
        samples=tuple(sample * factor for sample in row.samples),
        rank_values=tuple(value * factor for value in row.rank_values),
    )


def _as_declared(row: Measurement, metric: Metric | None) -> Measurement:
    if metric is None:
        return row
    return replace(row, better=metric.better or row.better, unit=row.unit or metric.unit or "")


def _variables(
    benchmark: Benchmark, case: Case, blank: Measurement, result: CaseResult
) -> dict[str, Any]:
    placement = blank.placement
    values = placement.variables | case.params | arguments_of(case, benchmark, placement)
    values |= result.params
    if result.operations is not None:
        values["operations"] = result.operations
    elif benchmark.operations:
        with suppress(InputError):  # Such as a division by a parameter that is zero here.
            values["operations"] = Formula(benchmark.operations).evaluate(values)
    return values


_parsed = cache(Formula)


def _derive(
    measured: list[Measurement], settings: dict[str, Metric], variables: dict[str, Any]
) -> list[Measurement]:
    """Computes the formulas in order. Built-in ones appear only where their inputs do."""
    known = {row.metric: row for row in measured}
    own = {name: metric for name, metric in settings.items() if metric.formula}
    built_in = {name: metric for name, metric in DERIVED.items() if name not in own}
    given = {row.metric for row in measured if row.value is not None} | variables.keys()
    derived = []
    for name, metric in (built_in | own).items():
        has_inputs = _parsed(metric.formula or "").names <= given
        # The study's own formulas may need to say why a built-in one has no value.
        if name not in known and (has_inputs or own):
            row = _apply(name, metric, known, variables, measured[0])
            if name in own or row.value is not None:
                derived.append(row)
            known[name] = row
    return derived


def _apply(
    name: str,
    metric: Metric,
    known: dict[str, Measurement],
    variables: dict[str, Any],
    like: Measurement,
) -> Measurement:
    formula = _parsed(metric.formula or "")
    inputs = [known[used] for used in sorted(formula.names & known.keys())]
    figure = Figure(
        name,
        None,
        metric.unit or "",
        metric.better or "lower",
        source=formula.text,
        components=max((row.components for row in inputs), default=""),
        shared=any(row.shared for row in inputs),
    )
    if absent := next((row for row in inputs if row.value is None), None):
        reason = f"{absent.metric} was not measured: {absent.error}"
        return _measurement(like, replace(figure, reason=reason), absent.cause or "benchmark")
    try:
        value = formula.evaluate(variables | {row.metric: row.value for row in inputs})
        return _measurement(like, replace(figure, value=float(value)))
    except (InputError, TypeError, ValueError) as error:
        unsensed = (formula.names & _OF_SENSORS) - known.keys()
        cause: Cause = "no_sensor" if unsensed else "benchmark"
        return _measurement(like, replace(figure, reason=str(error)), cause)
