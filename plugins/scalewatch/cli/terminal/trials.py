"""What `run --trial` does once its jobs have ended."""

import json

import typer

from scalewatch.cli.terminal.tables import console_for, print_summary, print_table
from scalewatch.workflow.measure.collect import collect
from scalewatch.workflow.measure.trial import CLOSING_WORDS, figures_of, trial_rows
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.summary import finish

_JSON_FIELDS = ("commit", "value", "unit", "status", "cause", "error")


def show_trial(run: Run, *, as_json: bool) -> int:
    """Prints every figure, so that a wrong pattern shows, and returns the exit code."""
    collect(run)
    summary = finish(run)
    if as_json:
        rows = [
            r.key() | {name: getattr(r, name) for name in _JSON_FIELDS} for r in trial_rows(run)
        ]
        typer.echo(json.dumps(rows, indent=1))
    else:
        header = ["Case", "Placement", "Metric", "Value"]
        print_table(console_for(), header, figures_of(run), text_columns=3)
    print_summary(run, summary, to_stderr=as_json)
    typer.echo(CLOSING_WORDS, err=as_json)
    run.files.telling.unlink(missing_ok=True)
    return summary.exit_code
