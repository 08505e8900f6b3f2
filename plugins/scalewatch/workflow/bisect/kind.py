"""The run that names the commit which made it worse."""

from typing import Self

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.kind import JobStage, Kind, Request
from scalewatch.workflow.runs.run import mirror_of
from scalewatch.workflow.runs.traits import Traits


class BisectRequest(Request):
    """Has a good `base` and a bad `commit`, or a finding that gives both."""

    finding: str | None = None

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        request = self._between_its_commits(home, study_file) if self.finding else self
        if not (request.base and request.commit):
            raise InputError("a bisection needs a finding, or a good and a bad commit")
        request = super(BisectRequest, request).resolved(home, study_file)
        assert request.base and request.commit
        # A branch that left before the good commit is searched from where it left.
        fork = mirror_of(home, study_file.study).merge_base(request.base, request.commit)
        return request if fork == request.commit else request.but(base=fork)

    def _between_its_commits(self, home: Home, study_file: StudyFile) -> Self:
        from scalewatch.results.environments import is_about_packages
        from scalewatch.results.findings import ALERTS
        from scalewatch.results.study import StudyResults
        from scalewatch.store.store import Store

        study = study_file.study
        found = StudyResults(Store(home), study).finding(self.finding or "")
        if found and is_about_packages(study, found):
            return self.but(finding=found.id, base=found.commit, commit=found.commit)
        if not found or found.kind not in ALERTS:
            raise InputError(f'study {study.name} has no regression or failure "{self.finding}"')
        return self.but(finding=found.id, base=found.good_commit, commit=found.commit)


BISECT = Kind(
    name="bisect",
    request=BisectRequest,
    prepare="scalewatch.workflow.bisect.stages.keep_start",
    stages=lambda _: [JobStage("bisect", "scalewatch.workflow.bisect.stages.bisect")],
    ending="scalewatch.workflow.bisect.ending.ending",
    traits=Traits(stored_as="bisect", purpose="bisect", notifies=True, explains_culprits=True),
)
