"""How seldom the scheduler is asked, at the real pace."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.clusters import jobs, pace
from scalewatch.clusters.pace import Pace
from support.jobs import ending_of, status_of, wait_until

WATCHER = """
import sys, time
from pathlib import Path
from scalewatch.clusters import jobs
mine = [jobs.Job.load(Path(folder)) for folder in sys.argv[1:]]
for job in mine:
    jobs.start(job)
until = time.monotonic() + 20
while time.monotonic() < until:
    for job in mine:
        assert jobs.poll([job])[job.name].state == "pending"
    time.sleep(0.5)
"""


class Clock:
    now = 1e9

    def time(self):
        return self.now


@pytest.fixture
def calls(wrap, tmp_path):
    """The status calls so far, as (time, program)."""
    log = tmp_path / "calls"
    log.touch()
    for program in ("squeue", "sacct", "sinfo", "scontrol"):
        wrap(program, f'echo $(date +%s.%N) {program} >>{log}; exec "$real" "$@"')
    return lambda: [(float(t), name) for t, name in map(str.split, log.read_text().splitlines())]


def busiest_minute(times):
    return max((sum(start <= t < start + 60 for t in times) for start in times), default=0)


@given(steps=st.lists(st.tuples(st.floats(0, 15), st.booleans(), st.booleans()), max_size=80))
def test_no_minute_holds_more_than_eleven_paced_calls(tmp_path_factory, steps):
    paced, clock, times = Pace(tmp_path_factory.mktemp("pace") / "pace.json"), Clock(), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pace, "time", clock)
        for pause, news, needs_accounting in steps:
            clock.now += pause
            if news:
                paced.hurry()
            for _ in range(paced.due() * (1 + needs_accounting)):
                paced.spend()
                times.append(clock.now)
    assert busiest_minute(times) <= 11


def test_waits_double_after_news_up_to_ten_seconds(tmp_path, monkeypatch):
    paced, clock, seconds = Pace(tmp_path / "pace.json"), Clock(), []
    monkeypatch.setattr(pace, "time", clock)
    paced.hurry()
    for second in range(45):
        if paced.due():
            paced.spend()
            seconds.append(second)
        clock.now += 1
    assert seconds == [0, 1, 2, 4, 10, 20, 30, 40]


@pytest.mark.slow
def test_200_waiting_jobs_in_four_processes_cost_at_most_12_calls_a_minute(
    make_job, slurm, calls, home
):
    waiting = [make_job("true", slurm.cluster(sbatch_options="--hold")) for _ in range(200)]
    watchers = [
        subprocess.Popen([sys.executable, "-c", WATCHER, *(job.folder for job in waiting[n::4])])
        for n in range(4)
    ]
    assert [watcher.wait() for watcher in watchers] == [0] * 4
    times = [time for time, _ in calls()]

    assert 3 <= busiest_minute(times) <= 12
    assert {status_of(job).reason for job in waiting} == {"JobHeldUser"}
    queued = slurm.active_jobs(home)
    assert len(queued) == 200
    slurm.run("scancel", *(number for number, *_ in queued))
    wait_until(lambda: {status.state for status in jobs.poll(waiting).values()} == {"cancelled"})


@pytest.mark.slow
def test_a_job_that_went_well_is_noticed_without_asking(make_job, slurm, calls, monkeypatch):
    monkeypatch.setattr(Pace, "due", lambda self: False)
    job = make_job("true", slurm.cluster())
    jobs.start(job)
    assert ending_of(job).state == "completed"
    # It tells of the partition's limits, before the first submission.
    assert [program for _, program in calls()] == ["sinfo"]


@pytest.mark.slow
def test_the_cap_holds_across_studies_and_processes(make_job, slurm, home):
    held = slurm.cluster(sbatch_options="--hold", max_queued_jobs=3)
    made = [make_job("true", held | {"name": f"study-{n % 2}"}) for n in range(8)]
    start = "import sys, pathlib; from scalewatch.clusters import jobs; "
    start += "jobs.start(jobs.Job.load(pathlib.Path(sys.argv[1])))"
    starters = [subprocess.Popen([sys.executable, "-c", start, job.folder]) for job in made]
    assert [starter.wait() for starter in starters] == [0] * 8
    states = sorted(status.state for status in jobs.poll(made).values())
    assert states == ["held"] * 5 + ["pending"] * 3
    assert len(slurm.active_jobs(home)) == 3
