"""Describes the jobs that a run would submit, without making them."""

import shlex
from datetime import UTC, datetime

from scalewatch.clusters.jobs import batch_script
from scalewatch.clusters.submission import Job
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.probe.description import JobDescription
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.job_folder import describe
from scalewatch.workflow.jobs.orders import Order
from scalewatch.workflow.measure.stages import measuring_order
from scalewatch.workflow.runs.plan import PlannedJob
from scalewatch.workflow.runs.run import Run


def script_of(home: Home, study: Study, planned: PlannedJob) -> str:
    job, description = measuring_job(home, study, planned)
    launchers = dict.fromkeys(shlex.join(each.launcher) for each in description.launches)
    comments = [f"# Each launch starts with: {each}\n" for each in launchers if each]
    return batch_script(job) + "".join(comments)


def measuring_job(home: Home, study: Study, planned: PlannedJob) -> tuple[Job, JobDescription]:
    run = _unopened_run(home, study)
    order = measuring_order(run, planned)
    return describe(run, order, 1, order.indexes)


def building_job(home: Home, study: Study, variant: str) -> Job | None:
    if not study.source or not study.build_of(variant):
        return None
    placement = Placement(threads=study.source.build_cores, variant=variant)
    order = Order(name="plan", purpose="build", placement=placement)
    return describe(_unopened_run(home, study), order, 1, [], ["HEAD"])[0]


def _unopened_run(home: Home, study: Study) -> Run:
    now = datetime.now(UTC)
    return Run(home=home, study=study, id="plan", kind="history", commit=None, started_at=now)
