"""The runs that judge a commit: against its history, a pull request's base, or another commit."""

from scalewatch.study.study import Study
from scalewatch.workflow.measure.kind import MeasureRequest, measuring
from scalewatch.workflow.runs.kind import JobStage, Kind, Split, Stage, StoreStage
from scalewatch.workflow.runs.traits import Traits


def _stages(study: Study) -> list[Stage]:
    by_suspect = Split("detect", "scalewatch.workflow.judge.detect.detect")
    return [
        *measuring(study),
        JobStage("confirm", "scalewatch.workflow.judge.confirm.confirm", by_suspect),
        StoreStage("conclude", "scalewatch.workflow.judge.conclude.conclude"),
    ]


HISTORY = Kind(
    name="history",
    id_prefix="run",
    request=MeasureRequest,
    stages=_stages,
    ending="scalewatch.workflow.judge.ending.against_history",
    traits=Traits(
        stored_as="history",
        purpose="history",
        notifies=True,
        explains_culprits=True,
        bisects_findings=True,
        follows_plan=True,
    ),
)

PULL_REQUEST = Kind(
    name="pull_request",
    request=MeasureRequest,
    stages=_stages,
    prepare="scalewatch.workflow.runs.spending.learn_what_is_spent",
    ending="scalewatch.workflow.judge.ending.against_base",
    # Its comment links to its page, which therefore has to be published.
    traits=Traits(
        stored_as="pull_request",
        purpose="pull_request",
        notifies=True,
        explains_culprits=True,
        follows_plan=True,
    ),
)

COMPARE = Kind(
    name="compare",
    request=MeasureRequest,
    stages=_stages,
    ending="scalewatch.workflow.judge.ending.against_base",
    traits=Traits(
        stored_as="compare",
        purpose="compare",
        notifies=True,
        takes_working_tree=True,
        starts_small=True,
        replaces_site=False,
        follows_plan=True,
    ),
)
