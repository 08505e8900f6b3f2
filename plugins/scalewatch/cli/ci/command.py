"""`scalewatch ci`."""

from pathlib import Path
from typing import Annotated

import typer

from scalewatch.cli.arguments import NoExplain, StudyPath, explaining_unless, option


def ci(
    study: StudyPath,
    summary: Annotated[
        Path | None, option("FILE", "Add the outcome to it. Default: the job's summary.")
    ] = None,
    no_explain: NoExplain = False,
) -> None:
    """Do what the CI service's event calls for. Outside CI, make a scheduled run."""
    import os
    from dataclasses import replace

    from scalewatch.cli.ci.events import read_job
    from scalewatch.cli.ci.reactions import react
    from scalewatch.study.file import load_study

    job = read_job(os.environ)
    study_file = explaining_unless(no_explain, load_study(study))
    raise typer.Exit(react(study_file, replace(job, summary=summary or job.summary)))
