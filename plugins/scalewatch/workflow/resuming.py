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
from scalewatch.model.records import RunKind
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.study.benchmark import Occasion
from scalewatch.study.file import StudyFile
from scalewatch.workflow.jobs.budget import jobs_of
from scalewatch.workflow.pruning import Keep, prune
from scalewatch.workflow.runs.checks import check_placements_live
from scalewatch.workflow.runs.run import Run, open_run, resolve_commits
from scalewatch.workflow.runs.shipped_files import copies_of

_NOTES = ".commands"
"""A file for each command line, which names its latest run."""


def open_or_resume(
    study_file: StudyFile,
    kind: RunKind,
    commit: str | None,
    base: str | None,
    benchmarks: Sequence[str],
    nodes: Sequence[int],
    base_variant: str | None = None,
    occasion: Occasion | None = None,
    *,
    cases: Sequence[str] = (),
    trial: bool = False,
) -> Run:
    home, study = Home.find(), study_file.study
    check_placements_live(home, study_file, benchmarks, nodes)
    commit, base = resolve_commits(home, study, commit, base)
    label = "trial" if trial else "run" if kind == "history" else kind
    identity = [commit, base or base_variant, benchmarks, nodes, *([occasion] if occasion else [])]
    return open_run(
        home,
        study_file,
        resume_or_new_id(home, study_file, label, *identity, *cases),
        occasion=occasion,
        kind=kind,
        commit=commit,
        base=base,
        base_variant=base_variant,
        benchmarks=benchmarks,
        nodes=nodes,
        cases=cases,
        trial=trial,
        fetch=False,
    )


def resume_or_new_id(home: Home, study_file: StudyFile, kind: str, *identity: object) -> str:
    """Returns the id of this command's unfinished run, or a new one.

    A run is given up, and its jobs cancelled, once its study or a shipped file has been edited.
    The study's old runs are pruned first, which makes room for this one.
    """
    study = study_file.study.name
    prune(home, Keep.given(), study=study)
    notes = home.jobs / file_name(study) / _NOTES
    note = notes / f"{kind}-{digest(*identity, *study_file.only_variants)}"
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
        run_id = f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(4).hex()}"
        write_atomically(RunFolder.of(home, study, run_id).telling, "")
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
    run_id = note.read_text().partition(" ")[0]  # Release 1 added a fingerprint.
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
