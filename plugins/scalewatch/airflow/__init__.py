"""The Airflow front door: operators, triggers, DAG loading and web routes."""

from importlib import import_module
from typing import Any

# Loaded on first use: Airflow imports this package as its provider, before it has a DAG.
_HOMES = {"study_asset": "assets", "study_tasks": "own_dags"}
__all__ = ["study_asset", "study_tasks"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
