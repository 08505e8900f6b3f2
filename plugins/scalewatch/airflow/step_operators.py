"""The public operators, taking their jobs from a step of the workflow instead of a command."""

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


class StepOperator(JobOperator):
    """Runs each job of `step(run)`, or of `step(run, key)` for one planned job.

    The step starts from the top whenever the task does, and passes over the jobs that have
    ended. A job that fails does not fail the task: the step stores that as a result.

    :param step: The import path of a generator of jobs. Some take a second to import.
    :param run: The run's folder, as STUDY/RUN within the home's `jobs`.
    :param planned: The `key` and `label` of a planned job.
    :param single_job: The step has nothing left to do once its job has ended.
    """

    template_fields: Sequence[str] = ("run", "planned")
    operator_extra_links = (ReportLink(),)

    def __init__(
        self,
        *,
        step: str,
        run: str,
        planned: dict[str, str] | None = None,
        single_job: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(command=(), **kwargs)
        self.step = step
        self.run = run
        self.planned = planned
        self.single_job = single_job

    def steps(self, context: Context, *, resumed: bool) -> Iterator[Job]:
        step: Callable[..., Iterator[Job]] = resolve_name(self.step)
        keys = [self.planned["key"]] if self.planned else []
        return step(Run.find(self.run).at_generation(generation_of(context["ti"])), *keys)

    def _advance(self, context: Context, *, resumed: bool) -> None:
        with failing_plainly():
            super()._advance(context, resumed=resumed)

    def after_job(self) -> Then:
        # A backfill's jobs stop at a time limit, and further ones do the rest.
        return "succeed" if self.single_job and Run.find(self.run).kind != "backfill" else "resume"


class MpirunStepOperator(StepOperator, MpirunOperator):
    custom_operator_name = "MpirunOperator"


class SlurmStepOperator(StepOperator, SlurmOperator):
    custom_operator_name = "SlurmOperator"


def step_operator(study: Study) -> type[StepOperator]:
    by_scheduler = {"local": MpirunStepOperator, "slurm": SlurmStepOperator}
    return by_scheduler.get(study.cluster.scheduler, StepOperator)
