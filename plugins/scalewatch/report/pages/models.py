"""The data of a benchmark's scaling models, and of what a production run costs."""

from typing import Any

import numpy as np

from scalewatch.report.pages.values import all_rounded, rounded
from scalewatch.results.fits import Fit
from scalewatch.results.sizing import Advice, Sizing

EFFICIENCIES = (50, 60, 70, 80, 90)
"""In percent: those that a reader can ask a size for."""
_CURVE_POINTS = 20


def model_data(fit: Fit) -> dict[str, Any]:
    model, prediction = fit.model, fit.prediction()
    curve = np.geomspace(model.nodes[0], prediction.nodes, _CURVE_POINTS)
    return {
        "lines": [line.id for line in fit.lines],
        "slot": fit.slot,
        "slots": fit.slots.tolist(),
        "serialFraction": rounded(model.serial_fraction),
        "growth": model.growth,
        "misfit": rounded(model.misfit),
        "prediction": {name: rounded(value) for name, value in vars(prediction).items()},
        "nodes": all_rounded(curve),
        "values": all_rounded(fit.values(curve)),
    }


def sizing_data(sizing: Sizing) -> dict[str, Any]:
    """Gives the figures of one call, which the page multiplies by the reader's number of calls."""

    def advice(given: Advice) -> dict[str, Any]:
        index = sizing.options.index(given.option) if given.option else None
        return {"option": index, "reason": given.reason}

    return {
        "lines": [line.id for line in sizing.lines],
        "slot": sizing.slot,
        "options": [
            {
                "placement": option.placement.under("").label,
                "nodes": option.placement.nodes,
                "copies": option.placement.copies,
                "measured": option.measured,
                "failed": option.error is not None,
                "time": rounded(option.time),
                "low": rounded(option.low),
                "high": rounded(option.high),
                "efficiency": rounded(option.efficiency),
                "nodeHours": rounded(option.node_hours(1)),
                "coreHours": rounded(option.core_hours(1)),
                "kwh": rounded(option.kwh(1)),
            }
            for option in sizing.options
        ],
        "keeping": {percent: advice(sizing.keeping(percent / 100)) for percent in EFFICIENCIES},
        "leastEnergy": advice(sizing.least_energy()),
    }
