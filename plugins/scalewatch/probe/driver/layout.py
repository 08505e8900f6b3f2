"""Where a checkout or a build keeps its Python code, its programs and its libraries."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from scalewatch.probe.commit_imports import STUDY_NAMES

_PACKAGES_FILE = ".packages"
_MAX_DEPTH = 5
_PYTHON_ROOTS = {"src", "source", "python", "py", "lib", "site-packages", "dist-packages"}
_PROJECT_FILES = {"pyproject.toml", "setup.py", "setup.cfg"}
_NOT_THE_CODE = re.compile(
    r"\..*|__pycache__|node_modules|include|docs?|examples?|testing|testdata|fixtures|stubs"
    r"|deps|dependencies|subprojects"
    r"|_?vendor(ed)?|extern(al)?s?|(third|3rd)[-_]?party|" + "|".join(STUDY_NAMES),
    re.IGNORECASE,
)
# In each of setuptools' files, the table ends at a brace, an empty line or the next section.
_PACKAGE_DIR = re.compile(r"package[_-]dir(.*?)(?:[})]|\n\s*\n|\n\[|\Z)", re.DOTALL)
_NAME_AND_FOLDER = re.compile(r"""([A-Za-z_][\w.]*)["']? *[:=] *["']?([\w./-]+)""")
_LIBRARY = re.compile(r"lib.+\.so(\.\d+)*")


@dataclass
class Layout:
    root: str = ""
    elsewhere: dict[str, list[tuple[str, bool]]] = field(default_factory=dict)
    """Modules off the Python path: their folders, and whether each is laid out to be on one."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The folders of the packages that are installed under another name than their folder's."""
    programs: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    unbuilt: list[str] = field(default_factory=list)
    """The packages of a built commit's checkout, which only its build may supply."""

    @classmethod
    def of_checkout(cls, checkout: Path, python_paths: Sequence[Path]) -> Layout:
        layout = cls._scanned(checkout, python_paths)
        usual = [checkout, checkout / "bin", checkout / "scripts", checkout / "tools"]
        layout.programs = [file for file in layout.programs if Path(file).parent in usual]
        layout.libraries = []
        return layout

    @classmethod
    def of_build(cls, prefix: Path, python_paths: Sequence[Path]) -> Layout:
        layout = cls._scanned(prefix, python_paths)
        with suppress(FileNotFoundError):
            layout.unbuilt = (prefix / _PACKAGES_FILE).read_bytes().decode().split()
        return layout

    @classmethod
    def _scanned(cls, root: Path, python_paths: Sequence[Path]) -> Layout:
        layout, roots = cls(str(root)), set()
        for folder, packages, files in _folders(root):
            if folder.name.lower() in _PYTHON_ROOTS or _PROJECT_FILES.intersection(files):
                roots.add(folder)
            for name in _PROJECT_FILES.intersection(files):
                layout.renamed.update(_renamed_packages(folder / name))
            if folder not in python_paths:
                modules = [
                    name.partition(".")[0] for name in files if name.endswith((".py", ".so"))
                ]
                layout._add_modules(folder, packages + modules, roots.difference(python_paths))
            for name in files:
                if _LIBRARY.fullmatch(name):
                    layout.libraries.append(str(folder / name))
                elif not name.endswith(".so") and os.access(folder / name, os.X_OK):
                    layout.programs.append(str(folder / name))
        return layout

    def _add_modules(self, folder: Path, names: list[str], roots: set[Path]) -> None:
        """Lists them under each name that they may have, as folders above can be namespaces."""
        parts = folder.relative_to(self.root).parts
        for depth in range(len(parts), 0, -1):
            start, above = Path(self.root, *parts[:depth]), parts[depth:]
            is_root = start in roots
            places = [((*above, name), folder) for name in names if name != "setup"]
            if places and is_root:
                places += [(above[: n + 1], start.joinpath(*above[:n])) for n in range(len(above))]
            for dotted, place in places:
                if all(map(str.isidentifier, dotted)):
                    known = self.elsewhere.setdefault(".".join(dotted), [])
                    if (entry := (str(place), is_root)) not in known:
                        known.insert(
                            sum(each[1] for each in known) if is_root else len(known), entry
                        )

    def program_folders(self) -> list[Path]:
        """Lists those that can go first on PATH without hiding one of the system's tools."""
        system = [Path(each) for each in os.defpath.split(os.pathsep)]
        programs = map(Path, self.programs)
        hiding = {file.parent for file in programs if any((s / file.name).exists() for s in system)}
        return [folder for folder in _unambiguous(self.programs) if folder not in hiding]

    def library_folders(self) -> list[Path]:
        return _unambiguous(self.libraries)


def layout_of(python_paths: Sequence[str], variables: Mapping[str, str]) -> Layout:
    """Gives that of the build or the checkout that these variables of a launch name."""
    return _layout(
        variables.get("SCALEWATCH_PREFIX"), variables.get("SCALEWATCH_CHECKOUT"), *python_paths
    )


@functools.lru_cache(maxsize=8)
def _layout(prefix: str | None, checkout: str | None, *python_paths: str) -> Layout:
    paths = list(map(Path, python_paths))
    if prefix:
        return Layout.of_build(Path(prefix), paths)
    return Layout.of_checkout(Path(checkout), paths) if checkout else Layout()


def note_packages(checkout: Path, prefix: Path) -> None:
    """Keeps with a build which Python packages its commit has, as launches get no checkout."""
    names = {
        name
        for folder, packages, files in _folders(checkout)
        if folder == checkout
        or (
            folder.parent == checkout
            and (folder.name in _PYTHON_ROOTS or _PROJECT_FILES.intersection(files))
        )
        for name in packages
        if name.isidentifier() and not _NOT_THE_CODE.fullmatch(name)
    }
    if names:
        (prefix / _PACKAGES_FILE).write_bytes("\n".join(sorted(names)).encode())


def _renamed_packages(project_file: Path) -> Iterator[tuple[str, str]]:
    """Reads setuptools' `package_dir`, as in {"waves": "src"}."""
    text = project_file.read_text(errors="replace") if project_file.is_file() else ""
    for name, place in _NAME_AND_FOLDER.findall("\n".join(_PACKAGE_DIR.findall(text))):
        folder = project_file.parent / place
        is_in_place = place.rstrip("/").split("/")[-name.count(".") - 1 :] == name.split(".")
        if name != "packages" and not is_in_place and (folder / "__init__.py").exists():
            yield name, str(folder)


def _folders(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Gives each folder that is in no Python package, with its packages and its files."""
    for parent, folders, files in os.walk(root):
        folder = Path(parent)
        packages = [name for name in folders if os.path.exists(f"{parent}/{name}/__init__.py")]  # noqa: PTH110
        is_last = len(folder.relative_to(root).parts) == _MAX_DEPTH or folder.name.endswith(
            "-packages"
        )
        within = [] if is_last else sorted(set(folders) - set(packages))
        folders[:] = [name for name in within if not _NOT_THE_CODE.fullmatch(name)]
        yield folder, packages, sorted(files)


def _unambiguous(files: list[str]) -> list[Path]:
    """Lists their folders, but for those of a file that is in several, like debug and release."""
    paths = list(map(Path, files))
    counts = Counter(name for name, _ in {(file.name, file.resolve()) for file in paths})
    shared = {file.parent for file in paths if counts[file.name] > 1}
    return [each for each in dict.fromkeys(file.parent for file in paths) if each not in shared]
