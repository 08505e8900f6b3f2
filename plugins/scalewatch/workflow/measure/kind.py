"""What all runs share that measure one commit by the study's plan, and two that do no more."""

from datetime import datetime
from typing import Self

from scalewatch.model.home import Home
from scalewatch.study.benchmark import Occasion
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.runs.kind import JobStage, Kind, Request, Split, Stage, StoreStage
from scalewatch.workflow.runs.run import mirror_of, resolve_commits
from scalewatch.workflow.runs.traits import Traits

BY_PLACEMENT = Split("plan", "scalewatch.workflow.runs.plan.plan", is_fixed=True)


class MeasureRequest(Request):
    occasion: Occasion | None = None
    only_failed: bool = False
    cases: tuple[str, ...] = ()
    """What `only_failed` comes to."""
    pull_request: int | None = None
    pull_request_head: str | None = None
    as_of: datetime | None = None
    """Without a commit, the branch's head at that time is measured."""
    untrusted: bool = False
    """The commit comes from a webhook, and must be on the branch or approved."""

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        """Raises NothingDueError where the schedule or `only_failed` leaves nothing to measure."""
        self.check_placements(study_file)
        request = self._narrowed(home, study_file)
        if self.pull_request is None:
            return request._pinned(home, study_file.study)
        from scalewatch.workflow.tell import telling_of_conflict

        with telling_of_conflict(home, study_file.study, self.pull_request):
            return request._pinned(home, study_file.study).but(pull_request_head=self.commit)

    def _narrowed(self, home: Home, study_file: StudyFile) -> Self:
        if self.only_failed:
            from scalewatch.workflow.runs.failed import failed_cases

            commit, cases = failed_cases(
                home, study_file.under(self.variants), self.commit, self.benchmarks, self.nodes
            )
            return self.but(commit=commit, cases=cases)
        if self.occasion == "schedule" and not self.as_of:
            from scalewatch.workflow.runs.due import due_benchmarks

            return self.but(benchmarks=due_benchmarks(home, study_file.study))
        return self

    def _pinned(self, home: Home, study: Study) -> Self:
        commit, base = resolve_commits(
            home,
            study,
            self.commit,
            self.base,
            self.pull_request,
            self.as_of,
            untrusted=self.untrusted,
        )
        return self.but(commit=commit, base=base)


class TrialRequest(MeasureRequest):
    def _pinned(self, home: Home, study: Study) -> Self:
        """Without a commit, a source on this machine is taken with its files as they are."""
        is_plain = not (self.commit or self.as_of or self.untrusted) and self.pull_request is None
        if is_plain and study.source and (mirror := mirror_of(home, study)).has_working_tree:
            mirror.update()
            return self.but(
                commit=mirror.working_tree(is_built=study.is_built, even_if_clean=False)
            )
        return super()._pinned(home, study)


def building(study: Study) -> Stage:
    """Builds in one part, or in one for each variant, so that they queue side by side."""
    if not study.variants:
        return JobStage("build", "scalewatch.workflow.jobs.build.build")
    by_variant = Split("plan_builds", "scalewatch.workflow.runs.plan.planned_builds", is_fixed=True)
    return JobStage("build", "scalewatch.workflow.jobs.build.build_variant", by_variant)


def measuring(study: Study) -> list[Stage]:
    measure = "scalewatch.workflow.measure.stages.measure"
    return [
        building(study),
        JobStage("measure", measure, BY_PLACEMENT, is_one_order=True),
        StoreStage("collect", "scalewatch.workflow.measure.collect.fetch_and_collect"),
    ]


TRIAL = Kind(
    name="trial",
    request=TrialRequest,
    stages=measuring,
    ending="scalewatch.workflow.measure.trial.ending",
    traits=Traits(
        stored_as="history",
        purpose="history",
        is_stored=False,
        takes_working_tree=True,
        follows_plan=True,
    ),
)

MEASURE_ONLY = Kind(
    name="measure",
    request=MeasureRequest,
    stages=measuring,
    ending="scalewatch.workflow.measure.unjudged.ending",
    # Like a backfill's, its points are history that no run has judged.
    traits=Traits(stored_as="backfill", purpose="history", follows_plan=True),
)
