"""Explaining from a command, and printing explanations."""

import json
from dataclasses import asdict
from typing import Any

import typer
from rich.console import Console

from scalewatch.cli.terminal.progress import drive_with_progress
from scalewatch.cli.terminal.tables import console_for, print_table
from scalewatch.cli.terminal.telling import tell, warning_if_undelivered
from scalewatch.model.exit_codes import CASE_FAILED
from scalewatch.model.records import Explanation
from scalewatch.results.explanations import (
    CAUSE_HEADER,
    TRAFFIC_HEADER,
    cause_rows,
    causes_of,
    traffic_rows,
)
from scalewatch.workflow.explain import steps
from scalewatch.workflow.explain.culprits import culprits_to_explain
from scalewatch.workflow.jobs.budget import why_stopped
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.summary import finish
from scalewatch.workflow.tell import notify

_JSON_FIELDS = ("id", "commit", "base", "ratio", "old_seconds", "new_seconds", "summary", "notes")


def explain_and_print(run: Run, *, report: bool, as_json: bool) -> int:
    """Carries out a run of the kind `explain`, and returns the exit code."""
    drive_with_progress([steps.explain(run)])
    finish(run)
    found = steps.explanations_of(run)
    if as_json:
        typer.echo(json.dumps([_as_json(each) for each in found], indent=1))
    else:
        for each in found:
            _print(console_for(), each)
    if stopped := why_stopped(run):
        typer.echo(f"Not everything was explained: {stopped}", err=True)
    troubled = tell(run, report=report, to_stderr=as_json)
    return CASE_FAILED if stopped or any(each.ratio is None for each in found) else troubled


def explain_culprits(run: Run) -> None:
    """Explains the run's slowdowns, after sending their alerts, which must not wait for that."""
    if culprits_to_explain(run):
        with warning_if_undelivered():
            notify(run)
        drive_with_progress([steps.explain_culprits(run)])


def print_explanations(run: Run, *, to_stderr: bool = False) -> None:
    for each in steps.explanations_of(run):
        _print(console_for(to_stderr), each)


def _as_json(explanation: Explanation) -> dict[str, Any]:
    return {
        **explanation.key(),
        **{name: getattr(explanation, name) for name in _JSON_FIELDS},
        "causes": [asdict(each) for each in causes_of(explanation)],
        "traffic": {
            side: {
                routine: {"calls": calls, "bytes": size} for routine, (calls, size) in uses.items()
            }
            for side, uses in json.loads(explanation.traffic).items()
        },
    }


def _print(console: Console, explanation: Explanation) -> None:
    console.print(explanation.summary, style="bold")
    print_table(console, CAUSE_HEADER, cause_rows(explanation), text_columns=4)
    print_table(
        console, TRAFFIC_HEADER, traffic_rows(explanation, changed_only=True), text_columns=1
    )
    for note in explanation.notes:
        console.print(note, style="dim")
