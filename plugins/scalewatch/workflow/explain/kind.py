"""The run that says where time or memory went, between two commits, variants or placements."""

from typing import Literal, Self

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.kind import JobStage, Kind
from scalewatch.workflow.runs.traits import Traits
from scalewatch.workflow.variants.kind import VariantsRequest


class ExplainRequest(VariantsRequest):
    threads: tuple[int, ...] = ()
    """Narrows the plan as `nodes` does."""
    metric: Literal["time", "memory"] = "time"

    @property
    def has_two_sides(self) -> bool:
        if self.base_variant is not None:
            return not self.base
        return bool(self.base) or max(len(set(self.nodes)), len(set(self.threads))) > 1

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        if not self.has_two_sides:
            raise InputError(
                "say what to compare: two commits (explain STUDY A B), two variants "
                "(--variants A B), or two counts of nodes or threads for one commit "
                "(explain STUDY REF --nodes 1 --nodes 8)"
            )
        if self.metric == "memory" and not (self.base or self.base_variant):
            raise InputError("memory is explained between two commits or two variants")
        return super().resolved(home, study_file)


EXPLAIN = Kind(
    name="explain",
    request=ExplainRequest,
    prepare="scalewatch.workflow.explain.stages.check_sides",
    stages=lambda _: [JobStage("explain", "scalewatch.workflow.explain.stages.explain")],
    ending="scalewatch.workflow.explain.ending.ending",
    traits=Traits(
        stored_as="explain", purpose="explain", takes_working_tree=True, replaces_site=False
    ),
)
