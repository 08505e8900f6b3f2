"""What a reader is told, and what it finds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from scalewatch.model.records import Status
from scalewatch.model.series import Better


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the person who imports says about the files."""

    format: str | None = None
    suite: str | None = None
    """Puts `SUITE::` before each benchmark's name."""

    # Each of these counts only where a file lacks it.
    benchmark: str | None = None
    commit: str | None = None
    measured_at: datetime | None = None
    nodes: int | None = None
    ranks: int | None = None
    threads: int | None = None
    device: str | None = None
    scaling: str | None = None
    cluster: str | None = None
    testbed: str | None = None
    unit: str | None = None
    better: str | None = None

    # Tables.
    columns: Mapping[str, str] = field(default_factory=dict)
    """From our name to the table's heading."""
    params: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None

    # Paddle.
    skip_head: int | None = None


@dataclass(kw_only=True, slots=True)
class ImportedFigure:
    """One metric of one case, in base units. None stands for what the file does not say."""

    name: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    metric: str = "time"
    value: float | None
    unit: str = "s"
    better: Better = "lower"
    status: Status = "ok"
    error: str | None = None
    samples: tuple[float, ...] = ()

    full_name: str | None = None
    version: str | None = None
    commit: str | None = None
    committed_at: datetime | None = None
    measured_at: datetime | None = None
    nodes: int | None = None
    ranks: int | None = None
    threads: int | None = None
    device: str | None = None
    devices_per_node: int | None = None
    cluster: str | None = None
    testbed: str | None = None


def failed(error: str, **fields: Any) -> ImportedFigure:
    return ImportedFigure(value=None, status="failed", error=error, **fields)


def measured(metric: str, value: float, unit: str, **fields: Any) -> ImportedFigure:
    """Makes a figure that fails nothing else where the file gives no finite number for it."""
    figure = ImportedFigure(metric=metric, value=value, unit=unit, **fields)
    if not math.isfinite(value):
        figure.value, figure.status = None, "skipped"
        figure.error = f"the file gives no finite number for {metric}"
    return figure


def namesake_params(name: str, number: int, notes: list[str]) -> dict[str, Any]:
    """Tells apart cases that differ in nothing but their order. The first keeps its key."""
    note = f'several benchmarks are named "{name}", and are told apart only by their order'
    if number > 1 and note not in notes:
        notes.append(note)
    return {"namesake": number} if number > 1 else {}
