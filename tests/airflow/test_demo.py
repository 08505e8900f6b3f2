"""`scalewatch demo`, which is also the test of a push that Airflow bisects by itself."""

import re
import subprocess
from pathlib import Path

import pytest

import scalewatch
from scalewatch.cli.demo.library import SLOW_SUBJECT, DemoLibrary


@pytest.mark.slow
def test_the_demo_finds_the_commit_that_slows_two_ranks_and_says_why(home, tmp_path):
    DemoLibrary(home.path / "demos" / "demo", "demo").create()  # as an earlier demo left it
    done = subprocess.run(["scalewatch", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"Culprit: \w+ (.+)", done.stdout) == [SLOW_SUBJECT]
    sentence = done.stdout.splitlines()[-1]
    assert re.search(r"`exchange_edges` .*rank 0 .* waits .* `MPI_Sendrecv`", sentence), sentence
    assert "Efficiency" in done.stdout
    assert Path(re.search(r"Report: +(.+)", done.stdout)[1]).is_file()
    measured = scalewatch.read(study="demo-2")
    assert set(measured[measured.purpose == "bisect"].ranks) == {2}
