"""Takes fingerprints of what shapes a run's figures but must stay out of the store."""

import hashlib
import re
from pathlib import Path

from scalewatch.model.names import digest
from scalewatch.workflow.runs.run import Run

# Enough to notice an edit, and too short to single out a guessed secret.
_LENGTH = 5


def fingerprints_of(run: Run) -> dict[str, str]:
    """Returns them by name. Those of one variant end in `@VARIANT`."""
    parts: dict[str, object] = {"benchmark files": _contents(run.files.benchmarks)}
    for variant in run.study.variant_names:
        cluster, own = run.study.cluster_of(variant), f"@{variant}" if variant else ""
        parts |= {f"cluster.setup{own}": cluster.setup, f"cluster.env{own}": cluster.env}
        parts |= {f"cluster.{'.'.join(at)}{own}": keys for at, keys in cluster.overrides.items()}
    return {name: digest(run.study.name, part, length=_LENGTH) for name, part in parts.items()}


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
