"""Checks on a study that reach across its sections or into its files."""

import ast
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scalewatch.model.errors import InputError
from scalewatch.model.units import BUILT_IN, base_unit
from scalewatch.study.asv_suite import suite_folder
from scalewatch.study.benchmark import Benchmark
from scalewatch.study.complaints import suggestion
from scalewatch.study.document import Location
from scalewatch.study.expansion import ImpossibleMatrixError, expand_study
from scalewatch.study.formula import Formula
from scalewatch.study.matrix import Matrix
from scalewatch.study.program_checks import program_problems, variable_names
from scalewatch.study.study import Study
from scalewatch.study.tune_target import tune_problems
from scalewatch.study.variant_checks import variant_problems

Problems = Iterator[tuple[Location, str]]


def inconsistencies(study: Study, folder: Path) -> Problems:
    yield from _check_schedule(study)
    yield from _check_source(study)
    yield from variant_problems(study)
    axis = {"variant"} if study.variants else set()
    declared = {name for benchmark in study.benchmarks for name in benchmark.param_names}
    yield from _check_entries(study.matrix, declared | axis, ("matrix",))
    seen = set()
    for index, benchmark in enumerate(study.benchmarks):
        at = ("benchmarks", index)
        if benchmark.name in seen:
            yield (*at, "name"), f'"{benchmark.name}" is used twice; give each its own name'
        seen.add(benchmark.name)
        yield from _check_file(benchmark, folder, (*at, benchmark.kind))
        yield from _check_asv(study, benchmark, folder, (*at, "asv"))
        yield from _check_units(study, benchmark, at)
        yield from _check_names(study, benchmark, at)
        yield from _check_entries(benchmark.matrix, benchmark.param_names | axis, (*at, "matrix"))
    try:
        expand_study(study)
    except ImpossibleMatrixError as error:
        yield error.location, str(error)
    yield from program_problems(study, folder)
    yield from tune_problems(study)


def _check_schedule(study: Study) -> Problems:
    if study.schedule:
        from croniter import croniter

        if not croniter.is_valid(study.schedule):
            yield ("schedule",), f'"{study.schedule}" is not a cron expression like "0 2 * * *"'


def _check_source(study: Study) -> Problems:
    if study.webhook and not study.source:
        yield ("webhook",), "needs a source section that names the repository"
    if study.cluster.has_image_per_commit and not study.source:
        yield ("cluster", "image"), "{commit} needs a source section that names the repository"
    if study.notify:
        try:
            study.notify.check_source(study.source.repository if study.source else None)
        except ValueError as error:
            yield ("notify",), str(error)
    for name in study.variant_names:
        if study.build_of(name) and (refused := study.cluster_of(name).build_refusal):
            yield ("variants", name) if name else ("source", "build"), refused
        elif study.installs_packages(name) and (refused := study.cluster_of(name).build_refusal):
            yield ("variants", name) if name else ("source", "requirements"), refused
        for line in study.variant(name).requirements:
            if (package := canonicalize_name(Requirement(line).name)) in study.provided:
                cure = "list source.provided without it"
                yield ("variants", name, "requirements"), f"{package} is the cluster's own; {cure}"


def _check_entries(matrix: Matrix | None, params: set[str], at: Location) -> Problems:
    for kind in ("include", "exclude"):
        for index, entry in enumerate(getattr(matrix, kind, None) or ()):
            for key in entry.model_extra.keys() - params:
                hint = suggestion(key, {*params, *type(entry).model_fields})
                yield (*at, kind, index, key), f"is neither an axis nor a parameter; {hint}"


def _check_asv(study: Study, benchmark: Benchmark, folder: Path, at: Location) -> Problems:
    if not benchmark.asv or not (folder / benchmark.asv).exists():
        return
    if benchmark is not study.asv_suite:
        yield at, "a study has one asv suite, since its cases keep their names; make another study"
    try:
        suite = suite_folder(folder / benchmark.asv)
    except InputError as error:
        yield at, str(error)
        return
    if not suite.is_dir():
        yield at, f"its benchmark_dir, {suite}, does not exist"


def _check_file(benchmark: Benchmark, folder: Path, at: Location) -> Problems:
    if benchmark.file is None:
        return
    path = folder / benchmark.file
    if not path.exists():
        neighbours = [file.name for file in path.parent.glob("*.py")]
        hint = suggestion(path.name, neighbours) if neighbours else "paths start at the study file"
        yield at, f"{path} does not exist; {hint}"
    elif benchmark.python:
        function = benchmark.python.rpartition(":")[2]
        names = _names_in(path)
        if names is not None and function not in names:
            yield at, f'{path.name} has no function "{function}"; {suggestion(function, names)}'


def _names_in(path: Path) -> set[str] | None:
    """Lists what a file may define, or None where only running it can tell."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):
        return None  # The cluster's Python may be newer. If not, the launch shows the error.
    names = {
        node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    names |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    names |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    dynamic = any(isinstance(node, ast.Name) and node.id == "globals" for node in nodes)
    return None if dynamic or names & {"*", "__getattr__"} else names


def _check_units(study: Study, benchmark: Benchmark, at: Location) -> Problems:
    for name, metric in study.metrics_of(benchmark).items():
        unit = base_unit(metric.unit or "")[1]
        if metric.pattern and unit and unit != BUILT_IN.get(name, unit):
            yield (
                (*(at if name in benchmark.metrics else ()), "metrics", name, "unit"),
                f'"{unit}" is not a unit of {name}, such as {BUILT_IN[name]}; rename the metric',
            )


def _check_names(study: Study, benchmark: Benchmark, at: Location) -> Problems:
    known = variable_names(study, benchmark)
    for name in Formula(benchmark.operations or "0").names - known:
        yield (*at, "operations"), f'"{name}" is no parameter; {suggestion(name, known)}'
    for name in benchmark.earlier_params.keys() - benchmark.param_names:
        hint = suggestion(name, benchmark.param_names)
        yield (*at, "earlier_params", name), f"is no parameter; {hint}"
    patterns = any(metric.pattern for metric in benchmark.metrics.values())
    readers = {key: getattr(benchmark, key) for key in ("expect", "format", "output")}
    for key, used in (readers | {"metrics": patterns}).items():
        if used and not benchmark.command:
            yield (*at, key), "reads a command's output, but this benchmark has no command"
