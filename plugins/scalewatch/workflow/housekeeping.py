"""Cancels the jobs that nobody waits for, and keeps the results of stopped runs."""

import logging
from collections.abc import Callable, Iterable

from scalewatch.clusters.jobs import active_job_names, cancel, cancel_by_name
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ScalewatchError, UnreachableError
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.study.study import Study
from scalewatch.workflow.measure.collect import collect, salvage, wind_up
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.sharing import SharedStudy
from scalewatch.workflow.tell import publish

log = logging.getLogger(__name__)


def cancel_orphans(home: Home, abandoned: Callable[[Job], bool]) -> list[str]:
    """Cancels this home's jobs that nobody waits for, and returns their names."""
    jobs = _jobs_in(RunFolder.all_in(home))
    orphans = [job for job in jobs if not job.ending() and (not job.is_ours or abandoned(job))]
    for job in orphans:
        cancel(job)
    names = [job.name for job in orphans if job.is_ours]
    distinct = {each.model_dump_json(): each for each in (job.cluster for job in jobs)}
    for cluster in distinct.values():
        try:
            active = active_job_names(home, cluster)
            # Listed after asking, so that a job made in between is not taken for a stray.
            waited_for = {job.name for job in _jobs_in(RunFolder.all_in(home)) if not job.ending()}
            cancel_by_name(home, cluster, active - waited_for)
            names += sorted(active - waited_for)
        except ScalewatchError as error:
            log.warning("Cluster %s is left for next time: %s", cluster.name, error)
    _keep_their_results(orphans)
    return list(dict.fromkeys(names))


def keep_results(run: Run, *, has_plan: bool) -> None:
    """Stores a stopped run's results. Where it has a plan, each case that is left gets a row."""
    try:
        if has_plan:
            collect(run)
        wind_up(run)
    except UnreachableError as error:
        log.warning("%s is left for next time: %s", run.folder, error)
    else:
        run.mark_finished()
        publish_stopped(run)


def publish_stopped(run: Run) -> None:
    """Shows a run whose `publish` task will never start."""
    try:
        publish(run)
    except ScalewatchError as error:
        log.warning("The report is left for the next run: %s", error)


def sync(home: Home, studies: Iterable[Study]) -> None:
    """Exchanges rows with each study's branch, and shows those that came in the home's report."""
    from scalewatch.report.site import write_site

    problems = []
    shared = list(filter(None, (SharedStudy.of(home, study) for study in studies)))
    for each in shared:
        try:
            each.push()
        except ScalewatchError as error:
            problems.append(str(error))
    if shared:
        write_site(home, home.report, keep_unchanged=True)
    if problems:
        raise UnreachableError("\n".join(problems))


def _jobs_in(runs: Iterable[RunFolder]) -> list[Job]:
    return [Job.load(folder.path) for run in runs for folder in run.jobs()]


def _keep_their_results(jobs: list[Job]) -> None:
    for folder in {job.files.run for job in jobs}:
        if folder.run.exists():  # A public operator's job has no run.
            salvage(Run.load(folder.path))
