"""Checks the names of variants, wherever a study uses them."""

from collections.abc import Iterable, Iterator

from scalewatch.probe.variables import THREAD_VARIABLES
from scalewatch.study.complaints import suggestion
from scalewatch.study.document import Location
from scalewatch.study.matrix import Matrix
from scalewatch.study.study import Study

Problems = Iterator[tuple[Location, str]]


def variant_problems(study: Study) -> Problems:
    for name, variant in study.variants.items():
        if variant.build and not study.source:
            yield ("variants", name, "build"), "needs a source section that names the repository"
        if variant.cluster and variant.cluster.has_image_per_commit and not study.source:
            yield ("variants", name), "{commit} needs a source section that names the repository"
        for variable in variant.env.keys() & THREAD_VARIABLES:
            cure = "every launch sets it to its `threads`; vary that axis of the matrix instead"
            yield ("variants", name, "env", variable), cure
    yield from _check_entries(study, study.matrix, ("matrix",))
    for index, benchmark in enumerate(study.benchmarks):
        at = ("benchmarks", index)
        if study.variants and "variant" in benchmark.param_names:
            yield at, 'in a study with `variants`, no parameter can be named "variant"; rename it'
        yield from _check_names(study, benchmark.variants or (), (*at, "variants"))
        yield from _check_entries(study, benchmark.matrix, (*at, "matrix"))


def _check_entries(study: Study, matrix: Matrix | None, at: Location) -> Problems:
    for kind in ("include", "exclude") if study.variants else ():
        for index, entry in enumerate(getattr(matrix, kind, None) or ()):
            named = entry.model_extra.get("variant", ())
            yield from _check_names(study, map(str, named), (*at, kind, index, "variant"))


def _check_names(study: Study, names: Iterable[str], at: Location) -> Problems:
    for name in names:
        if name not in study.variants:
            yield at, f'"{name}" is no variant; {suggestion(name, study.variants)}'
