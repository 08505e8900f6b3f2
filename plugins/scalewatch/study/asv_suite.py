"""Where an asv suite's code is, and which names it may have."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from scalewatch.model.errors import InputError
from scalewatch.model.text import decode


def suite_folder(conf: Path) -> Path:
    """Returns the `benchmark_dir` of an asv.conf.json, which may have comments."""
    import json5

    try:
        name = json5.loads(decode(conf.read_bytes())).get("benchmark_dir", "benchmarks")
        return Path(os.path.normpath(conf.parent / name))
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise InputError(f"{conf} cannot be read as an asv.conf.json: {error}") from None


def may_name_cases(conf: Path, pattern: str) -> bool:
    """Tells, without running the suite, whether its files have each part of a name or glob."""
    folder = suite_folder(conf)
    texts = (f"{f.relative_to(folder)} {decode(f.read_bytes())}" for f in folder.rglob("*.py"))
    words = set(re.findall(r"\w+", " ".join(texts)))
    return all(any(fnmatchcase(word, part) for word in words) for part in pattern.split("."))
