"""Locks on file systems whose flock fails, or whose locks stay within a node."""

import fcntl
import subprocess
import sys

from scalewatch.clusters.local import supervisor
from scalewatch.probe.locks import locked

TRY_POSIX_LOCK = """
import fcntl, sys
fcntl.lockf(open(sys.argv[1], "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)
"""


def as_on_dvs(*_):
    raise OSError(524, "Unknown error 524")


def is_free(file):
    command = [sys.executable, "-c", TRY_POSIX_LOCK, file]
    return subprocess.run(command, capture_output=True).returncode == 0


def test_a_lock_is_fcntls_and_keeps_out_its_own_process_too(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", as_on_dvs)
    file = tmp_path / "lock"
    with locked(file, shared=True), locked(file, shared=True, wait=False) as second_reader:
        with locked(file, wait=False) as writer:
            assert (second_reader, writer) == (True, False)
        assert not is_free(file)
    assert is_free(file)


def test_a_run_needs_no_flock(simulated, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", as_on_dvs)
    simulated.commit()
    assert simulated.run().code == 0


def test_local_jobs_take_turns_without_flock(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", as_on_dvs)
    with (tmp_path / "lock").open("a") as file:
        supervisor.lock_file(file, fcntl.LOCK_EX)
        assert not is_free(file.name)
        supervisor.lock_file(file, fcntl.LOCK_UN)
        assert is_free(file.name)
