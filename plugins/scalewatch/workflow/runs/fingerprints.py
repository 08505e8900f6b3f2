"""Takes fingerprints of what shapes a run's figures but must stay out of the store."""

import hashlib
import re
from pathlib import Path

from scalewatch.results.fingerprints import fingerprint, fingerprints_of_clusters
from scalewatch.workflow.runs.run import Run


def fingerprints_of(run: Run) -> dict[str, str]:
    files = fingerprint(run.study, _contents(run.files.benchmarks))
    return {"benchmark files": files, **fingerprints_of_clusters(run.study)}


def _contents(folder: Path) -> dict[str, str]:
    files = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    return {
        file.relative_to(folder).as_posix(): hashlib.sha256(content).hexdigest()
        for file, content in files.items()
        if not _is_study_file(file, content)
    }


def _is_study_file(file: Path, content: bytes) -> bool:
    """Recognises a study file, whose keys are stored and compared one by one instead."""
    return file.suffix in (".yaml", ".yml") and bool(re.search(rb"^benchmarks:", content, re.M))
