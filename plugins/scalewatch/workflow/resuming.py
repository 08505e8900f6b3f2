"""Giving a command its run: the unfinished one of the same command, or a new one."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from scalewatch.clusters.jobs import cancel, poll
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.names import digest, file_name
from scalewatch.model.records import RunKind
from scalewatch.probe.files import write_atomically
from scalewatch.study.file import StudyFile
from scalewatch.workflow.jobs.budget import jobs_of
from scalewatch.workflow.runs.checks import check_placements_live
from scalewatch.workflow.runs.run import Run, open_run, resolve_commits
from scalewatch.workflow.runs.shipped_files import find_files

_NOTES = ".commands"
"""A file for each command line, which names its latest run."""


def open_or_resume(
    study_file: StudyFile,
    kind: RunKind,
    commit: str | None,
    base: str | None,
    benchmarks: Sequence[str],
    nodes: Sequence[int],
) -> Run:
    home, study = Home.find(), study_file.study
    check_placements_live(home, study_file, benchmarks, nodes)
    commit, base = resolve_commits(home, study, commit, base)
    label = "run" if kind == "history" else kind
    return open_run(
        home,
        study_file,
        resume_or_new_id(home, study_file, label, commit, base, benchmarks, nodes),
        kind=kind,
        commit=commit,
        base=base,
        benchmarks=benchmarks,
        nodes=nodes,
        fetch=False,
    )


def resume_or_new_id(home: Home, study_file: StudyFile, kind: str, *identity: object) -> str:
    """An unfinished run is given up, and its jobs cancelled, once its study has been edited."""
    study = study_file.study
    note = home.jobs / file_name(study.name) / _NOTES / f"{kind}-{digest(*identity)}"
    code = [file.read_bytes() for file in find_files(study_file, home) if file.suffix == ".py"]
    fingerprint = digest(study.model_dump_json(), code)
    note.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(note.parent / ".lock"):
        run, then = _unfinished(home, study.name, note)
        if run and then == fingerprint:
            return run.id
        for job in jobs_of(run) if run else ():
            cancel(job)
        _salvage_abandoned(home, study.name, note.parent)
        run_id = f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(2).hex()}"
        write_atomically(note, f"{run_id} {fingerprint}")
    return run_id


def _unfinished(home: Home, study: str, note: Path) -> tuple[Run | None, str]:
    """The run that a note names, and the fingerprint of its study."""
    run_id, _, fingerprint = (note.read_text() if note.exists() else "").partition(" ")
    folder = RunFolder.of(home, study, run_id)
    run = Run.load(folder.path) if run_id and folder.run.exists() else None
    if run and run.finished:
        note.unlink()
        return None, ""
    return run, fingerprint


def _salvage_abandoned(home: Home, study: str, notes: Path) -> None:
    """An interrupted run is never resumed once the branch has moved on, but was paid for."""
    for note in notes.glob("[!.]*"):
        run, _ = _unfinished(home, study, note)
        jobs = jobs_of(run) if run else []
        if run and jobs and all(status.ended for status in poll(jobs).values()):
            salvaged = run.files.salvaged(len(jobs))
            if not salvaged.exists():
                from scalewatch.workflow.measure.collect import salvage  # Imports pyarrow.

                salvage(run)
                salvaged.touch()
