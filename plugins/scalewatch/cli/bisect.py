"""`scalewatch bisect`."""

import json
from typing import Annotated

import typer

from scalewatch.cli.arguments import (
    AsJson,
    Benchmarks,
    NoExplain,
    NoReport,
    StudyPath,
    Variants,
    explaining_unless,
)


def bisect(
    study: StudyPath,
    good: Annotated[str, typer.Argument(help="A commit that was still fine.")],
    bad: Annotated[str, typer.Argument(help="A later one that is worse.")],
    benchmarks: Benchmarks = None,
    variants: Variants = None,
    no_explain: NoExplain = False,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Name the commit that made it worse."""
    from scalewatch.cli.terminal.bisecting import bisect_and_print
    from scalewatch.cli.terminal.telling import tell
    from scalewatch.model.home import Home
    from scalewatch.study.file import load_study
    from scalewatch.workflow.bisect import steps
    from scalewatch.workflow.resuming import resume_or_new_id

    study_file = explaining_unless(no_explain, load_study(study).under(variants))
    home, chosen = Home.find(), benchmarks or ()
    run_id = resume_or_new_id(home, study_file, "bisect", good, bad, chosen)
    run = steps.open_bisection(home, study_file, run_id, good=good, bad=bad, benchmarks=chosen)
    found = bisect_and_print(run, to_stderr=as_json)
    if as_json:
        shares = {"shares": found.shares} if found.shares else {}
        typer.echo(json.dumps({"culprits": found.culprits, **shares, "steps": found.steps}))
    troubled = tell(run, report=not no_report, to_stderr=as_json)
    raise typer.Exit(found.exit_code or troubled)
