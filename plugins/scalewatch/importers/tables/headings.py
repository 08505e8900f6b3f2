"""Which column of a table is which."""

import re
from dataclasses import dataclass, fields

from scalewatch.importers.figures import Options
from scalewatch.model.errors import InputError
from scalewatch.model.records import Measurement
from scalewatch.model.units import BUILT_IN, base_unit, is_unit

FIELDS = (
    *(field.name for field in fields(Measurement) if field.name not in ("case", "full_name")),
    *("position", "committed_at", "subject", "tags", "discarded", "replaced"),
)
_OTHER_SPELLINGS = {
    "benchmark": "name benchmark_name test test_name case kernel command",
    "commit": "sha commit_sha commit_hash commit_id git_commit git_sha hash revision rev",
    "committed_at": "commit_date commit_time",
    "measured_at": "date datetime date_time timestamp run_date",
    "nodes": "node_count num_nodes n_nodes nnodes",
    "ranks": "mpi_ranks num_ranks n_ranks processes procs nprocs np tasks ntasks",
    "threads": "num_threads n_threads nthreads omp_num_threads",
    "params": "parameters",
    "unit": "units",
    "time": "runtime run_time duration elapsed elapsed_time wall_time walltime real_time",
    "memory": "peak_memory max_rss",
}
_SPELLINGS = {
    **{name.replace("_", ""): name for name in (*FIELDS, *BUILT_IN)},
    **{
        spelling.replace("_", ""): name
        for name, spellings in _OTHER_SPELLINGS.items()
        for spelling in spellings.split()
    },
}
_UNIT_AS_HEADING = {"seconds": "time", "milliseconds": "time", "joules": "energy"}
_SAYS_NOTHING_OF_THE_CASE = re.compile(
    r"(.*_)?(run|rep|repeat|repetition|trial|round|seed|id|index|host|hostname|job|notes?|comments?"
    r"|remarks?|path|file|log|url|std|stddev|stdev|min|max|mean|median)|unnamed.*|"
)


@dataclass(frozen=True)
class ValueColumn:
    index: int
    metric: str | None
    """The metric that it holds, or None where another column names it."""
    unit: str | None


@dataclass(frozen=True)
class Layout:
    fields: dict[str, int]
    values: list[ValueColumn]
    params: dict[str, int]
    unexplained: list[int]
    """Columns that might tell cases apart."""

    @property
    def is_measurements_table(self) -> bool:
        return {"run_id", "metric", "unit"} <= self.fields.keys()

    @property
    def is_export(self) -> bool:
        return self.is_measurements_table and {"position", "launch_id"} <= self.fields.keys()


def plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def known_headings(headings: list[str], options: Options) -> int:
    """Scores how much a row looks like a header: zero if none of it could be a value."""
    of_values = [*options.metrics, *options.columns.values()]
    named = {plain(heading) for heading in (*of_values, *options.params)}
    meanings = [
        "value" if plain(heading) in named else _meaning(heading)[0] for heading in headings
    ]
    known = [meaning for meaning in meanings if meaning]
    return len(known) if {"value", "unit", *BUILT_IN} & set(known) else 0


def lay_out(headings: list[str], options: Options) -> Layout:
    """Assigns the columns: by the options, then our own headings, then their other spellings."""
    chosen = {_field(name): _find(headings, each) for name, each in options.columns.items()}
    params = {name: _find(headings, name) for name in options.params}
    metrics = [_find(headings, name) for name in options.metrics]
    taken = {*chosen.values(), *params.values(), *metrics}
    taken |= {_find(headings, name) for name in options.ignore}
    free = [index for index in range(len(headings)) if index not in taken]
    for index in sorted(free, key=lambda index: plain(headings[index]) not in FIELDS):
        meaning = _meaning(headings[index])[0]
        if meaning in chosen and plain(headings[chosen[meaning]]) == plain(headings[index]):
            raise InputError(f'two columns are headed "{headings[index]}"')
        if meaning and meaning not in chosen:
            chosen[meaning] = index
        elif param := _param_name(headings[index]):
            params[param] = index
    if "launch_id" not in chosen and "cause" not in options.columns:
        chosen.pop("cause", None)  # Other people's tables mean something else by it.
    if "launch_id" not in chosen:
        chosen.pop("discarded", None)
        chosen.pop("replaced", None)
    values = _value_columns(headings, chosen, metrics)
    found = {name: index for name, index in chosen.items() if name in FIELDS and name != "value"}
    taken |= {*found.values(), *params.values(), *(value.index for value in values)}
    if "params" in found:  # An export repeats its parameters as columns.
        params = {name: params[name] for name in options.params}
    unexplained = [
        index
        for index, heading in enumerate(headings)
        if index not in taken and not _SAYS_NOTHING_OF_THE_CASE.fullmatch(plain(heading))
    ]
    return Layout(found, values, params, unexplained)


def _param_name(heading: str) -> str | None:
    """Reads `size` from `param_size`, `PARAM_SIZE` or `Param Size`, and `N` from `param_N`."""
    if heading.startswith("param_"):
        return heading.removeprefix("param_")
    return plain(heading).removeprefix("param_") if plain(heading).startswith("param_") else None


def _value_columns(
    headings: list[str], chosen: dict[str, int], metrics: list[int]
) -> list[ValueColumn]:
    if "value" in chosen:
        index = chosen["value"]
        meaning, unit = _meaning(headings[index])
        columns = [ValueColumn(index, meaning if meaning in BUILT_IN else None, unit)]
    else:
        columns = [
            ValueColumn(index, name, _meaning(headings[index])[1])
            for name, index in chosen.items()
            if name in BUILT_IN
        ]
    for index in metrics:
        name, unit = _split_unit(headings[index])
        columns.append(ValueColumn(index, name if name in BUILT_IN else plain(name), unit or ""))
    return columns


def _meaning(heading: str) -> tuple[str | None, str | None]:
    """Returns the field or built-in metric that a heading stands for, and its stated unit."""
    if plain(heading) in _UNIT_AS_HEADING:
        return _UNIT_AS_HEADING[plain(heading)], plain(heading)
    name, unit = _split_unit(heading)
    meaning = _SPELLINGS.get(plain(name).replace("_", ""))
    if meaning in BUILT_IN and unit and base_unit(unit)[1] != BUILT_IN[meaning]:
        return None, unit
    return meaning, unit


def _split_unit(heading: str) -> tuple[str, str | None]:
    """Splits the unit off `Time (ms)`, `time [ms]`, `time_ms` or `time in ms`."""
    heading = heading.strip()[:200]
    if bracketed := re.fullmatch(r"(.+?)\s*[(\[](.+)[)\]]", heading):
        return bracketed[1], bracketed[2]
    suffixed = re.fullmatch(r"(.+?)(?: in)?[-_/ ]+(\w+)", heading)
    return (suffixed[1], suffixed[2]) if suffixed and is_unit(suffixed[2]) else (heading, None)


def _field(name: str) -> str:
    if not (field := _SPELLINGS.get(plain(name).replace("_", ""))):
        known = ", ".join((*FIELDS, *BUILT_IN))
        raise InputError(f'--column cannot fill "{name}"; choose from {known}')
    return field


def _find(headings: list[str], wanted: str) -> int:
    for spelled in (plain, lambda heading: plain(_split_unit(heading)[0])):
        for index, heading in enumerate(headings):
            if spelled(heading) == plain(wanted):
                return index
    raise InputError(f'there is no column "{wanted}"; there are {", ".join(headings)}')
