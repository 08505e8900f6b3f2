"""Scaling studies for parallel libraries. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import Any

# Loaded on first use: Airflow imports this package at every task start.
_HOMES = {
    "read": "scalewatch.report.tables",
    "find_changes": "scalewatch.analysis.changes",
    "Change": "scalewatch.analysis.changes",
    "fit_scaling": "scalewatch.analysis.models",
    "judge": "scalewatch.analysis.verdicts",
    "Verdict": "scalewatch.analysis.verdicts",
    "search": "scalewatch.analysis.search",
    "ScalewatchError": "scalewatch.model.errors",
}
__all__ = [
    "Change",
    "ScalewatchError",
    "Verdict",
    "find_changes",
    "fit_scaling",
    "judge",
    "read",
    "search",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scalewatch' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
