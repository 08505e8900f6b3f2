"""The forms and tasks that correct a history. Like the others, they import their steps late."""

import logging
from collections.abc import Sequence
from typing import Any

from airflow.sdk import Param
from airflow.sdk.exceptions import AirflowSkipException

from scalewatch.airflow import forms
from scalewatch.airflow.plain_failures import task
from scalewatch.airflow.studies import find_study, read_studies
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.study.study import Study
from scalewatch.workflow import sharing

log = logging.getLogger(__name__)


def forms_by_task(studies: Sequence[str]) -> dict[str, dict[str, Param]]:
    """Gives the form of each task below, by its name."""
    study = {"study": forms.text_field("Study", f"Its name, such as {', '.join(studies[:8])}.")}
    undo_id = forms.text_field("Undo", "Instead of the above: the id of one to take back.")
    several = "Separate several with commas."
    return {
        "accept": {
            **study,
            "finding": forms.text_field("Finding", "Its id, as on its card, or its commit."),
            "reason": forms.text_field("Reason", "Why it is intended. The report shows it."),
        },
        "discard": {
            **study,
            "reason": forms.text_field("Reason", "It stays with the rows."),
            "runs": forms.text_field("Runs", f"Their ids. {several}"),
            "nodes": forms.text_field("Nodes", f"Their names. {several}"),
            "benchmarks": forms.text_field("Benchmarks", several),
            "since": forms.text_field("Since", "Measured on or after a date, such as 2026-03-01."),
            "until": forms.text_field("Until", "The last day to include."),
            "dry_run": forms.switch("Dry run", "Only show what it would touch, in the task's log."),
            "undo": undo_id,
        },
        "note": {
            **study,
            "text": forms.text_field("Text", "What happened, such as: Open MPI 5."),
            "commit": forms.text_field("Commit", "The commit to mark. Empty: go by the date."),
            "date": forms.text_field("Date", "When it happened. Empty: now."),
            "undo": undo_id,
        },
        "rename": {
            **study,
            "old": forms.text_field("Old name", "The name that its file had before."),
            "undo": forms.switch("Undo", "Part the two again."),
        },
        "hide": {**study, "undo": forms.switch("Undo", "Show it again.")},
    }


@task
def accept(params: Any = None) -> None:
    from scalewatch.workflow.judge.accept import accept_and_tell

    if not (finding := forms.text(params, "finding")):
        raise InputError("fill in the field Finding")
    _say(accept_and_tell(*_fetched(params), forms.text(params, "reason") or "", what=finding))


@task
def discard(params: Any = None) -> None:
    from scalewatch.workflow.correct.discard import Choice, discard_or_undo

    runs, nodes, benchmarks = (forms.names(params, key) for key in ("runs", "nodes", "benchmarks"))
    choice = Choice(
        runs, nodes, benchmarks, forms.text(params, "since"), forms.text(params, "until")
    )
    reason, undo = forms.text(params, "reason") or "", forms.text(params, "undo")
    _say(discard_or_undo(*_fetched(params), choice, reason, undo=undo, dry_run=params["dry_run"]))
    if params["dry_run"]:
        raise AirflowSkipException("This was a dry run")


@task
def note(params: Any = None) -> None:
    from scalewatch.workflow.correct.note import note_or_undo

    given = {name: forms.text(params, name) for name in ("text", "commit", "date", "undo")}
    home, study = _fetched(params)
    _say(note_or_undo(home, study, **given))


@task
def rename(params: Any = None) -> None:
    from scalewatch.workflow.correct import naming

    change = naming.undo_rename if params["undo"] else naming.rename
    _say(change(*_fetched(params), forms.text(params, "old") or ""))


@task
def hide(params: Any = None) -> None:
    """Also takes a study whose file is gone."""
    from scalewatch.workflow.correct import naming

    name = forms.text(params, "study") or ""
    if find_study(name):
        _fetched(params)
    _say(naming.hide(Home.find(), name, hidden=not params["undo"]))


@task
def publish(params: Any = None) -> None:
    """A task of its own, so that trying a push again never repeats the correction."""
    from scalewatch.report.site import write_site
    from scalewatch.workflow.tell import publish_study

    home = Home.find()
    if found := find_study(forms.text(params, "study") or ""):
        sharing.push(home, found.study)
        publish_study(home, found.study)
    else:
        write_site(home, home.report, keep_unchanged=True)


def _fetched(params: Any) -> tuple[Home, Study]:
    home, name = Home.find(), forms.text(params, "study") or ""
    if not (found := find_study(name)):
        raise InputError(f'there is no study "{name}"; choose {", ".join(read_studies().usable)}')
    sharing.fetch(home, found.study)
    return home, found.study


def _say(lines: list[str]) -> None:
    log.info("%s", "\n".join(lines))
