"""The files of the repository that a first study is written for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from scalewatch.history.git import GitError, git
from scalewatch.model.text import decode

_OTHER_PEOPLES = {"third_party", "thirdparty", "3rdparty", "extern", "external", "vendor"}
_NOT_THE_LIBRARY = re.compile(
    r"tests?(_.*)?|testing|bench(es|marks?)?|docs?|examples?|scripts|tools|"
    r"setup|conftest|noxfile|versioneer"
)
_TAKES_THE_FIXTURE = re.compile(
    r"def test\w*\((?:[^)]*,)?\s*benchmark\s*[,:)]|mark\.(codspeed_)?benchmark\b"
)
_USES_MPI = re.compile(r'(?im)[<"]mpi(f?\.h|\.hpp)[>"]|^\s*(use mpi|(from|import) mpi4py)')
_USES_TORCH_RANKS = re.compile(r"torch\.distributed|from torch import .*\bdistributed\b")
_MONITORS = re.compile(r"(?m)^\s*@perun\.monitor\b|^from perun\S* import .*\bmonitor\b")
_COMPILED = ("*.[ch]", "*.[ch]pp", "*.cc", "*.cxx", "*.cu", "*.[fF]", "*.[fF]90")
_SOURCES = ("*.py", "*.pyx", *_COMPILED)
_MAX_BYTES = 200_000


def repository_around(file: Path) -> Path | None:
    """Returns the top of the git repository that holds a file, or would hold it."""
    return next((each for each in file.resolve().parents if (each / ".git").exists()), None)


@dataclass(frozen=True)
class Project:
    top: Path
    files: tuple[PurePosixPath, ...]
    """The committed files, those nearest to the top first."""

    @classmethod
    def around(cls, study: Path) -> "Project | None":
        """Returns the project that holds the study, unless there is no commit to measure."""
        if (top := repository_around(study)) is None:
            return None
        try:
            names = git(top / ".git", "ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0")
        except GitError:
            return None
        files = [PurePosixPath(name) for name in names if name]
        own = [file for file in files if not _OTHER_PEOPLES.intersection(file.parts)]
        return cls(top, tuple(sorted(own, key=lambda file: (len(file.parts), file))))

    def has(self, name: str) -> bool:
        return PurePosixPath(name) in self.files

    def text(self, name: str | PurePosixPath) -> str:
        """Returns the start of a file, or nothing if it cannot be read."""
        try:
            with (self.top / name).open("rb") as file:
                return decode(file.read(_MAX_BYTES)).replace("\r\n", "\n")
        except OSError:
            return ""

    def matching(self, *globs: str) -> Iterator[PurePosixPath]:
        return (file for file in self.files if any(map(file.match, globs)))

    def texts(self, *globs: str) -> Iterator[str]:
        return map(self.text, self.matching(*globs))

    def uses_mpi(self) -> bool:
        return any(map(_USES_MPI.search, self.texts(*_SOURCES)))

    def uses_torch_ranks(self) -> bool:
        return any(map(_USES_TORCH_RANKS.search, self.texts("*.py")))

    def library(self) -> PurePosixPath | None:
        """Returns the Python package or module that a benchmark would import."""
        found = [file.parent for file in self.matching("__init__.py") if len(file.parts) in (2, 3)]
        if not found and not any(self.matching("*.c", "*.cpp", "*.cc", "*.[fF]90")):
            modules = self.matching("*.py")
            found = [file.with_suffix("") for file in modules if str(file.parent) in (".", "src")]
        found = [
            path
            for path in found
            if path.name.isidentifier() and not any(map(_NOT_THE_LIBRARY.fullmatch, path.parts))
        ]
        namesake = self.top.name.lower().replace("-", "_")
        return min(found, key=lambda path: path.name.lower() != namesake, default=None)

    def asv_conf(self) -> PurePosixPath | None:
        return next(self.matching("asv.conf.json", "asv.conf.jsonc"), None)

    def perun_scripts(self) -> list[PurePosixPath]:
        """Returns the scripts that run perun's monitored functions: their own, or a neighbour's."""
        monitored = [file for file in self.matching("*.py") if _MONITORS.search(self.text(file))]
        scripts = set()
        for file in monitored:
            imports = re.compile(rf"(?m)^(from|import) {re.escape(file.stem)}\b")
            beside = (each for each in self.matching("*.py") if each.parent == file.parent)
            users = {each for each in beside if each != file and imports.search(self.text(each))}
            scripts |= users or {file}
        # A monitored function within the library is no script.
        return sorted(each for each in scripts if not self.has(f"{each.parts[0]}/__init__.py"))

    def inputs(self) -> list[PurePosixPath]:
        """Returns the input decks that the sources open by name."""
        decks = [
            file for file in self.matching("*.in", "*.inp", "*.dat", "*.nml") if len(file.parts) < 3
        ]
        text = "\n".join(self.texts(*_COMPILED)) if decks else ""
        nearest = {file.name: file for file in reversed(decks)}.values()
        return [file for file in nearest if re.search(f"[\"']{re.escape(file.name)}[\"']", text)]

    def usage(self, program: str) -> str | None:
        """Returns the first line of the help that a program's source prints."""
        own = sorted(self.matching(*_COMPILED), key=lambda file: file.stem != program)
        found = (re.search(r'"Usage: +([^"\\]+)', self.text(file)) for file in own)
        return next((each[1].replace("%s", program).strip() for each in found if each), None)

    def suites(self) -> list[PurePosixPath]:
        """Returns the pytest-benchmark suites: a folder where it has several files of one."""
        tests = self.matching("test_*.py", "*_test.py", "bench*.py", "*_bench*.py")
        files = [file for file in tests if _TAKES_THE_FIXTURE.search(self.text(file))]
        # pytest collects a file of any other name only when it is named.
        collected = [file for file in files if file.match("test_*") or file.match("*_test.py")]
        folders = [file.parent for file in collected if file.parent.name]
        suites = {
            file.parent if file in collected and folders.count(file.parent) > 1 else file
            for file in files
        }
        return sorted(
            suite
            for suite in suites
            if not suites.intersection(suite.parents) or suite in set(files) - set(collected)
        )
