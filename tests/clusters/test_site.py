"""A real Slurm with a computing centre's rules, and the real Lmod."""

import json
import os
import re
import subprocess

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.limits import live_refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.model.placement import Placement
from scalewatch.model.records import JobRecord, LaunchRecord, RunRecord
from support import needs
from support.jobs import output_of, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]

LMOD = "/usr/share/lmod/lmod/init/bash"
BUILD = 'echo "$SLURM_JOB_PARTITION" >partition; cp partition costs.sh "$SCALEWATCH_PREFIX"'


@pytest.fixture
def heat(site):
    """The `cluster` section of a project that names its account."""
    return lambda **keys: site.cluster(account="heat", **keys)


@pytest.mark.parametrize(
    ("ranks", "keys", "cpus"),
    [
        (2, {}, "0-3"),
        (2, {"launcher": "srun --cpu-bind=cores"}, "0-3"),
        (8, {}, "0-7"),
        (2, {"sbatch_options": "--hint=multithread"}, "0-1"),
        (2, {"sbatch_options": "--threads-per-core=2"}, "0-1"),
        (2, {"launcher": "srun --threads-per-core=2"}, "0-1"),
    ],
)
def test_ranks_get_whole_cores_unless_the_study_wants_threads(make_job, heat, ranks, keys, cpus):
    cluster, placement = heat(**keys), Placement(ranks_per_node=ranks)
    launch = " ".join(launcher_arguments(Cluster(**cluster), placement))
    job = make_job(f"{launch} true && scontrol -d show job $SLURM_JOB_ID", cluster, placement)

    assert run(job).state == "completed", output_of(job)
    assert re.search(r"CPU_IDs=(\S+)", output_of(job))[1] == cpus


@pytest.mark.parametrize(("qos", "limit"), [(None, "20:00"), ("long", "50:00")])
def test_a_derived_time_limit_stays_within_the_qos(make_job, heat, qos, limit):
    job = make_job("squeue -h -j $SLURM_JOB_ID -o %l", heat(qos=qos), expected_seconds=12000)
    assert (run(job).state, output_of(job)) == ("completed", f"{limit}\n")


@pytest.mark.parametrize("keys", [{"time_limit": "55m"}, {"sbatch_options": "--time=55"}])
def test_a_time_limit_that_slurm_would_leave_waiting_for_ever_is_refused(heat, home, keys):
    cause = live_refusal(home, Cluster(**heat(qos="long", **keys)), Placement())
    assert re.fullmatch(r'asks for 55 minutes .*, but QOS "long" allows 50', cause)


@pytest.mark.parametrize("limits_are_hidden", [False, True])
def test_a_missing_account_is_no_full_queue(make_job, site, wrap, limits_are_hidden):
    if limits_are_hidden:
        wrap("sacctmgr", "exit 1")
        wrap("squeue", "true")
    ending = run(make_job("true", site.cluster()))

    assert ending.state == "refused"
    assert "AssocMaxSubmitJobLimit" in ending.reason
    assert "set cluster.account" in ending.reason


def test_an_account_whose_queue_is_full_waits(make_job, site, heat):
    def allow(count):
        where = ("user", "where", "account=heat")
        site.run("sacctmgr", "--immediate", "modify", *where, "set", f"MaxSubmitJobs={count}")

    allow(1)
    try:
        first, second = make_job("sleep 100", heat()), make_job("true", heat())
        jobs.start(first)
        jobs.start(second)
        assert "queue is full" in jobs.poll([second])[second.name].reason
        jobs.cancel(first)
        assert run(second).state == "completed"
    finally:
        allow(-1)


def test_doctor_finds_that_a_gpu_partition_refuses_builds_and_passes_what_then_runs(
    library, heat, home
):
    library.commit()
    library.study["source"]["build"] = BUILD
    library.study["matrix"] = {"device": ["cpu", "cuda"]}
    library.study["cluster"] = heat(partition="gpu", per_device={"cpu": {"partition": "urgent"}})
    refused = library.scalewatch("doctor", library.save())
    assert refused.code == 2
    assert re.search(r"failed +build .*QOSMinGRES.*cluster.for_builds", refused.out)

    library.study["cluster"]["for_builds"] = {"partition": "main", "env": {"TOKEN": "hush"}}
    passed = library.scalewatch("doctor", library.save())
    assert passed.code == 0, passed.out
    assert re.search(r"ok +build ", passed.out)
    assert re.search(r"ok +locks .* holds on n\d and n\d", passed.out)

    assert library.run().code == 0
    assert {job.state for job in library.stored(JobRecord)} == {"completed"}
    assert [file.read_text() for file in home.path.glob("builds/*/*/partition")] == ["main\n"]
    assert "hush" not in library.stored(RunRecord)[0].definition
    recorded = json.loads(library.stored(LaunchRecord)[0].environment)
    assert (recorded["whole_cores"], recorded["nodes"][0]) == ("yes", "n")


def test_doctor_tries_each_variant(library, heat):
    library.commit()
    library.study["cluster"] = heat()
    library.study["variants"] = {
        "good": {},
        "unloadable": {"setup": "cat no-module"},
        "slow": {"cluster": {"time_limit": "30m"}},
    }
    done = library.scalewatch("doctor", library.save())

    assert done.code == 2
    assert re.search(r"ok +launch +\[good\]", done.out)
    assert re.search(r"failed +set-up +\[unloadable\]", done.out)
    assert re.search(r'failed +limits +\[slow\] .*QOS "normal" allows 20', done.out)
    assert not re.search(r"failed.*\[good\]", done.out)


def test_a_job_gets_what_loaded_modules_have_set_but_not_their_secrets(library, tmp_path):
    if not os.access(LMOD, os.R_OK):
        needs.missing("Lmod is not installed")
    modules = tmp_path / "modules"
    modules.mkdir()
    (modules / "base.lua").write_text(
        'setenv("EBPYTHONPREFIXES", "a")\npushenv("BASE_FLAVOUR", "b")\nsetenv("BASE_TOKEN", "c")\n'
    )
    (modules / "tools").write_text("#%Module\nprepend-path -d , TOOLS_PLUGINS d\n")
    (modules / "solver.lua").write_text('depends_on("base", "tools")\n')
    library.commit()
    seen = tmp_path / "seen"
    library.set_machine(f'echo "$EBPYTHONPREFIXES $BASE_FLAVOUR $BASE_TOKEN$TOOLS_PLUGINS" >{seen}')
    shell = f'. {LMOD}; module use {modules}; module load solver; exec "$@"'
    command = ["scalewatch", "run", library.save(), "--no-report"]

    assert subprocess.call(["bash", "-c", shell, "bash", *command]) == 0
    assert seen.read_text() == "a b d\n"
