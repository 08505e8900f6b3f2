"""Finds what the store already holds of a study, and how long its launches took."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.model.records import BuildRecord, LaunchRecord, RunRecord
from scalewatch.model.series import Case, params_json
from scalewatch.results.causes import OF_THE_CODE
from scalewatch.results.renames import map_distinct
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.study.study import Study

_START_UP_SECONDS = 5
_PLACEMENT = ("nodes", "ranks", "threads", "device", "devices_per_node", "copies", "variant")

_Key = tuple[Placement, str, str, str | None]


class Coverage:
    """Knows which cases are measured. A commit's own failure counts, unless it is to be retried."""

    def __init__(
        self, home: Home, study: Study, *, retry_failed: bool = False, names: Sequence[str] = ()
    ) -> None:
        self.study = study
        self.guessed = False
        self._measured: set[tuple[str, _Key]] = set()
        self._seconds: dict[_Key, list[float]] = defaultdict(list)
        store = Store(home)
        launches = store.table(LaunchRecord, study.name, columns=["launch_id", "seconds"])
        seconds = dict(zip(*launches.to_pydict().values(), strict=True))
        columns = ["benchmark", "version", "params", "scaling", "case", "commit", "launch_id"]
        metrics = ["time", "memory", "value"] if study.asv_suite else ["time"]
        rows = Timeline(store, study).counted(
            [*columns, *_PLACEMENT, "cluster", "status", "cause", "run_id"],
            pc.field("metric").isin(metrics) & (pc.field("purpose") == "history"),
        )
        if study.asv_suite:
            narrower = pa.array(_narrower_runs(store, study, names), pa.string())
            of_suite = pc.equal(
                map_distinct(rows["benchmark"], study.declared_name), study.asv_suite.name
            )
            rows = rows.filter(pc.invert(pc.and_(of_suite, pc.is_in(rows["run_id"], narrower))))
        clusters = {name: study.cluster_of(name).name for name in study.variant_names}
        unproven = _unproven_failures(store, study.name)
        for batch in rows.to_batches(10_000):
            for row in batch.to_pylist():
                if clusters.get(row["variant"]) == row["cluster"] and (key := self._key_of(row)):
                    is_unproven = (
                        row["cause"] == "build" and (row["commit"], row["variant"]) in unproven
                    )
                    own_fault = row["cause"] in OF_THE_CODE and not is_unproven
                    if row["status"] == "ok" or (own_fault and not retry_failed):
                        self._measured.add((row["commit"], key))
                    if row["status"] == "ok" and row["launch_id"] in seconds:
                        self._seconds[key].append(seconds[row["launch_id"]])

    def has(self, commit: str, placement: Placement, case: Case) -> bool:
        return (commit, _key(placement, case)) in self._measured

    def commits_of(self, placement: Placement, case: Case) -> int:
        return self._counts[_key(placement, case)]

    @cached_property
    def _counts(self) -> Counter[_Key]:
        return Counter(key for _, key in self._measured)

    def seconds(self, placement: Placement, cases: Sequence[Case]) -> float:
        """Estimates how long one launch of these cases takes."""
        if known := self._seconds.get(_key(placement, cases[0])):
            return statistics.median(known[-10:])
        self.guessed = True
        return _START_UP_SECONDS + len(cases) * self.study.benchmark(cases[0].benchmark).max_time

    def _key_of(self, row: dict[str, Any]) -> _Key | None:
        """Returns the key of the row's planned case, if that is still part of the study."""
        name = self.study.declared_name(row["benchmark"])
        benchmark = next((each for each in self.study.benchmarks if each.name == name), None)
        if not benchmark or not benchmark.has_version(row["version"]):
            return None
        if benchmark.asv and not row["case"]:
            return None  # It was imported, so it is of another testbed.
        case = Case(benchmark.name, json.loads(row["params"]), row["scaling"])
        case = (
            replace(Case.from_json(row["case"]), benchmark=benchmark.name) if row["case"] else case
        )
        return _key(Placement.of_ranks(*(row[column] for column in _PLACEMENT)), case)


def _narrower_runs(store: Store, study: Study, names: Sequence[str]) -> list[str]:
    """Returns the runs that left out some of the asv cases that these names choose."""
    asked = set(study.asv_cases(names))
    runs = store.table(RunRecord, study.name, columns=["run_id", "asv_cases"]).to_pylist()
    return [
        run["run_id"]
        for run in runs
        if run["asv_cases"] and not (asked and asked.issubset(run["asv_cases"]))
    ]


def _unproven_failures(store: Store, study: str) -> set[tuple[str, str]]:
    """Returns the commits and variants that last failed to build before any other had built."""
    columns = ["commit", "variant", "run_id", "status"]
    builds = store.table(BuildRecord, study, columns=columns).to_pylist()
    sound_runs = {(each["run_id"], each["variant"]) for each in builds if each["status"] == "ok"}
    has_built, is_proven = set(), {}
    for each in builds:
        if (each["run_id"], each["variant"]) in sound_runs:
            has_built.add(each["variant"])
        is_proven[each["commit"], each["variant"]] = each["variant"] in has_built
    return {build for build, proven in is_proven.items() if not proven}


def _key(placement: Placement, case: Case) -> _Key:
    return placement, case.benchmark, params_json(case.params), case.scaling
