import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support import needs
from support.probe_jobs import python39
from support.repository import Repository

pytestmark = pytest.mark.slow


@pytest.fixture
def doctor(tmp_path):
    def examine(cluster, *options, **sections):
        (tmp_path / "suite.py").write_text("def nothing(benchmark): benchmark(int)")
        benchmark = {"name": "nothing", "python": "suite.py:nothing"}
        study = {"name": "s", "cluster": cluster, "benchmarks": [benchmark], **sections}
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
        command = ["scalewatch", "doctor", tmp_path / "study.yaml", *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done.returncode, re.sub(" +", " ", done.stdout)

    return examine


def test_a_sound_cluster_passes_every_check_and_nothing_is_left(doctor, slurm, ssh, home, tmp_path):
    library = Repository(tmp_path / "library")
    head = library.commit("First", {"a": "1"})
    cluster = slurm.cluster(ssh=ssh.settings(), python=sys.executable)
    source = {"repository": str(tmp_path / "library")}
    code, printed = doctor(cluster, matrix={"nodes": [1, 4]}, source=source)
    assert code == 0, printed
    subjects = "source connection scheduler limits python launch devices"
    assert re.findall(r"^ok (\S+)", printed, re.MULTILINE)[:7] == subjects.split()
    assert head[:10] in printed
    assert "`srun` starts 2 ranks on 2 nodes, with MPICH" in printed
    assert " sensors " in printed
    assert list(home.jobs.glob("*/*")) == []


def test_a_wrong_mpi_flag_gets_the_one_that_works(doctor, slurm):
    code, printed = doctor(slurm.cluster(launcher="srun"), matrix={"nodes": 2})
    assert code == 2
    assert "`srun` starts 2 worlds of size 1, not one of 2 ranks" in printed
    assert "set `launcher: srun --mpi=pmi2` under cluster" in printed


def test_open_mpi_gets_pmix(doctor, slurm):
    python = str(Path(needs.program("prterun")).with_name("python"))
    cluster = slurm.cluster(launcher="srun --mpi=pmi2", python=python)
    code, printed = doctor(cluster, matrix={"nodes": 2})
    assert code == 2
    assert "set `launcher: srun --mpi=pmix` under cluster" in printed


def test_limits_and_missing_devices_are_told_apart(doctor, slurm):
    matrix = {"nodes": [1, 9], "device": ["cpu", "mig-1g.5gb"]}
    code, printed = doctor(slurm.cluster(), matrix=matrix)
    assert code == 2
    assert 'failed limits the study asks for 9 nodes, but partition "main" has 4' in printed
    assert 'warning devices mig-1g.5gb: partition "main" has no mig-1g.5gb device' in printed


def test_an_option_that_sbatch_would_refuse_is_named(doctor, slurm):
    code, printed = doctor(slurm.cluster(constraint="quantum"))
    assert code == 2
    assert "but sbatch says: allocation failure: Invalid feature specification" in printed


def test_a_job_that_does_not_start_in_time_is_cancelled(doctor, slurm, home):
    code, printed = doctor(slurm.cluster(sbatch_options="--hold"), "--wait", "1s")
    assert code == 2
    assert "is still pending (JobHeldUser)" in printed
    assert slurm.active_jobs(home) == []


def test_a_login_node_that_is_down_ends_the_checks(doctor, ssh):
    with ssh.dropped():
        code, printed = doctor({"ssh": ssh.settings()})
    assert code == 2
    assert printed.startswith("failed connection cannot reach login")
    assert "scheduler" not in printed


@pytest.mark.parametrize(
    ("cluster", "finding", "remedy"),
    [
        ({"python": "python2.1"}, "python2.1: command not found", "its path as cluster.python"),
        ({"setup": "cat no-module"}, "no-module: No such file", "mend that line of cluster.setup"),
        ({"launcher": "no-mpirun"}, "`no-mpirun` did not start 2 ranks", "`launcher: mpiexec`"),
    ],
)
def test_a_fault_on_the_node_is_named_with_its_remedy(doctor, cluster, finding, remedy):
    code, printed = doctor(cluster, matrix={"ranks_per_node": 2})
    assert code == 2
    assert finding in printed
    assert remedy in printed


def test_a_python_without_mpi4py_is_named(doctor):
    code, printed = doctor({"python": python39()}, matrix={"ranks_per_node": 2})
    assert code == 2
    assert "cannot load mpi4py" in printed


def test_a_missing_device_fails_only_where_it_is_required(doctor):
    assert doctor({}, matrix={"device": "mig-9g.1gb"})[0] == 0
    assert doctor({}, matrix={"device": "mig-9g.1gb"}, required_devices="mig-9g.1gb")[0] == 2


def test_a_lock_that_a_rank_does_not_see_fails_a_study_that_builds(doctor, wrap, home, tmp_path):
    # As where locks stay within a node, the ranks find the file unlocked.
    wrap("mpiexec", f'rm -f {home.path}/builds/*/.sw-*; exec "$real" "$@"')
    Repository(tmp_path / "library").commit("First", {"a": "1"})
    source = {"repository": str(tmp_path / "library"), "build": "true"}
    code, printed = doctor({"launcher": str(tmp_path / "wrappers/mpiexec")}, source=source)
    assert code == 2
    assert re.search(r"failed locks \S+ took a lock in .* held", printed)


def test_a_commands_wrapper_is_tried_without_the_probe_inside(doctor):
    variants = {"bare": {"wrapper": "env -i PATH=/bin"}, "boxed": {"wrapper": "no-box exec /a.sif"}}
    code, printed = doctor({}, variants=variants, benchmarks=[{"name": "a", "command": "true"}])
    assert code == 2
    assert re.findall(r"^failed (\S+ \S+)", printed, re.MULTILINE) == ["wrapper [boxed]"]
