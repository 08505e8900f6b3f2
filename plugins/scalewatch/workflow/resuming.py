"""Gives a command its run: the unfinished one of the same command, or a new one."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from scalewatch.clusters.jobs import cancel, poll
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.names import digest, file_name
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.study.file import StudyFile
from scalewatch.workflow.jobs.budget import jobs_of
from scalewatch.workflow.pruning import Keep, prune
from scalewatch.workflow.runs.checks import check_placements_live
from scalewatch.workflow.runs.ending import Line
from scalewatch.workflow.runs.kind import Kind, Request
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.runs.shipped_files import copies_of
from scalewatch.workflow.sharing import SharedStudy

_NOTES = ".commands"
"""A file for each command line, which names its latest run."""


def open_or_resume(
    home: Home, study_file: StudyFile, kind: Kind, request: Request
) -> tuple[Run, Sequence[Line]]:
    """Opens a command's run as `Kind.open` does, unless the same request has an unfinished one."""
    is_wiped = os.environ.get("CI") and not home.was_used  # The runner keeps no home.
    adds_to_history = kind.traits.is_stored and kind.traits.purpose == "history"
    if is_wiped and adds_to_history and (shared := SharedStudy.of(home, study_file.study)):
        shared.check_may_push()
    request = request.resolved(home, study_file)
    narrowed = study_file.under(request.variants)
    check_placements_live(home, narrowed, request.benchmarks, request.nodes)
    run_id = _unfinished_or_new_id(home, study_file, kind, request)
    return kind.open_resolved(home, study_file, run_id, request)


def _unfinished_or_new_id(home: Home, study_file: StudyFile, kind: Kind, request: Request) -> str:
    """Returns the id of this command's unfinished run, or a new one.

    A run is given up, and its jobs cancelled, once its study or a shipped file has been edited.
    The study's old runs are pruned first, which makes room for this one.
    """
    study = study_file.study.name
    prune(home, Keep.given(), study=study)
    notes = home.jobs / file_name(study) / _NOTES
    note = notes / f"{kind.name}-{digest(request.model_dump_json())}"
    files = _inputs(home, study_file, notes)
    notes.mkdir(parents=True, exist_ok=True)
    with locked(notes / ".lock"):
        if run_id := _unfinished(home, study, note):
            folder = RunFolder.of(home, study, run_id)
            if not folder.run.exists():  # The same command may be opening it just now.
                return run_id
            run = Run.load(folder.path)
            if not _is_edited(run, study_file, files):
                if home.moves:  # Ends the jobs that a move has cut off, before others start.
                    poll(jobs_of(run))
                return run_id
            for job in jobs_of(run):
                cancel(job)
        _salvage_abandoned(home, study, notes)
        run_id = (
            f"{kind.id_prefix or kind.name}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(4).hex()}"
        )
        folder = RunFolder.of(home, study, run_id)
        folder.create()
        write_atomically(folder.telling, "")
        write_atomically(note, run_id)
    return run_id


def _inputs(home: Home, study_file: StudyFile, notes: Path) -> dict[Path, Path | None]:
    """Maps each shipped file's name to its path, or to None where a change is no edit."""
    files: dict[Path, Path | None] = {}
    for name, file in copies_of(study_file, home)[0].items():
        # Remembered, since the next command may print into another file.
        printed_into = notes / f".output-{digest(name)}"
        if _is_own_output(file):
            write_atomically(printed_into, "")
        is_output = printed_into.exists() or re.fullmatch(r"slurm-[\d_]+\.out", file.name)
        # The study file counts by its meaning, not by its comments.
        files[name] = None if is_output or file.samefile(study_file.path) else file
    return files


def _is_own_output(file: Path) -> bool:
    for stream in (1, 2):
        with suppress(OSError):
            if os.path.samestat(file.stat(), os.fstat(stream)):
                return True
    return False


def _is_edited(run: Run, study_file: StudyFile, files: dict[Path, Path | None]) -> bool:
    kept = run.files.benchmarks
    then = {file.relative_to(kept) for file in kept.rglob("*") if file.is_file()}
    return (
        run.study.model_dump(mode="json") != study_file.study.model_dump(mode="json")
        or not then <= files.keys()
        or any(
            name not in then or _content(file) != _content(kept / name)
            for name, file in files.items()
            if file
        )
    )


def _content(file: Path) -> tuple[bytes, bool]:
    return file.read_bytes(), os.access(file, os.X_OK)


def _unfinished(home: Home, study: str, note: Path) -> str | None:
    """Returns the run id in a note, unless that run's command has got to its end."""
    if not note.exists():
        return None
    run_id = note.read_text()
    folder = RunFolder.of(home, study, run_id)
    if folder.telling.exists() or (folder.run.exists() and not folder.finished.exists()):
        return run_id
    note.unlink()
    return None


def _salvage_abandoned(home: Home, study: str, notes: Path) -> None:
    """Stores what interrupted runs have paid for: none is resumed once the branch has moved on."""
    for note in notes.glob("[!.]*"):
        folder = RunFolder.of(home, study, _unfinished(home, study, note) or "")
        run = Run.load(folder.path) if folder.run.exists() else None
        jobs = jobs_of(run) if run else []
        if run and jobs and all(status.ended for status in poll(jobs).values()):
            salvaged = run.files.salvaged(len(jobs))
            if not salvaged.exists():
                from scalewatch.workflow.measure.collect import salvage  # Imports pyarrow.

                salvage(run)
                salvaged.touch()
