"""Which of a study's lines a plot shows, and at which slot."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pyarrow.compute as pc

from scalewatch.model.errors import InputError
from scalewatch.results.hiding import shown_studies
from scalewatch.results.history import History, read_history
from scalewatch.results.line import Line, machine_of
from scalewatch.results.study import StudyResults
from scalewatch.results.variants import in_order
from scalewatch.store.store import Store

_CHOICES_NAMED = 12


@dataclass(frozen=True, kw_only=True)
class PlotChoice:
    """What is left out is the only one that there is, or all."""

    study: str | None = None
    benchmark: str | None = None
    metric: str | None = None
    params: Sequence[str] = ()
    """Each is `NAME=VALUE`."""
    scaling: str | None = None
    machines: Sequence[str] = ()
    variants: Sequence[str] = ()
    nodes: Sequence[int] = ()
    commit: str | None = None


@dataclass(frozen=True)
class Selection:
    history: History
    lines: list[Line]
    """Of one case and one metric. There is at least one."""
    slot: int
    variants: list[str]
    """All of the benchmark's, the reference first."""


def select(store: Store, wanted: PlotChoice) -> Selection:
    studies = store.studies() if wanted.study else shown_studies(store)
    results = StudyResults(store, _one_of("study", studies, wanted.study))
    rows = results.timeline.measurements(["benchmark"]).filter(pc.field("position").is_valid())
    benchmark = _one_of("benchmark", rows["benchmark"].unique().to_pylist(), wanted.benchmark)
    history = read_history(results, benchmark)
    every = history.benchmarks[benchmark]
    lines = [line for line in every if line.has_values]
    metrics = [line.series.metric for line in lines]
    metric = _one_of("metric", metrics, wanted.metric or history.primary_of(benchmark))

    lines = _among(lines, "metric", [metric], lambda line: [line.series.metric])
    lines = _among(lines, "machine", wanted.machines, _names_of_machine)
    lines = _among(lines, "variant", wanted.variants, lambda line: [line.series.variant])
    lines = _among(lines, "node count", list(map(str, wanted.nodes)), _node_count)
    lines = _among(lines, "scaling", [wanted.scaling] if wanted.scaling else [], _scaling)
    for setting in wanted.params:
        lines = _among(lines, "parameter", [setting], _settings)
    if len(cases := sorted({line.case for line in lines})) > 1:
        raise InputError(
            f"{benchmark} has several cases; choose one with --param NAME=VALUE or --scaling: "
            + _listed(cases)
        )
    variants = in_order(results.study, (line.series.variant for line in every))
    return Selection(history, lines, _slot(history, lines, wanted.commit), variants)


def _names_of_machine(line: Line) -> list[str]:
    return [line.series.cluster, machine_of(line.series)]


def _node_count(line: Line) -> list[str]:
    return [str(line.series.nodes)]


def _scaling(line: Line) -> list[str]:
    return [line.series.scaling or ""]


def _settings(line: Line) -> list[str]:
    return [f"{name}={value}" for name, value in json.loads(line.series.params).items()]


def _among(
    lines: list[Line], noun: str, wanted: Sequence[str], names: Callable[[Line], list[str]]
) -> list[Line]:
    for name in wanted:
        _one_of(noun, (each for line in lines for each in names(line) if each), name)
    return [line for line in lines if not wanted or set(wanted) & set(names(line))]


def _one_of(noun: str, choices: Iterable[str], wanted: str | None) -> str:
    known = sorted(set(choices))
    if wanted in known or (wanted is None and len(known) == 1):
        return wanted or known[0]
    if wanted is None and known:
        raise InputError(f"choose one with --{noun}: {_listed(known)}")
    if wanted is None:
        raise InputError(f"there is no {noun} with a history yet")
    close = get_close_matches(wanted, known, _CHOICES_NAMED, 0) if known[_CHOICES_NAMED:] else known
    raise InputError(f'no values for the {noun} "{wanted}"; there are: {_listed(close) or "none"}')


def _listed(names: list[str]) -> str:
    rest = len(names) - _CHOICES_NAMED
    return "; ".join(names[:_CHOICES_NAMED]) + f"; and {rest:,} more" * (rest > 0)


def _slot(history: History, lines: list[Line], ref: str | None) -> int:
    """Finds the slot of a commit or a tag, or else the newest, among those with a value."""
    valued = [s for s in range(len(history.slots)) if any(ln.has_value_at(s) for ln in lines)]
    if ref in (None, "HEAD"):
        return valued[-1]
    slots = {slot: history.slots[slot] for slot in valued}
    named = [number for number, slot in slots.items() if ref in (slot.key, *slot.tags)]
    found = named or [number for number, slot in slots.items() if slot.key.startswith(ref or "")]
    if len(found) > 1:
        raise InputError(f'{len(found)} commits start with "{ref}"; give more of the hash')
    if not found:
        newest = history.slots[valued[-1]].label
        raise InputError(f'"{ref}" is no commit or tag with a value; the newest is {newest}')
    return found[0]
