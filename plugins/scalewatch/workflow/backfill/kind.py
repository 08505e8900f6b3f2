"""The runs that measure old commits. Those are news to nobody, and raise no alert."""

from typing import Self

from scalewatch.history.selection import Selection, select
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.study.file import StudyFile
from scalewatch.workflow.measure.kind import MeasureRequest, measuring
from scalewatch.workflow.runs.kind import JobStage, Kind, Request
from scalewatch.workflow.runs.run import mirror_of
from scalewatch.workflow.runs.traits import Traits

_TRAITS = Traits(stored_as="backfill", purpose="history", is_background=True)


class BackfillRequest(Request):
    selection: Selection
    selected: str = ""
    """A digest of the commits that the selection came to."""
    retry_failed: bool = False
    adaptive: bool = False

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        self.check_placements(study_file)
        mirror = mirror_of(home, study_file.study)
        mirror.update()
        commits = select(mirror, self.selection)
        return self.but(commit=commits[-1], selected=digest(commits))


BACKFILL = Kind(
    name="backfill",
    request=BackfillRequest,
    prepare="scalewatch.workflow.backfill.stages.keep_plan",
    dry_run="scalewatch.workflow.backfill.stages.dry_run",
    stages=lambda _: [JobStage("backfill", "scalewatch.workflow.backfill.stages.backfill")],
    ending="scalewatch.workflow.backfill.ending.of_range",
    traits=_TRAITS,
)

PAST_DATE = Kind(
    name="past_date",
    request=MeasureRequest,
    stages=measuring,
    ending="scalewatch.workflow.backfill.ending.of_date",
    traits=_TRAITS,
)
"""One date of Airflow's own backfill."""
