"""The data of a benchmark's page. It depends on no other benchmark's series."""

import json
from typing import Any

import numpy as np

from scalewatch.model.records import Finding
from scalewatch.model.series import Series, case_details
from scalewatch.report.pages.models import model_data, sizing_data
from scalewatch.report.pages.values import all_rounded, rounded, to_decimals
from scalewatch.results.environments import shown_kind
from scalewatch.results.fits import fits_of
from scalewatch.results.history import History
from scalewatch.results.line import Line, chance_of, curves_of, machine_of, margin_of
from scalewatch.results.metrics import Policy
from scalewatch.results.shifts import marked_slot
from scalewatch.results.sizing import sizings_of
from scalewatch.results.tracebacks import way_of_failing
from scalewatch.results.variants import in_order
from scalewatch.study.study import Study

_ERROR_LENGTH = 4000


def benchmark_data(
    lines: list[Line], findings: list[Finding], history: History, study: Study
) -> dict[str, Any]:
    errors: dict[str, int] = {}
    ways: dict[str, int] = {}
    curves = {line.id: number for number, on in enumerate(curves_of(lines)) for line in on}
    confirmed = _confirmed(findings, history)
    return {
        "lines": [
            {
                **describe_line(line),
                **_placement(line),
                **_points(line, errors),
                "changes": _changes(line, [mark["slot"] for mark in confirmed]),
                "curve": curves[line.id],
            }
            for line in lines
        ],
        "primary": history.primary_of(lines[0].series.benchmark),
        "variants": in_order(study, (line.series.variant for line in lines)),
        "errors": list(errors),
        "ways": [ways.setdefault(way_of_failing(error), len(ways)) for error in errors],
        "models": [model_data(fit) for fit in fits_of(lines)],
        "sizings": [sizing_data(each) for each in sizings_of(lines, study, fewest_placements=2)],
        "confirmed": confirmed,
    }


def describe(
    series: Series, unit: str, better: str, noise: float | None, policy: Policy
) -> dict[str, Any]:
    """Returns the columns of the series key, and the words that pages use for them."""
    return {
        **series.key(),
        "case": case_details(series.params, series.scaling),
        "placement": series.placement.label,
        "machine": machine_of(series),
        "unit": unit,
        "better": better,
        "chance": rounded(chance_of(noise)),
        "margin": rounded(margin_of(noise, policy)),
    }


def describe_line(line: Line) -> dict[str, Any]:
    described = describe(line.series, line.unit, line.better, line.noise, line.policy)
    return {**described, "id": line.id, "retired": line.retired}


def _placement(line: Line) -> dict[str, Any]:
    return {
        "placementParts": line.placement.label_parts,
        "shape": line.placement.under("").label,
        "workers": line.placement.workers,
    }


def _points(line: Line, errors: dict[str, int]) -> dict[str, Any]:
    data = {
        "slots": line.slots.tolist(),
        "values": all_rounded(line.values),
        "runs": line.runs.tolist(),
        "problems": {
            index: [status, errors.setdefault(error[-_ERROR_LENGTH:], len(errors))]
            for index, (status, error) in line.problems.items()
        },
        "repeats": [[slot, rounded(value)] for slot, value in line.repeats],
        "median": rounded(float(np.nanmedian(line.values))) if line.has_values else None,
        "band": rounded(line.band),
        "parameters": json.loads(line.series.params),
        "source": line.source,
        "shared": line.shared,
    }
    if line.is_primary:
        data["speedup"] = to_decimals(line.speedup, 3)
        data["efficiency"] = to_decimals(line.efficiency, 4)
    if np.isfinite(line.relative).any():
        data["relative"] = to_decimals(line.relative, 4)
    if len(ranged := np.flatnonzero(np.isfinite(line.lows))):
        start = int(ranged[0])
        lows, highs = all_rounded(line.lows[start:]), all_rounded(line.highs[start:])
        data["ranges"] = {"start": start, "lows": lows, "highs": highs}
    if line.rank_values:
        slot, values = line.rank_values
        data["rankValues"] = {"slot": slot, "values": all_rounded(values)}
    return data


def _changes(line: Line, confirmed: list[int]) -> list[dict[str, Any]]:
    return [
        {
            "slot": marked_slot(line, change, confirmed),
            "slotBefore": line.slot_before(change),
            **{name: rounded(getattr(change, name)) for name in ("ratio", "before", "after")},
            "reading": "worse" if line.is_worse(change) else "better",
            "state": "retired" if line.retired else line.fate(change),
        }
        for change in line.changes
    ]


def _confirmed(findings: list[Finding], history: History) -> list[dict[str, Any]]:
    """Lists marks for the history plot, so that a confirmed change shows before it has lasted."""
    return [
        {
            "slot": slot,
            "kind": shown_kind(finding),
            "metric": finding.metric if finding.benchmark else None,
            "ratio": rounded(finding.ratio),
            "placements": finding.placements,
            "cases": history.finding_cases.get(finding.id, []),
        }
        for finding in findings
        if finding.kind in ("regression", "improvement", "environment")
        if (slot := history.slot_of_finding(finding)) is not None
    ]
