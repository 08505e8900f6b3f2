"""The data of a benchmark's scaling models."""

from typing import Any

import numpy as np

from scalewatch.report.pages.values import all_rounded, rounded
from scalewatch.results.fits import Fit

EFFICIENCIES = (50, 60, 70, 80, 90)
"""In percent: those that a reader can ask the largest node count for."""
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
        "largest": {percent: model.largest_efficient(percent / 100) for percent in EFFICIENCIES},
        "prediction": {name: rounded(value) for name, value in vars(prediction).items()},
        "nodes": all_rounded(curve),
        "values": all_rounded(fit.values(curve)),
    }
