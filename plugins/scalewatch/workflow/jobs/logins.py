"""Tells a study's people, once, that its jobs wait for them to log in again."""

import logging

from scalewatch.clusters.denials import Denial
from scalewatch.clusters.submission import Job
from scalewatch.workflow.runs.run import Run

log = logging.getLogger(__name__)


def tell_of_denied_login(job: Job) -> None:
    denial = job.cluster.ssh and Denial.of(job.home, job.cluster.ssh)
    # A public operator's job has no run, and so no channels.
    if not denial or not (denied := denial.read()) or not job.files.run.run.exists():
        return
    study = Run.load(job.files.run.path).study
    try:
        denial.told_mark(study.name).touch(exist_ok=False)
    except OSError:  # They were told, or the login has just worked.
        return
    from scalewatch.notify.delivery import deliver_trouble

    subject = f"Log in to cluster {job.cluster.name} again"
    if problems := deliver_trouble(study, subject, denied[0]):
        log.warning("Nobody may know that the login was denied: %s", "; ".join(problems))
