"""Sends a run's messages, and writes the report."""

from pathlib import Path

from scalewatch.store.store import Store
from scalewatch.workflow.runs.run import Run


def notify(run: Run) -> None:
    if run.study.notify and run.kind != "backfill":
        from scalewatch.notify.delivery import deliver

        deliver(Store(run.home), run.study, run.id)


def publish(run: Run) -> Path:
    from scalewatch.report import publishing  # `run --no-report` is spared these imports.

    return publishing.publish(run.home, run.study)
