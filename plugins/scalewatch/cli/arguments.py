"""Arguments that several commands take."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from scalewatch.study.file import StudyFile

BENCHMARK = ("--benchmark", "-b")

StudyPath = Annotated[
    Path, typer.Argument(metavar="STUDY", help="The study file, or a folder with a study.yaml.")
]
Benchmarks = Annotated[
    list[str] | None,
    typer.Option(*BENCHMARK, metavar="NAME", help="Only this one. Can be repeated."),
]
Nodes = Annotated[
    list[int] | None, typer.Option(metavar="N", help="Only this node count. Can be repeated.")
]
Variants = Annotated[
    list[str] | None,
    typer.Option("--variant", metavar="NAME", help="Only this variant. Can be repeated."),
]
Machines = Annotated[
    list[str] | None,
    typer.Option(
        *("--machine", "--cluster", "--testbed"),
        metavar="NAME",
        help="Only this cluster or testbed. Can be repeated.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
NoExplain = Annotated[bool, typer.Option("--no-explain", help="Do not profile a culprit.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Leave the report as it is.")]


def option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


def only(benchmarks: Benchmarks, nodes: Nodes, variants: Variants) -> dict[str, Any]:
    """Returns the options that narrow a run, as fields of its `Request`."""
    return {"benchmarks": benchmarks or (), "nodes": nodes or (), "variants": variants or ()}


def explaining_unless(no_explain: bool, study_file: "StudyFile") -> "StudyFile":
    """Applies --no-explain, which stands for `explain: false` in the study."""
    if not no_explain:
        return study_file
    return replace(study_file, study=study_file.study.model_copy(update={"explain": False}))
