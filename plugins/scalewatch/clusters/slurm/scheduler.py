"""Jobs as Slurm batch jobs, found again by name."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from scalewatch.clusters.folders import Folders, working_folder
from scalewatch.clusters.marks import Marks
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.queue_index import state_folder
from scalewatch.clusters.scheduler import Submitted
from scalewatch.clusters.script import time_limit
from scalewatch.clusters.slurm import batch
from scalewatch.clusters.slurm.client import Client, RefusalError
from scalewatch.clusters.slurm.offer import Offer
from scalewatch.clusters.slurm.partitions import Partition
from scalewatch.clusters.slurm.policy import with_advice
from scalewatch.clusters.slurm.settings import SlurmCluster, settings_of
from scalewatch.clusters.slurm.states import SlurmJob, explained
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.folders import JobFolder
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.probe.results import RESULTS_FOLDER, read_cases

# How long a shared file system and the accounting may lag behind a job's end.
_SETTLING_SECONDS = 60
_QUEUE_FULL = re.compile(r"(Max|Grp)Submit")
_NO_SUCH_NODES = re.compile(r"generic resource|node configuration|gres", re.IGNORECASE)
_TOO_LONG = re.compile("MaxWallDuration|violates accounting/QOS policy")
_SHORTENED = "its time limit was lowered to what the site allows"
_LOST = "Slurm has forgotten it, and it left no exit code"


class Slurm:
    def __init__(self, home: Home, cluster: SlurmCluster) -> None:
        self._home, self._cluster = home, cluster
        self._client = Client(cluster)
        self.folder = state_folder(home, "slurm", cluster.ssh, self._client.federated)
        self._offer = Offer(cluster, self._client, self.folder)
        self.files = Folders(home, cluster, self.folder)
        self.file_pace = self.files.file_pace
        self.pace = Pace(self.folder / "pace.json")
        self.capacity = cluster.max_queued_jobs
        self.one_at_a_time = False

    @staticmethod
    def refusal(cluster: SlurmCluster, placement: Placement) -> str | None:
        return None

    def live_refusal(self, placement: Placement) -> str | None:
        return self._offer.refusal(placement)

    def trial_refusal(self, job: Job) -> str | None:
        """What sbatch would say. It costs the controller a scheduling pass."""
        if self._offer.lacks_device(job.placement):
            return None
        self._offer.learn_limits()
        try:
            self._client.test_submit(self._options(job))
        except RefusalError as refusal:
            if self._is_queue_full(str(refusal)):
                return None
            return f"asks for {job.placement.label}, but sbatch says: {with_advice(str(refusal))}"
        return None

    def script(self, job: Job) -> str:
        return batch.batch_script(job, None)

    def submit(self, job: Job, *, again: bool) -> JobStatus:
        if again and (earlier := self._find(job)):
            return JobStatus(state="pending", scheduler_id=earlier)
        lack = self._offer.lacks_device(job.placement)
        # A site may route a job to its GPUs, so only a slice that no node has is not even tried.
        if lack and job.placement.device.startswith("mig-"):
            return JobStatus(state="no_device", reason=lack)
        self.files.send(job, batch.batch_script(job, self._partition(job)))
        options = self._options(job)
        try:
            number = self._client.submit(working_folder(job), options, job.secret_names)
        except RefusalError as refusal:
            if _TOO_LONG.search(str(refusal)):
                self._offer.learn_limits()
                if self._options(job) != options:
                    return self.submit(job, again=False)
            if self._is_queue_full(str(refusal)):
                return JobStatus(state="held", reason=f"the site's queue is full: {refusal}")
            if lack and _NO_SUCH_NODES.search(str(refusal)):
                return JobStatus(state="no_device", reason=lack)
            reason = f"sbatch refused it: {with_advice(str(refusal))}"
            return JobStatus(state="refused", reason=reason)
        return JobStatus(state="pending", scheduler_id=number)

    def _options(self, job: Job) -> list[str]:
        return list(chain(*batch.job_options(job, self._partition(job))))

    def _partition(self, job: Job) -> Partition | None:
        return self._offer.partition(time_limit(job))

    def _is_queue_full(self, refusal: str) -> bool:
        """Tells a full queue from an account that may submit nothing, which Slurm words alike."""
        if "AssocMaxSubmit" not in refusal:
            return bool(_QUEUE_FULL.search(refusal))
        if self._offer.bars_account():
            return False
        self.pace.spend()
        listed, now = self._client.queue()
        # The job that filled the queue may have ended since sbatch answered.
        return any(not job.ending or now - (job.end or 0) < _SETTLING_SECONDS for job in listed)

    def _find(self, job: Job) -> str | None:
        """Finds the id of an earlier submission.

        sbatch can fail, or its caller can die, and the job still get through.
        """
        if noted := self._client.noted_id(working_folder(job)):
            return noted
        self.pace.spend()
        queued = [each.id for each in self._client.queue()[0] if each.name == job.name]
        if found := min(queued, key=int, default=None):
            return found
        if ran := self.files.read_marks([job])[job.name].scheduler_id:
            return ran
        self.pace.spend()
        # Without a start, sacct looks back only to midnight.
        accounted = self._client.accounted(f"--name={shlex.quote(job.name)} --starttime=now-7days")
        return accounted[0].id if accounted else None

    def status_without_asking(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        news = {}
        all_marks = self.files.read_marks([job for job, _ in submitted])
        for job, known in submitted:
            marks = all_marks[job.name]
            if marks.started_at:
                done = marks.exit_code == 0 and _has_nothing_to_ask(job)
                news[job.name] = marks.status(known, "completed" if done else "running")
        return news

    def ask(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        listed, now = self._client.queue()
        queued = self._one_for_each(submitted, listed)
        marks = self.files.read_marks([job for job, _ in submitted])
        accounted = self._accounts(submitted, queued)
        news, stuck = {}, []
        for job, known in submitted:
            account = (accounted or {}).get(known.scheduler_id)
            if not job.cluster.exclusive and account:
                account = replace(account, energy=None)  # It would include other jobs' energy.
            found = queued.get(job.name) or account
            if not found:
                news[job.name] = marks[job.name].status_by_exit_code(known, _LOST)
                continue
            awaits_energy = job.cluster.exclusive and accounted is not None and not account
            if _is_settling(found, marks[job.name], now, awaits_energy):
                continue
            found = replace(found, energy=account.energy if account else None)
            news[job.name] = found.status(known, marks[job.name])
            if not found.stuck(known):
                continue
            if self._shorten(job, found, known):
                news[job.name] = marks[job.name].status(known, "pending", _SHORTENED)
            else:
                stuck.append(found.id)
                news[job.name] = self._with_limit(job, news[job.name])
        if stuck:
            self._client.cancel_ids(stuck)
        return self._explained([job for job, _ in submitted if job.name in news], news)

    def _shorten(self, job: Job, found: SlurmJob, known: JobStatus) -> bool:
        """Fits the time limit that we chose to the site's, where Slurm lets the job wait."""
        if not _TOO_LONG.search(found.reason) or known.reason == _SHORTENED:
            return False
        offer = Offer(settings_of(job), self._client, self.folder)
        offer.learn_limits()
        most = (partition := offer.partition()) and partition.max_minutes
        return bool(most and not offer.own_minutes and self._client.shorten(found.id, most))

    def _with_limit(self, job: Job, status: JobStatus) -> JobStatus:
        """Adds the figures to a refusal, since Slurm names only the kind of limit."""
        cause = Slurm(self._home, settings_of(job)).live_refusal(job.placement)
        reason = f"{status.reason}; it {cause}" if cause else with_advice(status.reason)
        return status.model_copy(update={"reason": reason})

    def _explained(self, jobs: Sequence[Job], news: dict[str, JobStatus]) -> dict[str, JobStatus]:
        vague = [job for job in jobs if news[job.name].state in ("failed", "cancelled", "lost")]
        outputs = self.files.tails(vague, JobFolder.output)
        return news | {name: explained(news[name], output) for name, output in outputs.items()}

    def _one_for_each(
        self, submitted: Sequence[Submitted], listed: Sequence[SlurmJob]
    ) -> dict[str, SlurmJob]:
        """Picks each job's entry in the queue.

        Cancels twins, which an sbatch leaves that timed out and got through much later.
        """
        by_name = defaultdict(list)
        for each in listed:
            by_name[each.name].append(each)
        chosen, twins = {}, []
        for job, known in submitted:
            for each in by_name[job.name]:
                if each.id == known.scheduler_id:
                    chosen[job.name] = each
                elif not each.ending:
                    twins.append(each.id)
        if twins:
            self._client.cancel_ids(twins)
        return chosen

    def _accounts(
        self, submitted: Sequence[Submitted], queued: dict[str, SlurmJob]
    ) -> dict[str | None, SlurmJob] | None:
        """By id, the accounted endings of jobs that squeue has lost or that have an energy."""
        names = {
            known.scheduler_id or "": job.name
            for job, known in submitted
            if job.name not in queued or (job.cluster.exclusive and queued[job.name].ending)
        }
        if not names:
            return {}
        self.pace.spend()
        rows = self._client.accounted(f"--jobs={shlex.quote(','.join(names))}")
        if rows is None:
            return None
        # It can go on saying RUNNING or REQUEUED of a job that is gone. Ids are used again, and a
        # very short job is called "allocation" at first.
        return {
            row.id: row
            for row in rows
            if row.ending and row.name in (names.get(row.id), "allocation")
        }

    def cancel(self, names: Collection[str]) -> None:
        self._client.cancel_named(names)

    def active_names(self) -> set[str]:
        self.pace.spend()
        return {
            each.name
            for each in self._client.queue()[0]
            if self._home.made_job(each.name) and not each.ending and each.state != "COMPLETING"
        }


def _has_nothing_to_ask(job: Job) -> bool:
    """Whether an exit code of 0 is the whole story.

    When a node fails, the probe may record its launch as failed and exit before Slurm's signal
    arrives. And only Slurm knows the energy of an exclusive job.
    """
    if job.cluster.exclusive or job.cluster.ssh:
        return False
    launches = Path(working_folder(job), RESULTS_FOLDER).expanduser().glob("*/")
    try:
        return all(case.status != "failed" for folder in launches for case in read_cases(folder))
    except (ValueError, TypeError, KeyError):
        return False


def _is_settling(found: SlurmJob, marks: Marks, now: int, awaits_energy: bool) -> bool:
    awaits_files = found.ending == "completed" and marks.exit_code is None
    recent = found.ending is not None and now - (found.end or 0) < _SETTLING_SECONDS
    return recent and (awaits_files or awaits_energy)
