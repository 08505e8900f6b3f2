"""Cancelling the jobs that nobody waits for, and pruning old job folders."""

import logging
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from scalewatch.clusters.jobs import active_job_names, cancel, cancel_by_name, remove
from scalewatch.clusters.submission import SUBMISSION_FILE, Job
from scalewatch.model.errors import ScalewatchError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.workflow.measure.collect import collect, salvage
from scalewatch.workflow.runs.run import RUN_FILE, Run

log = logging.getLogger(__name__)


def cancel_orphans(home: Home, abandoned: Callable[[Job], bool]) -> list[str]:
    """Only jobs of this home are touched. Returns their names."""
    jobs = _jobs_in(home.jobs.glob("*/*"))
    orphans = [job for job in jobs if not job.ending() and abandoned(job)]
    for job in orphans:
        cancel(job)
    names = [job.name for job in orphans]
    distinct = {each.model_dump_json(): each for each in (job.cluster for job in jobs)}
    for cluster in distinct.values():
        try:
            active = active_job_names(home, cluster)
            # Listed after asking, so that a job made in between is not taken for a stray.
            waited_for = {job.name for job in _jobs_in(home.jobs.glob("*/*")) if not job.ending()}
            cancel_by_name(home, cluster, active - waited_for)
            names += sorted(active - waited_for)
        except ScalewatchError as error:
            log.warning("Cluster %s is left for next time: %s", cluster.name, error)
    _keep_their_results(orphans)
    return list(dict.fromkeys(names))


def keep_results(run: Run, *, has_plan: bool) -> None:
    """Of a run that was stopped. Where it has a plan, each case that is left gets its row too."""
    try:
        if has_plan:
            collect(run)
        salvage(run)
    except UnreachableError as error:
        log.warning("%s is left for next time: %s", run.folder, error)
    else:
        run.mark_finished()


def prune(home: Home, days: float) -> int:
    """Remove the runs that nothing has touched for this long. Returns how many."""
    pruned = 0
    for folder in home.jobs.glob("*/[!.]*/"):
        jobs = _jobs_in([folder])
        touched = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
        if time.time() - touched > days * 86400 and all(job.ending() for job in jobs):
            try:
                for job in jobs:
                    remove(job)
            except ScalewatchError as error:
                log.warning("%s is left for next time: %s", folder, error)
                continue
            shutil.rmtree(folder)
            pruned += 1
    return pruned


def _jobs_in(run_folders: Iterable[Path]) -> list[Job]:
    files = (file for folder in run_folders for file in folder.glob(f"*/{SUBMISSION_FILE}"))
    return [Job.load(file.parent) for file in files]


def _keep_their_results(jobs: list[Job]) -> None:
    for folder in {job.folder.parent for job in jobs}:
        if (folder / RUN_FILE).exists():  # A public operator's job has no run.
            salvage(Run.load(folder))
