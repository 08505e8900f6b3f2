"""Checks on what a benchmark hands to its program, and on its figure of merit."""

import re
from collections.abc import Iterator
from pathlib import Path

from scalewatch.model.errors import InputError
from scalewatch.model.placement import Placement
from scalewatch.probe.description import PLACES
from scalewatch.probe.energy.totals import ENERGY_METRICS
from scalewatch.study.benchmark import Benchmark, Metric
from scalewatch.study.complaints import suggestion
from scalewatch.study.document import Location
from scalewatch.study.expansion import expand, placeholder_values
from scalewatch.study.placeholders import fill, names_used, suspects, unknown_names
from scalewatch.study.study import Study

MAX_TEMPLATE_BYTES = 1_000_000
_OF_ANY_COMMAND = {
    *("time", "memory", "device_memory", "copy_time", "throughput", *ENERGY_METRICS),
    *("power", "energy_delay", "gflops", "gflops_per_watt"),
}
_RATE_UNIT = re.compile(r"/s(ec)?$|flops|hz$", re.IGNORECASE)

Problems = Iterator[tuple[Location, str]]


def variable_names(study: Study, benchmark: Benchmark) -> set[str]:
    """Returns the parameters, sizes and axes that a benchmark's formulas can use."""
    axes = Placement(variant=study.variant_names[0]).variables
    return {*benchmark.param_names, *study.tuned_params(benchmark), *axes}


def read_template(file: Path) -> str:
    """Reads a template so that its line ends and encoding survive being written back."""
    return file.read_bytes().decode(errors="surrogateescape")


def program_problems(study: Study, folder: Path) -> Problems:
    for index, benchmark in enumerate(study.benchmarks):
        at = ("benchmarks", index)
        yield from _check_primary(study, benchmark, (*at, "primary"))
        if unusable := list(_check_templates(benchmark, folder, (*at, "templates"))):
            yield from unusable
            continue
        for location, text in _texts(benchmark, folder):
            for cause in _text_problems(study, benchmark, location, text):
                yield (*at, *location), cause


def placeholder_doubts(study: Study, folder: Path) -> Problems:
    """Yields warnings of braces that stay text but look like a mistyped placeholder."""
    for index, benchmark in enumerate(study.benchmarks):
        known = variable_names(study, benchmark) | set(PLACES)
        for location, text in _texts(benchmark, folder):
            for braces, reason in dict(suspects(text, known)).items():
                yield ("benchmarks", index, *location), f"{braces} stays as it is: {reason}"


def _texts(benchmark: Benchmark, folder: Path) -> Iterator[tuple[Location, str]]:
    """Yields each text that takes placeholders, and where the benchmark has it."""
    for key in ("command", "expect", "output"):
        yield from (((key,), text) for text in getattr(benchmark, key) or ())
    yield from ((("env", name), value) for name, value in benchmark.env.items())
    for index, name in enumerate(benchmark.templates):
        yield ("templates", index), read_template(folder / name)


def _text_problems(study: Study, benchmark: Benchmark, at: Location, text: str) -> Iterator[str]:
    variables = variable_names(study, benchmark)
    known = variables | set(PLACES)
    for name in unknown_names(text, known) if at == ("command",) else ():
        yield f"{{{name}}} is no parameter; {suggestion(name, known)}"
    used = names_used(text, known)
    if benchmark.share_launch and not used.isdisjoint(benchmark.param_names):
        yield "differs from case to case, so they cannot share a launch; leave share_launch out"
    if places := used - variables:
        yield from _check_places(study, benchmark, places, at)
    for placement, case in expand(study, benchmark) if used else ():
        values = placeholder_values(case, benchmark, placement)
        if lacking := used - values.keys() - study.tuned_params(benchmark):
            yield f"{case.label} has no {min(lacking)}; declare it for each kind of scaling"
        try:
            fill(text, values)
        except InputError as error:
            yield f"{error}, for {case.label} on {placement.label}"


def _check_places(
    study: Study, benchmark: Benchmark, places: set[str], at: Location
) -> Iterator[str]:
    if at == ("output",):
        yield f"{{{min(places)}}} is shared by all launches; let the program write where it starts"
    for variant in benchmark.variants or study.variant_names:
        if "prefix" in places and not study.build_of(variant):
            yield "{prefix} is where source.build installs; without a build, use {checkout}"
        if "checkout" in places and not study.source:
            yield "{checkout} needs a source section that names the repository"
        if "checkout" in places and study.cluster_of(variant).has_image_per_commit:
            yield "there is no {checkout} where the image holds the commit; use the image's path"


def _check_templates(benchmark: Benchmark, folder: Path, at: Location) -> Problems:
    for index, name in enumerate(benchmark.templates):
        if Path(name).is_absolute() or not (folder / name).is_file():
            yield (*at, index), f'there is no file "{name}"; paths start at the study file'
        elif (folder / name).stat().st_size > MAX_TEMPLATE_BYTES:
            yield (*at, index), f"{name} is over the limit of {MAX_TEMPLATE_BYTES // 10**6} MB"
        elif "\0" in read_template(folder / name):
            yield (*at, index), f"{name} is not plain text; save it as UTF-8"


def _check_primary(study: Study, benchmark: Benchmark, at: Location) -> Problems:
    name, metrics = benchmark.primary, study.metrics_of(benchmark)
    # What a function records, or a format holds, shows only in a launch.
    if benchmark.command and not benchmark.format:
        known = _OF_ANY_COMMAND | {key for key, m in metrics.items() if m.pattern or m.formula}
        if name not in known:
            yield at, f'no pattern or formula gives "{name}"; {suggestion(name, known)}'
    metric = metrics.get(name, Metric())
    is_declared = metric.pattern or metric.formula
    if is_declared and not metric.better and _RATE_UNIT.search(metric.unit or ""):
        yield at, f"{name} is in {metric.unit}, but would count as a time; give it `better: higher`"
