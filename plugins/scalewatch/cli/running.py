"""Takes a run of any kind through its stages, as its DAG would, and prints how it ended."""

import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pkgutil import resolve_name

import typer

from scalewatch.cli.progress import drive_with_progress
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.exit_codes import BAD_INPUT
from scalewatch.model.home import Home
from scalewatch.model.series import declared_name
from scalewatch.model.wording import short
from scalewatch.study.file import StudyFile
from scalewatch.workflow import sharing
from scalewatch.workflow.bisect.kind import BISECT, BisectRequest
from scalewatch.workflow.resuming import open_or_resume
from scalewatch.workflow.runs.ending import Ending, HaltedError, print_lines
from scalewatch.workflow.runs.kind import JobStage, Kind, Request, kind_of
from scalewatch.workflow.runs.plan import planned_variants
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.see.errors import NewErrors


def run_command(
    study_file: StudyFile, kind: Kind, request: Request, *, report: bool, as_json: bool = False
) -> int:
    """Opens or resumes the run that a command asks for, and returns its exit code."""
    run, outlook = open_or_resume(Home.find(), study_file, kind, request)
    if outlook:
        print_lines(outlook, sys.stderr if as_json else sys.stdout)
    return complete(run, report=report, as_json=as_json)


def complete(
    run: Run, *, report: bool, as_json: bool = False, bisecting: StudyFile | None = None
) -> int:
    """Takes an open run to its end. With `bisecting`, its findings are bisected in that study."""
    ending = _take_to_its_end(run, bisecting)
    show(ending, as_json=as_json)
    try:
        trouble = _notify_and_publish(run, report=report, to_stderr=as_json)
    except Exception:
        # Only a kill or Ctrl-C brings the same command back to this run.
        run.files.telling.unlink(missing_ok=True)
        raise
    run.files.telling.unlink(missing_ok=True)
    return ending.exit_code or trouble


def show(ending: Ending, *, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(ending.json, indent=1))
        print_lines(ending.lines, sys.stderr)
    else:
        print_lines(ending.all_lines, sys.stdout)


@contextmanager
def warning_if_undelivered() -> Iterator[None]:
    try:
        yield
    except ScalewatchError as error:
        typer.echo(f"warning: {error}", err=True)


def _take_to_its_end(run: Run, bisecting: StudyFile | None) -> Ending:
    errors = NewErrors()
    try:
        to_bisect = _take_stages(run, errors)
    except HaltedError as error:
        from scalewatch.workflow.finishing import ending_of

        typer.echo(f"error: {error}", err=True)
        return replace(ending_of(run), problems=[str(error)])
    from scalewatch.workflow.finishing import finish  # Not before the jobs are on their way.

    _explain_culprits(run, errors)
    while bisecting and to_bisect:
        _bisect(bisecting, run, to_bisect.pop(0))
    ending = finish(run)
    return replace(ending, lines=[*ending.lines, *_how_to_bisect(run, to_bisect)])


def _take_stages(run: Run, errors: NewErrors) -> list[str]:
    """Returns the ids of the findings that are left to bisect."""
    kind = kind_of(run)
    to_bisect: list[str] = []
    stages = kind.stages(run.study)
    # Jobs elsewhere leave this machine idle, so it loads what comes next while it waits.
    is_idle = not any(run.study.cluster_of(v).is_this_machine for v in planned_variants(run))
    later = [*(stage.function for stage in stages), kind.ending] if is_idle else []
    for stage in stages:
        function = resolve_name(stage.function)
        if not isinstance(stage, JobStage):
            to_bisect += function(run) or ()
        elif stage.split:
            parts = resolve_name(stage.split.function)(run)
            drive_with_progress([function(run, part.key) for part in parts], errors, later)
        else:
            drive_with_progress([function(run)], errors, later)
    return to_bisect


def _explain_culprits(run: Run, errors: NewErrors) -> None:
    """Explains the run's slowdowns, after sending their alerts, which must not wait for that."""
    from scalewatch.workflow.explain.culprits import culprits_to_explain
    from scalewatch.workflow.explain.stages import explain_culprits
    from scalewatch.workflow.tell import notify

    if culprits_to_explain(run):
        with warning_if_undelivered():
            notify(run)
        drive_with_progress([explain_culprits(run)], errors)


def _bisect(study_file: StudyFile, run: Run, finding: str) -> None:
    with suppress(sharing.NotSentError):  # A runner can vanish meanwhile. It is tried again later.
        sharing.push(run.home, run.study)
    request = BisectRequest(finding=finding)
    bisection, _ = BISECT.open(run.home, study_file, f"bisect-finding-{finding}", request)
    show(_take_to_its_end(bisection, None), as_json=False)


def _how_to_bisect(run: Run, findings: Sequence[str]) -> Iterator[str]:
    from scalewatch.workflow.measure.summary import results_of_run

    for each in results_of_run(run).findings if findings else ():
        if each.id in findings:
            good = each.good_commit if each.culprits else each.commit
            ends = short(good or ""), short(each.commit or "")
            only = ["--benchmark", declared_name(each.benchmark)] if each.benchmark else []
            command = shlex.join(["scalewatch", "bisect", run.study_path, *ends, *only])
            yield f"To name the {'commit' if each.culprits[1:] else 'cause'}: {command}"


def _notify_and_publish(run: Run, *, report: bool, to_stderr: bool) -> int:
    """Returns an exit code for when the run itself has none. Their failure hides no result."""
    from scalewatch.workflow.tell import notify, publish

    with warning_if_undelivered():
        notify(run)
    if not (report and run.traits.is_stored):
        return 0
    try:
        typer.echo(f"Report: {publish(run)}", err=to_stderr)
    except sharing.NotSentError:  # The command's last push says why, and what to do.
        typer.echo("error: the site waits until the results are on their branch", err=True)
        return BAD_INPUT
    except ScalewatchError as error:
        typer.echo(f"error: {error}\nThe results are stored.", err=True)
        return BAD_INPUT
    return 0
