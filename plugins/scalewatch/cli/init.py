"""`scalewatch init`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from scalewatch.cli.arguments import option
from scalewatch.model.errors import InputError

_STARTER = Path(__file__).parent / "starter"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    ci: Annotated[
        str | None, option("SERVICE", "github, gitlab or scrontab: also write what runs it there.")
    ] = None,
) -> None:
    """Write a first study, from what the repository holds.

    It looks for a build system, suites of asv, perun and pytest-benchmark, and Slurm. Outside a
    repository it writes an example. With --ci, a study that is there already is used.
    """
    study = folder if folder.suffix in (".yaml", ".yml") else folder / "study.yaml"
    if not ci:
        _write_study(study)
        return
    from scalewatch.cli.ci.setting_up import CiSetUp

    set_up = CiSetUp(ci.lower(), study)
    if not study.exists():
        _write_study(study, set_up.source_key(), set_up.store_key())
    typer.echo("\n".join(set_up.write()))


def _write_study(study: Path, starters_source: str = "", store: str = "") -> None:
    from scalewatch.cli.first_study.draft import draft_for
    from scalewatch.cli.first_study.entries import scalar
    from scalewatch.cli.first_study.project import Project

    stem = study.resolve().parent.name if study.stem == "study" else study.stem
    project = Project.around(study)
    draft = draft_for(project, study.parent) if project else None
    if project and draft and study.stem == "study":
        stem = project.top.name
    name = scalar(re.sub(r"\W+", "-", stem).strip("-")[:100] or "study")
    head, example = (_STARTER / "study.yaml").read_text().split("NAME\n", 1)
    keys = store + draft.keys if draft else starters_source + store + example
    texts = {study: f"{head}{name}\n{keys}"}
    if suite := draft.suite if draft else (_STARTER / "suite.py").read_text():
        texts[study.with_name("suite.py")] = suite
    for file in texts:
        if file.exists():
            raise InputError(f"{file} exists already; name another folder: scalewatch init FOLDER")
    study.parent.mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        file.write_text(text, encoding="utf-8")
    if draft:
        typer.echo(f"Found: {'; '.join(draft.found)}.")
    typer.echo(f"Wrote {' and '.join(map(str, texts))}.")
    if draft and draft.advice:
        typer.echo(draft.advice)
    if project and not draft:
        typer.echo(
            f"Found no package, suite or program in {project.top}, so the study is an example that "
            "does not measure it. Fill in source.repository, source.build and the benchmarks."
        )
    run = f"scalewatch run {shlex.quote(str(study))}"
    typer.echo(
        f"Next: {run} --trial\nThen, to measure and store a first curve: {run} --measure-only"
    )
