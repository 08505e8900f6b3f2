"""Shows a planned job's batch script, without making the job."""

import shlex
from datetime import UTC, datetime

from scalewatch.clusters.jobs import batch_script
from scalewatch.model.home import Home
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.job_folder import describe
from scalewatch.workflow.measure.steps import measuring_order
from scalewatch.workflow.runs.plan import PlannedJob
from scalewatch.workflow.runs.run import Run


def script_of(home: Home, study: Study, planned: PlannedJob) -> str:
    now = datetime.now(UTC)
    run = Run(home=home, study=study, id="plan", kind="history", commit=None, started_at=now)
    order = measuring_order(run, planned)
    job, description = describe(run, order, 1, order.indexes)
    launchers = dict.fromkeys(shlex.join(each.launcher) for each in description.launches)
    comments = [f"# Each launch starts with: {each}\n" for each in launchers if each]
    return batch_script(job) + "".join(comments)
