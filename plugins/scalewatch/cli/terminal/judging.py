"""What `run` and `compare` do once their jobs have ended."""

import json
import shlex
from contextlib import suppress

import typer

from scalewatch.cli.terminal.explaining import explain_culprits, print_explanations
from scalewatch.cli.terminal.progress import drive_with_progress
from scalewatch.cli.terminal.tables import print_scaling, print_summary
from scalewatch.cli.terminal.telling import tell
from scalewatch.cli.terminal.variants import print_side_by_side
from scalewatch.model.series import declared_name
from scalewatch.model.wording import short
from scalewatch.results.runs import RunResults
from scalewatch.study.file import StudyFile
from scalewatch.workflow import sharing
from scalewatch.workflow.judge.conclude import conclude
from scalewatch.workflow.judge.confirm import confirm
from scalewatch.workflow.judge.detect import detect
from scalewatch.workflow.measure.collect import collect
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.summary import finish
from scalewatch.workflow.variants import account
from scalewatch.workflow.variants import compare as variant_comparison

_JSON_FIELDS = (
    "outcome",
    "ratio",
    "low",
    "high",
    "value",
    "unit",
    "commit",
    "base",
    "note",
    "failure_rate",
)


def judge_and_tell(
    study_file: StudyFile, run: Run, *, report: bool, as_json: bool, bisect: bool
) -> int:
    """Judges a run, prints and sends the outcome, and returns the exit code."""
    sharing.fetch(run.home, run.study)  # Other homes may have measured while the jobs waited.
    collect(run)
    drive_with_progress([confirm(run, job.key) for job in detect(run)])
    to_bisect = conclude(run)
    explain_culprits(run)
    while bisect and to_bisect:
        _bisect(study_file, run, to_bisect.pop(0))
    summary = finish(run)
    if as_json:
        _print_json(summary)
    elif run.kind == "history":
        print_scaling(run.home, run.study.name, run.id)
        print_side_by_side(study_file, run)
    print_summary(run, summary, to_stderr=as_json)
    print_explanations(run, to_stderr=as_json)
    path = shlex.quote(str(study_file.document.path))
    for each in summary.findings:
        if each.id in to_bisect:
            ends = f"{short(each.good_commit or '')} {short(each.commit or '')}"
            command = f"scalewatch bisect {path} {ends}"
            if each.benchmark:
                command += f" --benchmark {shlex.quote(declared_name(each.benchmark))}"
            typer.echo(f"To name the commit: {command}", err=as_json)
    troubled = tell(run, report=report, to_stderr=as_json)
    return summary.exit_code or troubled


def _bisect(study_file: StudyFile, run: Run, finding: str) -> None:
    from scalewatch.cli.terminal.bisecting import bisect_and_print
    from scalewatch.workflow.bisect.steps import open_bisection

    with suppress(sharing.NotSentError):  # A runner can vanish meanwhile. It is tried again later.
        sharing.push(run.home, run.study)
    opened = open_bisection(run.home, study_file, f"bisect-finding-{finding}", finding=finding)
    bisect_and_print(opened, to_stderr=False)


def compare_variants_and_tell(run: Run, *, report: bool, as_json: bool) -> int:
    """Judges one built variant against another, prints the outcome, and returns the exit code."""
    drive_with_progress([variant_comparison.compare_at(run, job.key) for job in plan(run)])
    variant_comparison.conclude(run)
    summary = finish(run)
    if as_json:
        _print_json(summary)
    typer.echo("\n".join(account.method(run, summary)), err=as_json)
    print_summary(run, summary, to_stderr=as_json)
    troubled = tell(run, report=report, to_stderr=as_json)
    return account.exit_code(run, summary) or troubled


def _print_json(summary: RunResults) -> None:
    rows = [
        each.key() | {name: getattr(each, name) for name in _JSON_FIELDS}
        for each in summary.verdicts
    ]
    typer.echo(json.dumps(rows, indent=1))
