"""The run that judges one variant against another, at one commit."""

from typing import Self

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.measure.kind import BY_PLACEMENT, building
from scalewatch.workflow.runs.checks import check_placements
from scalewatch.workflow.runs.kind import JobStage, Kind, Request, Stage, StoreStage
from scalewatch.workflow.runs.plan import plan_study, shared_with
from scalewatch.workflow.runs.traits import Traits


class VariantsRequest(Request):
    base_variant: str | None = None
    """What the only one of `variants` is held against."""

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        if (base := self.base_variant) is not None:
            study = study_file.under([base, *self.variants]).study
            check_placements(study_file.under([base]), self.benchmarks, self.nodes)
            jobs = plan_study(study, self.benchmarks, self.nodes, variants=self.variants)
            if not shared_with(study, jobs, base):
                raise InputError(
                    f"variants {base} and {self.variants[0]} have no case at a placement in common"
                )
        return super().resolved(home, study_file)


def _stages(study: Study) -> list[Stage]:
    return [
        building(study),
        JobStage("compare", "scalewatch.workflow.variants.compare.compare_at", BY_PLACEMENT),
        StoreStage("conclude", "scalewatch.workflow.variants.compare.conclude"),
    ]


VARIANTS = Kind(
    name="variants",
    id_prefix="compare",
    request=VariantsRequest,
    stages=_stages,
    ending="scalewatch.workflow.variants.ending.ending",
    traits=Traits(
        stored_as="compare",
        purpose="compare",
        takes_working_tree=True,
        replaces_site=False,
        follows_plan=True,
    ),
)
