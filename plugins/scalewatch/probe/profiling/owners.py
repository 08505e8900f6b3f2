"""Whose a file is: the code under test's, the study's, or a library's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from scalewatch.probe.profiles import CODE, LIBRARY, STUDY

_PACKAGES = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3[\d.]*t?)/")
# The folders of checkouts and builds are named after their commit.
_COMMIT_FOLDER = re.compile(r".*/[^/]*[0-9a-f]{16}[^/]*/")
_SYSTEM_HEADER = re.compile(r"^/usr/(include|lib)/|/include/c\+\+/|/lib/(gcc|clang)/")


class Owners:
    def __init__(self, code_folders: Sequence[str], study_folders: Sequence[str]) -> None:
        self._folders = [
            *((entry, LIBRARY) for folder in code_folders for entry in _dependencies(Path(folder))),
            *((Path(folder), CODE) for folder in code_folders),
            *((Path(folder), STUDY) for folder in study_folders),
        ]
        self._folders = [(folder.resolve(), owner) for folder, owner in self._folders]
        self._known: dict[str, tuple[int, str]] = {}

    def of(self, file: str) -> tuple[int, str]:
        """Returns a file's owner, and a name for it that is the same at every commit."""
        if file not in self._known:
            self._known[file] = self._find(file)
        return self._known[file]

    def _find(self, file: str) -> tuple[int, str]:
        if not file.startswith("<"):
            path = Path(file).resolve()
            for folder, owner in self._folders:
                if path.is_relative_to(folder):
                    is_ours = owner != LIBRARY
                    return owner, str(path.relative_to(folder if is_ours else folder.parent))
        return LIBRARY, _PACKAGES.sub("", file)


def source_of(file: str, owner: int) -> tuple[int, str]:
    """Does the same for a source file that the debugging symbols of that owner's module name."""
    file = os.path.normpath(file) if file else ""
    return (LIBRARY if _SYSTEM_HEADER.search(file) else owner), _COMMIT_FOLDER.sub("", file)


def _dependencies(folder: Path) -> list[Path]:
    """Lists what pip fetched into a build, beside the package that it built from a folder."""
    installed = {each: (each / "direct_url.json").exists() for each in folder.glob("*.dist-info/")}
    names: dict[bool, set[str]] = {True: set(), False: set()}
    for each, is_built in installed.items():
        if (each / "RECORD").exists():
            lines = (each / "RECORD").read_text(errors="replace").splitlines()
            names[is_built] |= {re.split("[/,]", line)[0] for line in lines}
    fetched = names[False] - names[True] - {"..", ""} if names[True] else set()
    return [folder / name for name in fetched]
