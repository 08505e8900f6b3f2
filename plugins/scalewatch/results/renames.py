"""Reading old measurements under today's names: `renamed_from`, `earlier_params`, `variants`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.series import Case, Scaling, declared_name, labelled_scaling, params_json
from scalewatch.store.schemas import decoded, with_column


@dataclass(frozen=True)
class Renames:
    names: dict[str, str]
    earlier_params: dict[str, dict[str, Any]]
    aliases: dict[str, str]
    """Of commits."""
    heir: str = ""
    """The variant under which the rows from before `variants` are read."""
    labels: dict[str, dict[str, Scaling]] = field(default_factory=dict)
    """Each benchmark's `scaling`."""

    @classmethod
    def of(cls, definition: str | None, aliases: dict[str, str], heir: str = "") -> "Renames":
        # Plain JSON, so that history stays readable whatever a later release accepts as a study.
        benchmarks = json.loads(definition or "{}").get("benchmarks", [])
        in_use = {benchmark["name"] for benchmark in benchmarks}
        names = {
            old: benchmark["name"]
            for benchmark in benchmarks
            for old in benchmark.get("renamed_from", ())
            if old not in in_use
        }
        earlier = {
            benchmark["name"]: benchmark["earlier_params"]
            for benchmark in benchmarks
            if benchmark.get("earlier_params")
        }
        labels = {each["name"]: each["scaling"] for each in benchmarks if each.get("scaling")}
        return cls(names, earlier, aliases, heir, labels)

    def apply(self, table: pa.Table) -> pa.Table:
        """Returns the table, which needs `benchmark` and `commit`, under today's names."""
        if self.aliases:
            commits = map_distinct(table["commit"], lambda label: self.aliases.get(label, label))
            table = with_column(table, "commit", commits)
        if self.names:
            table = with_column(
                table, "benchmark", map_distinct(table["benchmark"], self.benchmark)
            )
        if self.heir and "variant" in table.column_names:
            table = with_column(table, "variant", map_distinct(table["variant"], self.variant))
        if "case" in table.column_names and (self.names or self.earlier_params):
            table = with_column(table, "case", map_distinct(table["case"], self._case))
        if self.labels and "scaling" in table.column_names:
            labels = map_distinct(table["benchmark"], self._label)
            table = with_column(table, "scaling", pc.coalesce(labels, decoded(table["scaling"])))
        if "params" in table.column_names:
            for name, earlier in self.earlier_params.items():
                table = _with_earlier_params(table, name, earlier)
        return table

    def variant(self, stored: str) -> str:
        return stored or self.heir

    def _label(self, benchmark: str) -> str | None:
        return labelled_scaling(self.labels.get(declared_name(benchmark), {}), benchmark)

    def _case(self, text: str) -> str:
        case = Case.from_json(text)
        name = self.benchmark(case.benchmark)
        params = self.earlier_params.get(name, {}) | case.params
        return replace(case, benchmark=name, params=params).to_json()

    def benchmark(self, benchmark: str) -> str:
        suite, separator, case = benchmark.partition("::")
        return self.names.get(benchmark) or self.names.get(suite, suite) + separator + case


def of_benchmark(names: Any, benchmark: str) -> Any:
    """Which of these names are the benchmark's own, or those of the cases found inside it."""
    return pc.or_kleene(pc.equal(names, benchmark), pc.starts_with(names, f"{benchmark}::"))


def map_distinct(texts: pa.ChunkedArray, change: Callable[[str], str | None]) -> pa.ChunkedArray:
    """Calls `change` once for each distinct text. Null stays null."""
    texts = decoded(texts)
    distinct = pc.unique(texts).drop_null()
    changed = pa.array([change(text) for text in distinct.to_pylist()], texts.type)
    return pc.take(changed, pc.index_in(texts, distinct))


def _with_earlier_params(table: pa.Table, benchmark: str, earlier: dict[str, Any]) -> pa.Table:
    filled = map_distinct(table["params"], lambda params: params_json(earlier | json.loads(params)))
    applies = of_benchmark(decoded(table["benchmark"]), benchmark)
    return with_column(table, "params", pc.if_else(applies, filled, decoded(table["params"])))
