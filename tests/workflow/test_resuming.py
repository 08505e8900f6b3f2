"""The same command once more: what is resumed, what is given up, and what is spent."""

import os
from unittest.mock import patch

import pytest

from scalewatch.history.selection import Selection
from scalewatch.model.records import Measurement, RunRecord
from scalewatch.study.file import load_study
from scalewatch.workflow.backfill import stages
from scalewatch.workflow.backfill.kind import BACKFILL, BackfillRequest
from scalewatch.workflow.jobs import launches, turns
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.judge.kind import HISTORY
from scalewatch.workflow.measure.kind import MeasureRequest
from scalewatch.workflow.resuming import open_or_resume
from support.runs import open_backfill


def opened(library):
    return open_or_resume(library.home, load_study(library.file), HISTORY, MeasureRequest())[0]


@pytest.fixture
def interrupted(simulated):
    simulated.commit()
    simulated.save().with_name("input.dat").write_text("1")
    return opened(simulated)


@pytest.mark.parametrize(
    "edit",
    [
        lambda folder: (folder / "program.sh").write_text("mended"),
        lambda folder: (folder / "program.sh").chmod(0o755),
        lambda folder: (folder / "input.dat").write_text("2"),
        lambda folder: (folder / "input.dat").rename(folder / "input.txt"),
        lambda folder: (folder / "input.dat").unlink(),
        lambda folder: (folder / "missing.dat").touch(),
    ],
    ids=["script", "mode", "input", "renamed", "removed", "added"],
)
def test_editing_any_shipped_file_gives_up_the_unfinished_run(simulated, interrupted, edit):
    assert opened(simulated).id == interrupted.id
    edit(simulated.file.parent)
    assert opened(simulated).id != interrupted.id


def test_a_comment_and_the_commands_own_output_are_no_edits(simulated, interrupted):
    simulated.file.write_text(f"# A comment\n{simulated.file.read_text()}")
    stdout = os.dup(1)
    try:
        for name in ("first.log", "second.log"):
            with simulated.file.with_name(name).open("w") as log:
                os.dup2(log.fileno(), 1)
            os.write(1, b"Measuring")
            assert opened(simulated).id == interrupted.id
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def test_the_same_backfill_twice_at_once_spends_each_launch_once(simulated):
    commits = [simulated.commit() for _ in range(3)]
    study_file, request = (
        load_study(simulated.save()),
        BackfillRequest(selection=Selection("..HEAD")),
    )
    runs = [open_or_resume(simulated.home, study_file, BACKFILL, request)[0] for _ in range(2)]
    drive(map(stages.backfill, runs))
    assert simulated.cluster.launches == 3
    assert [row.commit for row in simulated.stored(Measurement, metric="time")] == commits


@pytest.mark.parametrize(
    "command", [("bisect", "HEAD~4", "HEAD"), ("compare", "HEAD~4", "HEAD"), ("run",)]
)
def test_a_kill_while_the_report_is_written_spends_no_launch_again(simulated, command):
    for cost in (1, 1, 1, 2, 2):
        simulated.commit(solve=cost)
    with patch("scalewatch.workflow.tell.publish", side_effect=KeyboardInterrupt):
        assert simulated.scalewatch(command[0], simulated.save(), *command[1:]).code == 130
    spent = simulated.cluster.launches
    assert simulated.command(*command).code == (0 if command == ("run",) else 1)
    assert (simulated.cluster.launches, len(simulated.stored(RunRecord))) == (spent, 1)
    simulated.command(*command)
    assert simulated.cluster.launches > spent, "once it has told, the command measures afresh"


def test_a_backfill_that_restarts_after_each_job_reads_each_jobs_results_once(simulated):
    for _ in range(5):
        simulated.commit()
    with patch.object(turns, "MAX_COMMITS_PER_JOB", 1):
        study_file = load_study(simulated.save())
        run = open_backfill(simulated.home, study_file, "backfill", Selection("..HEAD"))
    with patch.object(launches, "read_results", wraps=launches.read_results) as read:
        while job := next(stages.backfill(run), None):  # As Airflow resumes a deferred task.
            simulated.cluster.perform(job)
    assert (read.call_count, len(simulated.stored(Measurement, metric="time"))) == (5, 5)
