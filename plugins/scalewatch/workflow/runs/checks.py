"""Refuses placements that the cluster cannot give, and harmful recipes, before any job."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from scalewatch.clusters.limits import live_refusal, refusal
from scalewatch.importers.formats import NAMES as FORMATS
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.study.asv_suite import may_name_cases
from scalewatch.study.complaints import suggestion
from scalewatch.study.expansion import expand, matrix_location
from scalewatch.study.file import StudyFile

_AXES = ("nodes", "device", "copies", "devices_per_node", "ranks_per_node", "threads")
_UNINSTALLING_PIP = re.compile(r"^[^#\n]*(?<!uv )\bpip3? install\b.*--prefix.*$", re.MULTILINE)
_SPARES_OTHERS = re.compile(r"--ignore-installed|\s-I\b|PIP_IGNORE_INSTALLED")

Refusal = Callable[[Placement], str | None]


def check_placements(
    study_file: StudyFile, benchmarks: Sequence[str] = (), nodes: Sequence[int] = ()
) -> None:
    """Refuses impossible placements without asking the cluster."""
    cluster_of = study_file.study.cluster_of
    _check(study_file, benchmarks, nodes, lambda at: refusal(cluster_of(at.variant), at))


def check_placements_live(
    home: Home, study_file: StudyFile, benchmarks: Sequence[str] = (), nodes: Sequence[int] = ()
) -> None:
    """Refuses impossible placements, also by the scheduler's own limits where it answers."""

    def refuse(placement: Placement) -> str | None:
        cluster = study_file.study.cluster_of(placement.variant)
        return refusal(cluster, placement) or live_refusal(home, cluster, placement)

    _check(study_file, benchmarks, nodes, refuse)


def is_chosen(placement: Placement, nodes: Sequence[int], variants: Sequence[str]) -> bool:
    """Tells whether a narrowed run includes the placement. An empty choice means all."""
    return (not nodes or placement.nodes in nodes) and (
        not variants or placement.variant in variants
    )


def _check(
    study_file: StudyFile, names: Sequence[str], nodes: Sequence[int], refuse: Refusal
) -> None:
    study = study_file.study
    for index, benchmark in enumerate(study.benchmarks):
        if benchmark.format and benchmark.format not in FORMATS:
            cause = f'"{benchmark.format}" is no format; {suggestion(benchmark.format, FORMATS)}'
            raise study_file.problem(("benchmarks", index, "format"), cause)
        if path := _program_in_working_tree(study_file, benchmark.command or ()):
            cause = (
                f"{path} is in the source's working tree, so every commit would run the same file. "
                "For each commit's own, start its path with {checkout} or {prefix}; a script that "
                "belongs to the benchmark goes beside the study file"
            )
            raise study_file.problem(("benchmarks", index, "command"), cause)
    _check_recipes(study_file)
    conf = study.asv_suite and study.asv_suite.asv
    for name in names:
        if not (conf and may_name_cases(study_file.folder / conf, name)):
            study.benchmark(name)
    chosen = study.chosen(names)
    users = {placement: each for each in chosen for placement, _ in expand(study, each)}
    known = sorted({placement.nodes for placement in users})
    if unknown := set(nodes).difference(known):
        raise InputError(
            f"study {study.name} has no placement on {min(unknown)} nodes; "
            f"it has {', '.join(map(str, known))}"
        )
    wanted = [at for at in sorted(users) if is_chosen(at, nodes, study_file.only_variants)]
    if study_file.only_variants and not wanted:
        variants = " or ".join(study_file.only_variants)
        raise InputError(f"none of the chosen cases of study {study.name} runs under {variants}")
    for placement in wanted:
        if refused := refuse(placement):
            axis = _axis_at_fault(placement, refuse)
            location = matrix_location(study, users[placement], axis)
            if location not in study_file.document.lines:
                location = matrix_location(study, users[placement], "include")
            under = f", under variant {placement.variant}" if placement.variant else ""
            raise study_file.problem(location, refused + under)


def _program_in_working_tree(study_file: StudyFile, command: Sequence[str]) -> Path | None:
    """Finds a program or script that a command names by its full path in a local source."""
    if not (source := study_file.study.source):
        return None
    folder = study_file.folder.resolve()
    tree = (folder / source.repository).resolve()
    scripts = [word for word in command[1:2] if word.endswith((".py", ".sh"))]
    for path in (Path(word) for word in (*command[:1], *scripts) if word.startswith("/")):
        own = path.parent.resolve()
        is_of_study = own == folder if folder == tree else own.is_relative_to(folder)
        if own.is_relative_to(tree) and not (is_of_study and folder.is_relative_to(tree)):
            is_hidden = any(part.startswith(".") for part in own.relative_to(tree).parts)
            is_installed = any((own.parent / n).exists() for n in ("pyvenv.cfg", "conda-meta"))
            if not (is_hidden or is_installed):
                return path
    return None


def _check_recipes(study_file: StudyFile) -> None:
    study = study_file.study
    for name in study.variant_names:
        recipe = (study.build_of(name) or "").replace("\\\n", " ")
        if _UNINSTALLING_PIP.search(recipe) and not _SPARES_OTHERS.search(recipe):
            owner = ("variants", name) if study.variant(name).build else ("source",)
            raise study_file.problem(
                (*owner, "build"),
                "pip would remove the installed copy of your package; "
                "add --no-deps --ignore-installed",
            )


def _axis_at_fault(placement: Placement, refuse: Refusal) -> str:
    """Finds the first axis whose default, with those before it, would be accepted."""
    values: dict[str, Any] = vars(placement) | {"short_nodes": 0}
    for axis in _AXES:
        values[axis] = getattr(Placement(), axis)
        if not refuse(Placement(**values)):
            return axis
    return _AXES[0]
