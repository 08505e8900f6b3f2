"""Cases, and the series that their measurements form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from operator import attrgetter
from typing import Any, Literal

from scalewatch.model.placement import Placement
from scalewatch.probe.asv_names import is_asv_name

Scaling = Literal["strong", "weak"]
Better = Literal["lower", "higher"]

CLOCK_PARAMS = ("gpu_clock", "power_limit")
"""Parameters, in MHz and W, that are applied to the device and not passed to the benchmark."""


def params_json(params: Mapping[str, Any]) -> str:
    return json.dumps(params, sort_keys=True, ensure_ascii=False)


def case_label(benchmark: str, params: Mapping[str, Any], scaling: str | None) -> str:
    """Describes a case for people: `kmeans (clusters=4, rows=200000, strong)`."""
    details = [f"{name}={value}" for name, value in sorted(params.items())]
    details += [scaling] if scaling else []
    return f"{benchmark} ({', '.join(details)})" if details else benchmark


def case_details(params: str, scaling: str | None = None) -> str:
    """Describes a case without its benchmark's name: `clusters=4, rows=200000, strong`."""
    return case_label("", json.loads(params), scaling).removeprefix(" (").removesuffix(")")


def declared_name(benchmark: str) -> str:
    """Returns the name in the study file, of which a stored name may be `SUITE::NAME`."""
    return benchmark.partition("::")[0]


@dataclass(frozen=True)
class Case:
    benchmark: str
    params: dict[str, Any] = field(default_factory=dict)
    """As declared: a weak size is per rank."""
    scaling: Scaling | None = None
    selector: str | None = None
    """Narrows a pytest or asv suite to one case."""

    @property
    def label(self) -> str:
        return case_label(self.selector or self.benchmark, self.params, self.scaling)

    def to_json(self) -> str:
        return params_json(vars(self))

    @classmethod
    def from_json(cls, text: str) -> "Case":
        return cls(**json.loads(text))


@dataclass(frozen=True, kw_only=True)
class Series:
    study: str
    benchmark: str
    """`SUITE::NAME` for a case found inside a pytest suite, a perun script or an output.

    The cases of an asv suite have asv's names alone.
    """
    version: str = "1"
    params: str = "{}"
    scaling: Scaling | None = None
    nodes: int = 1
    ranks: int = 1
    threads: int = 1
    device: str = "cpu"
    devices_per_node: int = 0
    copies: int = 1
    variant: str = ""
    cluster: str
    testbed: str | None
    metric: str
    components: str = ""
    """What an energy total is made of, such as `cpu+gpu`. Unlike totals are never compared."""

    @property
    def series(self) -> "Series":
        """Returns the key alone, of a record that extends it."""
        return Series(**self.key())

    @property
    def anywhere(self) -> "Series":
        """The key without its testbed."""
        return self._key_with(testbed=None)

    @property
    def case_key(self) -> "Series":
        """The case at its placement, whatever was measured and on what."""
        return self._key_with(testbed=None, metric="time", components="")

    def _key_with(self, **changes: Any) -> "Series":
        return Series(**self.key() | changes)

    @property
    def suite(self) -> str:
        """The benchmark's name in the study file. For an asv case, only a record's `case` tells."""
        case = getattr(self, "case", None)
        if case and is_asv_name(self.benchmark):
            return Case.from_json(case).benchmark
        return declared_name(self.benchmark)

    @property
    def suite_key(self) -> tuple[str, str, Placement]:
        """The benchmark as the study declares it, at its placement."""
        return self.suite, self.cluster, self.placement

    def key(self) -> dict[str, Any]:
        return dict(zip(SERIES_KEY, _key_of(self), strict=True))

    @property
    def placement(self) -> Placement:
        return Placement.of_ranks(
            self.nodes,
            self.ranks,
            self.threads,
            self.device,
            self.devices_per_node,
            self.copies,
            self.variant,
        )

    @property
    def case_label(self) -> str:
        return case_label(self.benchmark, json.loads(self.params), self.scaling)


SERIES_KEY = tuple(column.name for column in fields(Series))
_key_of = attrgetter(*SERIES_KEY)


def labelled_scaling(labels: Mapping[str, Scaling], benchmark: str) -> Scaling | None:
    """Returns the label of the first name or glob that fits a function of a script or suite."""
    function = benchmark.partition("::")[2]
    fitting = (
        kind for glob, kind in labels.items() if function == glob or fnmatchcase(function, glob)
    )
    return next(fitting, None) if function else None


def natural_order(series: Series, group: int = 0) -> tuple[Any, ...]:
    """Sorts by case, with 512 before 1024, and then by `group` and placement."""
    from natsort import natsort_key

    params = [
        (name, value if isinstance(value, int | float) else str(value))
        for name, value in json.loads(series.params).items()
    ]
    return natsort_key((series.benchmark, series.scaling or "", params)), group, series.placement
