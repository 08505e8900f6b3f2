"""`scalewatch run` as its own process, with real timing under real MPI."""

import json
import signal
from pathlib import Path

import pytest

import scalewatch
from scalewatch.clusters.submission import Job
from scalewatch.model.records import JobRecord, LaunchRecord, Measurement
from scalewatch.probe.results import RESULTS_FOLDER
from scalewatch.store.store import Store
from scalewatch.study.file import load_study
from scalewatch.workflow.housekeeping import cancel_orphans
from scalewatch.workflow.jobs.budget import jobs_of
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.measure.collect import collect
from scalewatch.workflow.measure.stages import measure
from scalewatch.workflow.pruning import Keep, prune
from scalewatch.workflow.runs.plan import plan
from support.gated import outcomes, start_run, wait_at_the_gate
from support.runs import open_run

pytestmark = pytest.mark.slow


def test_the_starter_study_gives_a_scaling_table_rows_and_a_report(scalewatch, tmp_path, home):
    folder = tmp_path / "mes études"
    assert scalewatch("init", folder).code == 0
    study = folder / "study.yaml"
    study.write_text(study.read_text().replace("max_time: 2s", "rounds: 2"))
    done = scalewatch("run", study)
    assert done.code == 0, done
    assert "1 node, 2 ranks, cpu" in done.out
    assert f"Report: {home.report / 'index.html'}" in done.out

    rows = Store(home).records(Measurement, "mes-études")
    times = {(row.scaling, row.ranks): row for row in rows if row.metric == "time"}
    assert times.keys() == {("strong", 1), ("strong", 2), ("weak", 1), ("weak", 2)}
    assert json.loads(times["weak", 2].params) == {"steps": 200_000}
    assert all(row.value > 0 and len(row.samples) == 2 for row in times.values())
    assert all(row.value or row.error for row in rows), "a null has its reason"
    environment = json.loads(Store(home).records(LaunchRecord, "mes-études")[-1].environment)
    assert "MPI" in environment["mpi"]


def test_after_a_kill_the_same_command_reattaches(gated):
    process = start_run(gated)
    process.kill()
    process.wait()
    gated.gate.touch()
    assert gated.run().code == 0
    assert gated.starts.read_text().split() == ["solve", "sort"]
    assert outcomes(gated) == [("solve", "ok"), ("sort", "ok")]
    assert len(gated.stored(JobRecord)) == 1


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_cancels_the_job_and_the_same_command_does_the_rest(
    gated, home, interruption
):
    process = start_run(gated)
    process.send_signal(interruption)
    assert process.wait() == 130
    (folder,) = home.jobs.glob("lib/*/sw-*")
    assert Job.load(folder).ending().state == "cancelled"
    gated.gate.touch()
    assert gated.run().code == 0
    assert gated.starts.read_text().split() == ["solve", "sort", "sort"]
    assert outcomes(gated) == [("solve", "ok"), ("sort", "ok")]


def test_editing_the_study_gives_up_its_unfinished_run(gated):
    process = start_run(gated)
    process.kill()
    process.wait()
    gated.study["benchmarks"].pop()
    assert gated.run().outcomes().keys() == {("solve", 1)}
    states = {Job.load(folder).ending().state for folder in gated.home.jobs.glob("lib/*/sw-*")}
    assert states == {"cancelled", "completed"}
    assert outcomes(gated) == [("solve", "ok")] * 2, "what the first had finished is kept"


def test_a_failed_node_costs_only_the_launch_that_it_cut_off(gated, slurm):
    gated.study["cluster"] = slurm.cluster()
    process = start_run(gated)
    ((job_id, _, _),) = slurm.jobs(gated.home)
    node = slurm.run("squeue", "--noheader", f"--jobs={job_id}", "--format=%N").strip()
    with slurm.without(node):  # Starting it again brings it back for the other tests.
        slurm.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
        wait_at_the_gate(gated, times=2)
    gated.gate.touch()
    assert process.wait() == 0
    assert outcomes(gated) == [("solve", "ok"), ("sort", "ok")]
    assert [job.state for job in gated.stored(JobRecord)] == ["node_failure", "completed"]
    assert gated.starts.read_text().count("solve") == 1


