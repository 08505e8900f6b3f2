"""What a metric's figures mean: their unit, their direction and how far they may move."""

from dataclasses import dataclass

from scalewatch.model.series import Better, Series
from scalewatch.results.units import OTHER_UNIT
from scalewatch.study.benchmark import Benchmark, Metric
from scalewatch.study.formula import Formula
from scalewatch.study.study import Study

DERIVED = {
    "power": Metric(formula="energy * copies / time", unit="W"),
    "energy_delay": Metric(formula="energy * time", unit="J s"),
    "gflops": Metric(formula="operations / time / 1e9", unit="GFLOP/s", better="higher"),
    "gflops_per_watt": Metric(
        formula="operations / energy / 1e9", unit="GFLOPS/W", better="higher"
    ),
}

# Peak memory moves by whole allocator arenas when unrelated code changes.
_TOLERANCES = {"memory": 0.1, "device_memory": 0.05}
UNDECLARED = Metric()


@dataclass(frozen=True)
class Policy:
    tolerance: float | None
    """None leaves it to the statistics."""
    better: Better | None
    """None leaves it to the rows."""
    alert: bool
    """A change is worth further launches, and a finding."""
    muted: bool
    """The study only wants it shown."""


def settings_of(study: Study, benchmark: str) -> dict[str, Metric] | None:
    """Returns the study's word on a stored benchmark's metrics, or None if it has no such one."""
    known = _declared(study, benchmark)
    return study.metrics_of(known) if known else None


def primary_of(study: Study | None, benchmark: str) -> str:
    """Names a stored benchmark's figure of merit."""
    known = _declared(study, benchmark) if study else None
    return known.primary if known else "time"


def counts_all_copies(name: str, metric: Metric) -> bool:
    """Whether a metric's stored figure is that of all copies together, not that of one."""
    return name == "throughput" or "copies" in Formula(metric.formula or "0").names


def _declared(study: Study, benchmark: str) -> Benchmark | None:
    names = (benchmark, study.declared_name(benchmark))
    return next((each for each in study.benchmarks if each.name in names), None)


def policy_of(study: Study, series: Series) -> Policy:
    """Says how a series is judged. What follows from time and energy raises no second alert."""
    name = series.metric
    metric = (settings_of(study, series.benchmark) or {}).get(name, UNDECLARED)
    is_of_energy = bool(series.components) and not series.components.startswith(OTHER_UNIT)
    follows = not metric.formula and (
        name in (*DERIVED, "throughput", "copy_time")
        or (is_of_energy and name != "energy")
        # A test's extra_info may be anything, and does not say which way is better.
        or (getattr(series, "source", None) == "extra_info" and not metric.better)
    )
    alert = not follows if metric.alert is None else metric.alert
    return Policy(
        tolerance=_TOLERANCES.get(name) if metric.tolerance is None else metric.tolerance,
        better=metric.better,
        alert=alert,
        muted=metric.alert is False,
    )
