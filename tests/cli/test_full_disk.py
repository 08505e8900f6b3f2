"""A full disk's message names the place and the cure, wherever it strikes."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from scalewatch.history.git import GitError, git
from scalewatch.model.problems import problem_of
from scalewatch.model.records import Measurement


def refuse(number):
    def raising(*_, **__):
        raise OSError(number, os.strerror(number))

    return raising


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
@pytest.mark.parametrize(
    ("owner", "name", "place"),
    [
        (os, "fsync", "jobs/lib"),
        (Path, "write_bytes", ""),
        (shutil, "copyfile", "jobs/lib"),
    ],
)
def test_a_run_says_where_and_goes_on_once_there_is_room(
    simulated, monkeypatch, number, owner, name, place
):
    simulated.commit()
    with monkeypatch.context() as patched:
        patched.setattr(owner, name, refuse(number))
        done = simulated.run()
    assert done.code == 2
    for part in (str(simulated.home.path / place), os.strerror(number), "scalewatch prune"):
        assert part in done.err
    assert simulated.run().code == 0
    assert len(simulated.stored(Measurement, metric="time")) == 1


def test_gits_complaint_gets_the_place_and_the_cure(simulated):
    folder = simulated.repository.path / ".git"
    simulated.commit()
    with pytest.raises(GitError) as raised:
        git(folder, "archive", "--output=/dev/full", "HEAD")
    told = problem_of(raised.value)
    assert (str(folder) in told, "scalewatch prune" in told) == (True, True)


def test_other_errors_are_not_taken_for_a_full_disk():
    assert problem_of(OSError(errno.EACCES, os.strerror(errno.EACCES))) is None


def test_the_place_is_a_folder_that_still_exists(tmp_path):
    error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(tmp_path / ".draft/job/file"))
    assert problem_of(error).startswith(f"cannot write to {tmp_path}: ")
