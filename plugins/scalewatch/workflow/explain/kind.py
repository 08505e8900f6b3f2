"""The run that says where the time went, between two commits, variants or node counts."""

from typing import Self

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.kind import JobStage, Kind
from scalewatch.workflow.runs.traits import Traits
from scalewatch.workflow.variants.kind import VariantsRequest


class ExplainRequest(VariantsRequest):
    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        of_variants = self.base_variant is not None
        if self.base if of_variants else not (self.base or len(set(self.nodes)) > 1):
            raise InputError(
                "say what to compare: two commits (explain STUDY A B), two variants "
                "(--variants A B), or two node counts of one commit "
                "(explain STUDY REF --nodes 1 --nodes 8)"
            )
        return super().resolved(home, study_file)


EXPLAIN = Kind(
    name="explain",
    request=ExplainRequest,
    prepare="scalewatch.workflow.explain.stages.check_sides",
    stages=lambda _: [JobStage("explain", "scalewatch.workflow.explain.stages.explain")],
    ending="scalewatch.workflow.explain.ending.ending",
    traits=Traits(stored_as="explain", purpose="explain", replaces_site=False),
)
