"""Commands that write and inspect a study without measuring."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from scalewatch.cli.arguments import Benchmarks, Nodes, StudyPath
from scalewatch.model.errors import InputError

_STARTER = Path(__file__).parent / "starter"


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path()) -> None:
    """Write a starter study."""
    study = folder if folder.suffix in (".yaml", ".yml") else folder / "study.yaml"
    suite = study.with_name("suite.py")
    for file in (study, suite):
        if file.exists():
            raise InputError(f"{file} exists already; name another folder: scalewatch init FOLDER")
    stem = study.resolve().parent.name if study.stem == "study" else study.stem
    name = re.sub(r"\W+", "-", stem).strip("-")[:100] or "study"
    study.parent.mkdir(parents=True, exist_ok=True)
    text = (_STARTER / "study.yaml").read_text()
    quoted = name if name[0].isalpha() and name.lower() != "null" else json.dumps(name)
    study.write_text(text.replace("NAME", quoted, 1), encoding="utf-8")
    suite.write_text((_STARTER / "suite.py").read_text())
    typer.echo(f"Wrote {study} and {suite}.\nNext: scalewatch run {shlex.quote(str(study))}")


def plan(
    study: StudyPath,
    benchmarks: Benchmarks = None,
    nodes: Nodes = None,
    scripts: Annotated[bool, typer.Option("--scripts", help="Show the batch scripts.")] = False,
) -> None:
    """List the jobs and cases without running them."""
    from scalewatch.model.home import Home
    from scalewatch.model.placement import counted
    from scalewatch.model.study_file import load_study
    from scalewatch.workflow.checks import check_placements_live
    from scalewatch.workflow.jobs.benchmark_files import find_files
    from scalewatch.workflow.jobs.preview import script_of
    from scalewatch.workflow.plan import plan_study

    home, study_file = Home.find(), load_study(study)
    check_placements_live(home, study_file, benchmarks or (), nodes or ())
    find_files(study_file, home)
    jobs = plan_study(study_file.study, benchmarks or (), nodes or ())
    lines = []
    for job in jobs:
        lines += [job.label, *(f"  {case.label}" for case in job.cases), ""]
        lines += [script_of(home, study_file.study, job)] if scripts else []
    cases = sum(len(job.cases) for job in jobs)
    where = f"on cluster {study_file.study.cluster.name}"
    lines.append(f"{counted(len(jobs), 'job')} with {counted(cases, 'case')} {where}")
    if tune := study_file.study.tune:
        from scalewatch.workflow.tune import check_tuning

        space = counted(len(check_tuning(study_file)), "configuration")
        lines.append(f"`scalewatch tune` searches {space} of {tune.benchmark}")
    typer.echo("\n".join(lines))


def schema() -> None:
    """Print the study file's JSON Schema, for editors."""
    from scalewatch.model.schema import study_schema

    typer.echo(json.dumps(study_schema(), indent=1))
