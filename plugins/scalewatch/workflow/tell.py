"""Sends a run's messages, and writes the report."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from scalewatch.history.merges import MergeConflictError
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.home import Home
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow import sharing
from scalewatch.workflow.runs.run import Run

if TYPE_CHECKING:
    from scalewatch.report.publishing import OverHistory

log = logging.getLogger(__name__)

_TIMES_OVERTAKEN = 20


def notify(run: Run) -> None:
    if run.study.notify and run.traits.notifies:
        from scalewatch.notify.delivery import deliver

        sharing.fetch(run.home, run.study)  # What other homes have told is not told again.
        deliver(Store(run.home), run.study, run.id)


@contextmanager
def telling_of_conflict(home: Home, study: Study, pull_request: int | None) -> Iterator[None]:
    """Tells the pull request if the block cannot merge it. The error is raised all the same."""
    try:
        yield
    except MergeConflictError as conflict:
        from scalewatch.notify.delivery import deliver_conflict

        assert pull_request
        try:
            deliver_conflict(Store(home), study, pull_request, conflict)
        except ScalewatchError as error:
            log.warning("The pull request was not told of its conflict: %s", error)
        raise


def publish(run: Run) -> Path:
    over: OverHistory = "if none is lost" if run.traits.replaces_site else "never"
    return publish_study(run.home, run.study, over)


def publish_study(home: Home, study: Study, over: "OverHistory" = "if none is lost") -> Path:
    """Writes the report and sends it to the study's targets. Returns the home's first page.

    Rows reach their branch before the site, so that any home can catch up with what it shows.
    """
    from scalewatch.report import publishing  # `run --no-report` is spared these imports.
    from scalewatch.report.overwriting import WouldLoseHistoryError

    shared = sharing.SharedStudy.of(home, study) if study.publish else None
    if shared:
        try:
            shared.push()
        except sharing.NotSentError:
            publishing.publish(home, study.model_copy(update={"publish": None}))
            raise
        for _ in range(_TIMES_OVERTAKEN):
            with suppress(WouldLoseHistoryError):
                return publishing.publish(home, study, over)
            before = shared.appends()
            shared.fetch()
            if shared.appends() == before:
                break
    return publishing.publish(home, study, over)
