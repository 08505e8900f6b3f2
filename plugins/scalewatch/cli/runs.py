"""Giving a command its run: the unfinished one of the same command, or a new one."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

from filelock import FileLock

from scalewatch.clusters.jobs import cancel
from scalewatch.model.home import Home
from scalewatch.model.names import digest, file_name
from scalewatch.model.records import RunKind
from scalewatch.model.study_file import StudyFile
from scalewatch.probe.files import write_atomically
from scalewatch.workflow.budget import jobs_of
from scalewatch.workflow.checks import check_placements_live
from scalewatch.workflow.jobs.benchmark_files import find_files
from scalewatch.workflow.run import RUN_FILE, Run, mirror_of, open_run, run_folder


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
    if study.source or commit:
        mirror = mirror_of(home, study)
        mirror.update()
        commit = mirror.resolve(commit) if commit else mirror.head()
        base = mirror.resolve(base) if base else None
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
    note = home.jobs / file_name(study.name) / f".{kind}-{digest(*identity)}"
    code = [file.read_bytes() for file in find_files(study_file, home) if file.suffix == ".py"]
    fingerprint = digest(study.model_dump_json(), code)
    note.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(note.parent / ".lock"):
        run_id, _, then = (note.read_text() if note.exists() else "").partition(" ")
        folder = run_folder(home, study.name, run_id)
        if run_id and (folder / RUN_FILE).exists() and not (run := Run.load(folder)).finished:
            if then == fingerprint:
                return run_id
            for job in jobs_of(run):
                cancel(job)
        run_id = f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(2).hex()}"
        write_atomically(note, f"{run_id} {fingerprint}")
    return run_id
