"""What a command says and exits with, and when an order is finished."""

import json
from unittest.mock import patch

import pytest

from scalewatch.airflow.job_log import describe
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import RunFolder
from scalewatch.model.records import Measurement
from scalewatch.study.file import load_study
from scalewatch.workflow.jobs.attempts import finishes_its_order
from scalewatch.workflow.jobs.build import build
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.measure.stages import measure
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.see.status import status_of
from support.runs import open_run
from support.simulated_cluster import Fault, in_turn

SCRIPT = """\
import os
from perun import monitor

for name in ("first", "second", "third"):
    if name == os.environ.get("DIES_BEFORE"):
        raise SystemExit("no input")
    monitor(name)(int)()
"""


@pytest.mark.parametrize(
    ("faults", "answers"),
    [
        ([], [True]),
        (["timeout"], [True]),
        (["preempted"], [False, True]),
        (["node_failure"] * 3, [False, False, True]),
        ([Fault("out_of_memory", after=1)], [False, True]),
        ([Fault("completed", after=1)], [False, True]),
    ],
)
def test_a_trigger_hears_that_an_order_is_finished_when_no_job_follows(simulated, faults, answers):
    simulated.study["benchmarks"] = [simulated.benchmark(name) for name in "abc"]
    simulated.commit()
    simulated.cluster.fault = in_turn(*faults, then=None)
    run, heard = open_run(simulated.home, load_study(simulated.save()), "r"), []
    for job in measure(run, plan(run)[0].key):
        simulated.cluster.perform(job)
        heard.append(finishes_its_order(job))
    assert heard == answers


def test_launches_of_a_commit_that_did_not_build_leave_no_order_unfinished(simulated):
    simulated.study["source"]["build"] = "true"
    old, new = simulated.commit(builds=False), simulated.commit()
    run = open_run(simulated.home, load_study(simulated.save()), "r", commit=new, base=old)
    drive([build(run)])
    simulated.cluster.perform(job := next(measure(run, plan(run)[0].key)))
    assert finishes_its_order(job)


@pytest.mark.parametrize("words", [("bisect", "{good}", "HEAD"), ("backfill", "{good}..HEAD")])
def test_an_interrupted_command_is_resumed_only_while_its_refs_mean_the_same(simulated, words):
    good = simulated.commit()
    simulated.commit()
    command = [word.format(good=good) for word in words]
    with patch("scalewatch.workflow.jobs.loop.start", side_effect=KeyboardInterrupt):
        assert [simulated.command(*command).code for _ in range(2)] == [130, 130]
    assert len(status_of(simulated.home).runs) == 1
    head = simulated.commit(solve=2)
    done = simulated.command(*command)
    assert head[:10] in done.out, done
    assert simulated.stored(Measurement, commit=head)


@pytest.mark.parametrize(
    "command",
    [
        ("run",),
        ("run", "--trial"),
        ("compare", "HEAD~1", "HEAD"),
        ("backfill", "..HEAD"),
        ("bisect", "HEAD~1", "HEAD"),
        ("explain", "HEAD~1", "HEAD"),
    ],
)
def test_a_command_that_could_measure_nothing_exits_with_3(simulated, command):
    simulated.commit(), simulated.commit()
    simulated.cluster.fault = "no_device"
    assert simulated.command(*command).code == 3


def test_a_backfill_with_nothing_left_to_do_is_fine(simulated):
    simulated.with_history()
    assert simulated.command("backfill", "..HEAD").code == 0


def test_a_refused_explanation_leaves_no_run(simulated):
    simulated.study["benchmarks"] = [
        simulated.benchmark(name, matrix={"nodes": nodes}) for name, nodes in (("a", 1), ("b", 2))
    ]
    simulated.commit()
    done = simulated.command("explain", "--nodes", 1, "--nodes", 2)
    assert (done.code, "no case that runs on both" in done.err) == (2, True)
    assert status_of(simulated.home).runs == []


def test_an_unfinished_trial_of_an_earlier_release_stops_nothing_and_stays_unstored(simulated):
    simulated.commit()
    with patch("scalewatch.workflow.measure.collect.collect", side_effect=KeyboardInterrupt):
        assert simulated.run("--trial").code == 130
    [folder] = RunFolder.all_in(simulated.home)
    old = json.loads(folder.run.read_text()) | {"kind": "history", "trial": True}
    folder.run.write_text(json.dumps({k: old[k] for k in old.keys() - {"request", "study_path"}}))
    assert simulated.run().code == 0
    assert [run.kind for run in status_of(simulated.home).runs] == ["trial"]
    assert not simulated.stored(Measurement, run_id=old["id"])


def test_a_failures_error_shows_once_and_before_it_is_confirmed(simulated):
    simulated.with_history()
    simulated.commit(solve="broken")
    progress = simulated.command("run").err
    assert progress.count("failed: solve") == 1
    assert progress.index("failed: solve") < progress.index("confirm ")


@pytest.mark.slow
def test_a_failed_build_is_not_called_completed_and_shows_its_error(library):
    library.study["source"]["build"] = "echo no compiler; exit 1"
    library.commit()
    progress = library.command("run", "--trial").err
    assert ("build: failed" in progress, "completed" in progress) == (True, False)
    assert "no compiler" in progress
    job, *_ = [Job.load(each.path) for run in RunFolder.all_in(library.home) for each in run.jobs()]
    assert "ended: failed" in describe(job, job.ending())  # As a task's log has it.


@pytest.mark.slow
def test_a_perun_script_that_dies_says_how_many_known_cases_never_ran(library):
    library.file.with_name("script.py").write_text(SCRIPT)
    benchmarks = [{"name": "all", "perun": "script.py", "rounds": 1, "warmup": 0}]
    library.study = {"name": "lib", "benchmarks": benchmarks}
    assert library.command("run").code == 0
    library.study["cluster"] = {"env": {"DIES_BEFORE": "second"}}
    for options in (["--trial"], []):
        done = library.command("run", *options)
        assert "2 of its 3 known cases never ran (second, third)" in done.out, done
