"""The data of a benchmark's page."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from scalewatch.analysis.models import fit_scaling
from scalewatch.analysis.verdicts import tolerance_or_default
from scalewatch.model.records import Finding
from scalewatch.model.series import Series
from scalewatch.report.pages.values import all_rounded, rounded
from scalewatch.results.environments import shown_kind
from scalewatch.results.history import History, Line
from scalewatch.results.scaling import CURVE_KEY
from scalewatch.results.shifts import SAME_CHANGE

EFFICIENCIES = (50, 60, 70, 80, 90)
"""In percent: those that a reader can ask the largest node count for."""
_ERROR_LENGTH = 4000


def benchmark_data(lines: list[Line], findings: list[Finding], history: History) -> dict[str, Any]:
    errors: dict[str, int] = {}
    curves = {line.number: number for number, on in enumerate(curves_of(lines)) for line in on}
    confirmed = _confirmed(findings, history)
    return {
        "lines": [
            {
                **describe(line),
                **_points(line, errors),
                "changes": _changes(line, [mark["slot"] for mark in confirmed]),
                "curve": curves.get(line.number),
            }
            for line in lines
        ],
        "errors": list(errors),
        "models": _models(lines),
        "confirmed": confirmed,
    }


def describe(line: Line) -> dict[str, Any]:
    """Returns the columns of the series key, and the words that pages use for them."""
    return {
        **line.series.key(),
        "number": line.number,
        "case": line.case,
        "placement": line.series.placement.label,
        "unit": line.unit,
        "better": line.better,
        "noise": rounded(line.noise),
        "leastChange": tolerance_or_default(line.policy.tolerance),
    }


def curves_of(lines: list[Line]) -> list[list[Line]]:
    """Groups the lines by scaling curve, each from the smallest placement up."""
    curves = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.workers or 0):
        if line.workers is not None:
            curves[tuple(getattr(line.series, name) for name in CURVE_KEY)].append(line)
    return list(curves.values())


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
        "parameters": json.loads(line.series.params),
        "source": line.source,
        "shared": line.shared,
    }
    if line.workers is not None:
        data["workers"] = line.workers
        data["speedup"] = all_rounded(line.speedup.round(3))
        data["efficiency"] = all_rounded(line.efficiency.round(4))
    if line.rank_values:
        slot, values = line.rank_values
        data["rankValues"] = {"slot": slot, "values": all_rounded(values)}
    return data


def _changes(line: Line, confirmed: list[int]) -> list[dict[str, Any]]:
    """Lists a line's changes. Where paired launches placed one, they overrule the history."""
    changes = []
    for change in line.changes:
        slot = int(line.slots[change.position])
        distance, nearest = min(((abs(at - slot), at) for at in confirmed), default=(0, slot))
        figures = {name: rounded(getattr(change, name)) for name in ("ratio", "before", "after")}
        changes.append({"slot": nearest if distance <= SAME_CHANGE else slot, **figures})
    return changes


def _models(lines: list[Line]) -> list[dict[str, Any]]:
    """Fits the newest figures of placements that differ in nothing but their node count."""
    families: dict[Series, list[Line]] = defaultdict(list)
    for line in lines:
        if line.is_primary and line.series.scaling != "weak" and line.has_values:
            ranks_per_node = line.series.placement.ranks_per_node
            families[replace(line.series, nodes=1, ranks=ranks_per_node)].append(line)
    return [model for family in families.values() if (model := _model(family))]


def _model(family: list[Line]) -> dict[str, Any] | None:
    slot = max(int(line.slots[np.isfinite(line.values)][-1]) for line in family)
    # The model is one of times. A rate's inverse is one, and its time's inverse is the rate.
    power = -1 if family[0].better == "higher" else 1
    times = {
        line.series.nodes: float(value) ** power
        for line in family
        for value in line.values[line.slots == slot]
        if value > 0
    }
    model = fit_scaling(list(times), list(times.values()))
    if model is None:
        return None
    prediction = model.predict()
    low, high = sorted([prediction.low**power, prediction.high**power])
    prediction = replace(prediction, time=prediction.time**power, low=low, high=high)
    curve = np.geomspace(model.nodes[0], prediction.nodes, 40).tolist()
    return {
        "lines": [line.number for line in family],
        "slot": slot,
        "serialFraction": rounded(model.serial_fraction),
        "growth": model.growth,
        "misfit": rounded(model.misfit),
        "largest": {percent: model.largest_efficient(percent / 100) for percent in EFFICIENCIES},
        "prediction": {name: rounded(value) for name, value in vars(prediction).items()},
        "nodes": all_rounded(curve),
        "times": all_rounded(model.time(nodes) ** power for nodes in curve),
    }


def _confirmed(findings: list[Finding], history: History) -> list[dict[str, Any]]:
    """Lists marks for the history plot, so that a confirmed change shows before it has lasted."""
    marks = []
    for finding in findings:
        commit = finding.culprits[0] if len(finding.culprits) == 1 else finding.commit
        slot = history.slot_of.get(commit or finding.run_id)
        slot = history.slot_of.get(finding.commit or "") if slot is None else slot
        if slot is not None and finding.kind in ("regression", "improvement", "environment"):
            marks.append(
                {
                    "slot": slot,
                    "kind": shown_kind(finding),
                    "metric": finding.metric,
                    "ratio": rounded(finding.ratio),
                    "placements": finding.placements,
                    "cases": history.finding_cases.get(finding.id, []),
                }
            )
    return marks
