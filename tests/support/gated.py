"""A real run that can be stopped halfway."""

import subprocess

import pytest

from scalewatch.model.records import Measurement
from support.jobs import wait_until


@pytest.fixture
def gated(library, tmp_path):
    """A study whose second case waits for a file, and which notes each start of a case."""
    del library.study["source"]
    library.study["benchmarks"].append(library.benchmark("sort"))
    library.gate, library.starts = tmp_path / "gate", tmp_path / "starts"
    library.starts.touch()
    library.set_machine(
        f'echo "$name" >> {library.starts}\n'
        f'while [ "$name" = sort ] && [ ! -e {library.gate} ]; do sleep 0.05; done'
    )
    yield library
    library.gate.touch()


def wait_at_the_gate(library, times=1):
    wait_until(lambda: library.starts.read_text().count("sort") == times)


def start_run(library):
    process = subprocess.Popen(["scalewatch", "run", library.save(), "--no-report"])
    wait_at_the_gate(library)
    return process


def outcomes(library):
    return [(row.benchmark, row.status) for row in library.stored(Measurement, metric="time")]
