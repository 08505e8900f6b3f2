"""Making jobs and waiting for them."""

import itertools
import time

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job
from scalewatch.model.placement import Placement

DEADLINE = 120


def wait_until(condition, seconds=DEADLINE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return value


def status_of(job):
    return jobs.poll([job])[job.name]


def wait_for_state(job, state):
    wait_until(lambda: (status := status_of(job)).state == state or status.ended)
    assert status_of(job).state == state, (status_of(job), output_of(job))


def ending_of(job):
    wait_until(lambda: status_of(job).ended)
    return job.ending()


def run(job):
    jobs.start(job)
    return ending_of(job)


def output_of(job):
    return jobs.read_output(job, 0).decode()


@pytest.fixture
def quick_pace(monkeypatch):
    """Status calls follow each other at once, so that no test waits for its turn."""
    real = Pace.__init__
    quick = {"burst": 1000, "period": 0.3, "shortest": 0.1}
    monkeypatch.setattr(Pace, "__init__", lambda self, file, **_: real(self, file, **quick))


@pytest.fixture
def make_job(home):
    """A saved job, from a bash line or from arguments. It is cancelled when the test ends."""
    numbers, made = itertools.count(), []

    def make(command, cluster=None, placement=None, **fields):
        number = next(numbers)
        job = Job(
            name=f"{home.job_prefix}{number}",
            home=home,
            folder=home.jobs / "Zoë's study" / 'run "1" $HOME 5%j' / str(number),
            cluster=Cluster.model_validate(cluster or {}),
            placement=placement or Placement(),
            command=("bash", "-c", command) if isinstance(command, str) else command,
            **fields,
        )
        job.save()
        made.append(job)
        return job

    yield make
    for job in made:
        jobs.cancel(job)