def test_a_sweep_over_slurm_nodes_gives_their_efficiency(library, slurm):
    library.commit()
    library.study |= {"cluster": slurm.cluster(), "matrix": {"nodes": [1, 2, 3, 4]}}
    assert library.run().code == 0
    table = scalewatch.read("scaling").sort_values("nodes")
    assert table["speedup"].tolist() == pytest.approx([1, 2, 3, 4], rel=1e-4)
    assert all(job.scheduler_id for job in library.stored(JobRecord))

    library.study["matrix"] = {"nodes": 9}
    refused = library.run()
    assert refused.code == 2
    assert 'matrix.nodes: asks for 9 nodes, but partition "main" has 4' in refused.err


def test_a_build_and_its_launches_travel_over_ssh(library, slurm, ssh, tmp_path):
    workdir = str(tmp_path / "it's remote")
    library.study["cluster"] = slurm.cluster(ssh=ssh.settings(), workdir=workdir)
    library.study["source"]["build"] = 'cp costs.sh "$SCALEWATCH_PREFIX"'
    library.commit("solve=7")
    done = library.run()
    assert (done.code, done.json[0]["value"]) == (0, 7), done
    assert list(Path(workdir).rglob("costs.sh"))


def test_a_missing_device_is_skipped_unless_it_is_required(library):
    library.commit()
    library.study["matrix"] = {"device": ["cpu", "mig-7g.999gb"]}
    assert library.run().code == 0
    (row,) = library.stored(Measurement, device="mig-7g.999gb")
    assert (row.status, row.value, row.testbed, bool(row.error)) == ("skipped", None, None, True)
    library.study["required_devices"] = "mig-7g.999gb"
    assert library.run().code == 3


def test_a_job_that_dies_in_its_set_up_fails_every_case_and_blames_none(library):
    library.commit()
    library.study["cluster"] = {"setup": "echo no such module; false"}
    done = library.run()
    assert (done.code, "no such module" in done.err) == (3, True)
    assert (outcomes(library), library.findings()) == ([("solve", "failed")], [])


@pytest.fixture
def opened(library, home):
    library.commit()
    library.study["benchmarks"].append(library.benchmark("sort"))
    run = open_run(home, load_study(library.save()), "r")
    return run, plan(run)[0].key


def test_repeating_a_step_stores_no_second_copy_but_clearing_it_measures_afresh(library, opened):
    run, key = opened
    for _ in range(2):
        drive([measure(run, key)])
        collect(run)
    assert len(outcomes(library)) == 2
    drive([measure(run.at_generation(1), key)])
    collect(run)
    assert len({row.launch_id for row in library.stored(Measurement)}) == 4


def test_collect_goes_by_the_plan_even_if_nothing_was_measured(library, opened):
    collect(opened[0])
    assert outcomes(library) == [("solve", "failed"), ("sort", "failed")]


def test_a_truncated_result_file_is_named_and_costs_its_case_only(library, opened):
    run, key = opened
    drive([measure(run, key)])
    file = min((jobs_of(run)[0].folder / RESULTS_FOLDER).glob("*/case-*.json"))
    file.write_bytes(file.read_bytes()[:20])
    collect(run)
    assert outcomes(library) == [("solve", "failed"), ("sort", "ok")]
    assert str(file) in library.stored(Measurement, status="failed")[0].error


def test_housekeeping_cancels_only_abandoned_jobs_and_prunes_no_unfinished_run(gated, home):
    process = start_run(gated)
    assert cancel_orphans(home, lambda job: False) == []
    assert list(prune(home, Keep(0)).spared.values()) == ["a job of it has not ended"]
    process.kill()
    process.wait()
    assert len(cancel_orphans(home, lambda job: True)) == 1
    assert [job.state for job in gated.stored(JobRecord)] == ["cancelled"]
    assert list(prune(home, Keep(0)).spared.values()) == ["it is unfinished"]
