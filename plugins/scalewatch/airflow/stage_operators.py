"""The public operators, taking their jobs from a stage of a run instead of a command."""

from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any

from airflow.sdk import Context

from scalewatch.airflow.links import ReportLink
from scalewatch.airflow.operators import JobOperator, MpirunOperator, SlurmOperator
from scalewatch.airflow.owners import generation_of
from scalewatch.airflow.plain_failures import failing_plainly
from scalewatch.airflow.triggers import Then
from scalewatch.clusters.submission import Job
from scalewatch.study.study import Study
from scalewatch.workflow.runs.run import Run


class StageOperator(JobOperator):
    """Runs each job of `function(run)`, or of `function(run, key)` for one part of the stage.

    The function starts from the top whenever the task does, and passes over the jobs that have
    ended. A job that fails does not fail the task: that is stored as a result.

    :param function: The import path of a generator of jobs. Some take a second to import.
    :param run: The run's folder, as STUDY/RUN within the home's `jobs`.
    :param part: Its `key` and `label`.
    :param is_one_order: As in `JobStage`.
    """

    template_fields: Sequence[str] = ("run", "part")
    operator_extra_links = (ReportLink(),)

    def __init__(
        self,
        *,
        function: str,
        run: str,
        part: dict[str, str] | None = None,
        is_one_order: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(command=(), **kwargs)
        self.function = function
        self.run = run
        self.part = part
        self.is_one_order = is_one_order

    def jobs_to_run(self, context: Context, *, resumed: bool) -> Iterator[Job]:
        function: Callable[..., Iterator[Job]] = resolve_name(self.function)
        keys = [self.part["key"]] if self.part else []
        return function(Run.find(self.run).at_generation(generation_of(context["ti"])), *keys)

    def _advance(self, context: Context, *, resumed: bool) -> None:
        with failing_plainly():
            super()._advance(context, resumed=resumed)

    def after_job(self) -> Then:
        return "succeed" if self.is_one_order else "resume"


class MpirunStageOperator(StageOperator, MpirunOperator):
    custom_operator_name = "MpirunOperator"


class SlurmStageOperator(StageOperator, SlurmOperator):
    custom_operator_name = "SlurmOperator"


def stage_operator(study: Study) -> type[StageOperator]:
    by_scheduler = {"local": MpirunStageOperator, "slurm": SlurmStageOperator}
    return by_scheduler.get(study.cluster.scheduler, StageOperator)
