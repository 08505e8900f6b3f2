"""From a study's matrix and parameters to its cases at each placement."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.placement import Placement, counted
from scalewatch.model.series import CLOCK_PARAMS, Case, Scaling
from scalewatch.probe.description import PLACES
from scalewatch.study.benchmark import Benchmark
from scalewatch.study.document import Location
from scalewatch.study.matrix import Axes, Entry, Matrix
from scalewatch.study.study import Study

MAX_JOBS = 1000  # Airflow maps a task over at most 1,024 items.
MAX_CASES = 20_000

Choices = Mapping[str, Sequence[Any]]
PlacedCase = tuple[Placement, Case]


class ImpossibleMatrixError(InputError):
    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(cause)
        self.location = location


def expand_study(study: Study) -> list[PlacedCase]:
    """Lists every case of every benchmark. A plan past the limits is refused unbuilt."""
    blocks = [block for benchmark in study.benchmarks for block in _blocks(study, benchmark)]
    count = sum(
        math.prod(map(len, [*axes.values(), *values.values()])) for axes, values, _ in blocks
    )
    if count > MAX_CASES:
        raise ImpossibleMatrixError(
            ("benchmarks",),
            f"the matrix and parameters make {count:,} cases, and the limit is {MAX_CASES:,}; "
            "split the study, or search the parameters with `tune`",
        )
    cases = [case for benchmark in study.benchmarks for case in expand(study, benchmark)]
    if not cases:
        raise ImpossibleMatrixError(("matrix", "exclude"), "leaves nothing to measure")
    if (jobs := len({placement for placement, _ in cases})) > MAX_JOBS:
        raise ImpossibleMatrixError(
            ("matrix",), f"makes {jobs:,} jobs, and the limit is {MAX_JOBS:,}; split the study"
        )
    return cases


def expand(study: Study, benchmark: Benchmark) -> list[PlacedCase]:
    own = benchmark.matrix or Matrix()
    excluded = (study.matrix.exclude if own.exclude is None else own.exclude) or ()
    found: dict[tuple[Placement, str], PlacedCase] = {}
    for axes, values, (scaling, included) in _blocks(study, benchmark):
        for point, params in itertools.product(_product(axes), _product(values)):
            placement = _placement(point, matrix_location(study, benchmark, "include"))
            if placement.device != "cpu":
                params = params | {name: point[name] for name in CLOCK_PARAMS if name in point}
            case = Case(benchmark.name, params, scaling)
            if included or not any(_matches(entry, placement, case) for entry in excluded):
                found[placement, case.to_json()] = placement, case
    return list(found.values())


def matrix_location(study: Study, benchmark: Benchmark, key: str) -> Location:
    """Finds where the study file sets this key of the matrix for a benchmark."""
    if getattr(benchmark.matrix, key, None) is not None:
        return ("benchmarks", study.benchmarks.index(benchmark), "matrix", key)
    return ("matrix", key)


def arguments_of(case: Case, benchmark: Benchmark, placement: Placement) -> dict[str, Any]:
    """Returns what the benchmark is called with."""
    growing = (benchmark.weak or {}) if case.scaling == "weak" else {}
    return {
        name: value * placement.ranks if name in growing else value
        for name, value in case.params.items()
        if name not in CLOCK_PARAMS
    }


def placeholder_values(case: Case, benchmark: Benchmark, placement: Placement) -> dict[str, Any]:
    """Returns what a case's placeholders stand for. Folders that only the node knows are marks."""
    return PLACES | placement.variables | case.params | arguments_of(case, benchmark, placement)


def _blocks(
    study: Study, benchmark: Benchmark
) -> Iterator[tuple[Choices, Choices, tuple[Scaling | None, bool]]]:
    """Yields axes and parameters to multiply out, with the scaling and whether included."""
    own = benchmark.matrix or Matrix()
    axes = _axes(study.matrix) | _axes(own)
    inherited = [entry for entry in study.matrix.include or () if _within(entry, _axes(own))]
    entries = inherited if own.include is None else own.include
    declared: dict[Scaling | None, Any] = {"strong": benchmark.strong, "weak": benchmark.weak_sizes}
    kinds = {kind: sizes for kind, sizes in declared.items() if sizes is not None} or {None: {}}
    for scaling, sizes in kinds.items():
        values = benchmark.params | sizes
        if axes or not entries:
            yield axes | _variants(study, benchmark), values, (scaling, False)
        for entry in entries:
            given = dict(entry.model_extra or {})
            if entry.scaling is None and scaling == "weak":
                # A size in an entry is a total, so with both kinds it is the strong one.
                given = {k: v for k, v in given.items() if k not in (benchmark.strong or {})}
            if entry.scaling in (None, scaling):
                total = {"ranks": [entry.ranks]} if entry.ranks else {}
                under = _variants(study, benchmark, given.get("variant") if study.variants else ())
                changed = {name: given[name] for name in given.keys() & values.keys()}
                yield axes | _axes(entry) | total | under, values | changed, (scaling, True)


def _variants(
    study: Study, benchmark: Benchmark, named: Sequence[Any] | None = None
) -> dict[str, Sequence[Any]]:
    """Returns the axis of the variants that a benchmark runs under, narrowed to those named."""
    own = [name for name in study.variant_names if name in (benchmark.variants or [name])]
    return {"variant": [name for name in own if not named or name in map(str, named)]}


def _axes(section: Axes) -> dict[str, Sequence[Any]]:
    return {name: values for name in Axes.model_fields if (values := getattr(section, name))}


def _within(entry: Entry, overrides: Choices) -> bool:
    """Tells whether a benchmark inherits an entry: not beyond an axis that it narrows."""
    given = _axes(entry)
    return all(set(given[name]) <= set(overrides[name]) for name in given.keys() & overrides.keys())


def _product(choices: Choices) -> list[dict[str, Any]]:
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


def _placement(point: Mapping[str, Any], included_at: Location) -> Placement:
    nodes, device = point.get("nodes", 1), point.get("device", "cpu")
    ranks_per_node = point.get("ranks_per_node") or point.get("devices_per_node", 1)
    ranks = point.get("ranks", nodes * ranks_per_node)
    if ranks < nodes:
        raise ImpossibleMatrixError(
            included_at, f"{counted(ranks, 'rank')} would leave some of {nodes} nodes empty"
        )
    devices = 0 if device == "cpu" else point.get("devices_per_node", math.ceil(ranks / nodes))
    threads, copies = point.get("threads", 1), point.get("copies", 1)
    return Placement.of_ranks(nodes, ranks, threads, device, devices, copies, point["variant"])


def _matches(entry: Entry, placement: Placement, case: Case) -> bool:
    actual = {**case.params, **placement.variables, "scaling": case.scaling}
    wanted = _axes(entry) | (entry.model_extra or {})
    wanted |= {name: [value] for name in ("ranks", "scaling") if (value := getattr(entry, name))}
    if placement.variant and "variant" in wanted:  # YAML reads a name such as 12 as a number.
        wanted["variant"] = [str(name) for name in wanted["variant"]]
    return all(name in actual and actual[name] in values for name, values in wanted.items())
