import pytest

from support.needs import program
from support.probe_jobs import ProbeJob


@pytest.fixture
def one(tmp_path):
    return ProbeJob(tmp_path / "a job's folder")


@pytest.fixture
def two(tmp_path):
    program("mpiexec")
    return ProbeJob(tmp_path / "a job's folder", ranks_per_node=2)


@pytest.fixture
def gpu_job(tmp_path, nvml):
    program("mpiexec")
    return lambda **placement: ProbeJob(
        tmp_path, env=nvml.env, **{"device": "cuda", "devices_per_node": 1, **placement}
    )
