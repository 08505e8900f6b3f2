"""Which Python this is, and which packages lie in its folders."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

INSTALLED_VERSIONS = "installed"
"""The key of a launch's environment that holds `installed_in` its paths, as JSON."""
PYTHON_FILE = "python.json"
"""Among a build's results, with the `Python` of its job."""
_METADATA = re.compile(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info")


@dataclass(frozen=True)
class Python:
    tag: str
    installed: dict[str, str]

    @classmethod
    def running(cls) -> Python:
        return cls(python_tag(), installed_in(sys.path))

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def python_tag() -> str:
    """Names all that decides which wheels fit: `3.11 x86_64 glibc-2.36`."""
    system = sys.platform
    with suppress(ValueError, OSError):
        system = (os.confstr("CS_GNU_LIBC_VERSION") or system).replace(" ", "-")
    version = "{}.{}".format(*sys.version_info) + ("t" if "t" in sys.abiflags else "")
    return f"{version} {os.uname().machine} {system}"


def installed_in(folders: Iterable[str | Path]) -> dict[str, str]:
    """Returns each package's version by its normalised name. The first folder with it counts."""
    versions: dict[str, str] = {}
    for folder in folders:
        with suppress(OSError):
            for entry in Path(folder).iterdir():
                if release := release_of(entry):
                    versions.setdefault(*release)
    return versions


def release_of(metadata: Path) -> tuple[str, str] | None:
    """Reads the name and the version from the name of a `.dist-info` folder."""
    found = _METADATA.fullmatch(metadata.name)
    return (re.sub(r"[_.]+", "-", found[1]).lower(), found[2]) if found else None
