"""Keeps a working tree's checkout from one build to the next, so that only its edits compile.

Makefiles often lack a dependency on a header, on their own flags or on a deleted file. So the kept
objects serve only where each edit's objects are known. Everything else is built from nothing.
"""

from __future__ import annotations

import filecmp
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from scalewatch.probe.files import write_atomically
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.products import is_compiled_product

_UNITS = re.compile(r".+\.(c|cc|cpp|cxx|c\+\+|cu|hip|f|for|f\d\d|pyx)", re.IGNORECASE)
_HEADERS = re.compile(r".+\.(h|hh|hpp|hxx|cuh|inl|tpp|inc)", re.IGNORECASE)
_PROSE = re.compile(r".+\.(md|rst)")
_OF_THE_BUILD = re.compile(r"setup|build|config|generat|codegen|version", re.IGNORECASE)
_INCLUDED = re.compile(rb"""include\s*["'<](?:[^"'>\n]*/)?([^"'>/\n]+)""", re.IGNORECASE)
_FORTRAN_MODULE = re.compile(rb"^\s*(sub)?module\b", re.IGNORECASE | re.MULTILINE)
_TRIED_OUT = {"CMakeFiles", "meson-private"}
_COMPILERS = "cc c++ gcc g++ gfortran clang clang++ icx icpx ifx nvcc hipcc mpicc mpicxx mpif90 ftn"
_FLAGS = re.compile(r"CC|CXX|FC|F77|F90|\w*FLAGS|\w*(INCLUDE|LIBRARY|PREFIX)_PATH|CPATH")


class Workshop:
    """One job at a time may use it."""

    def __init__(self, folder: Path, prefix: Path, variables: Mapping[str, str]) -> None:
        self.checkout = folder / "checkout"
        """Where the recipe runs. Between builds it is not there, so no build can rely on it."""
        self.incoming = folder / "incoming"
        """Where the new files are to be unpacked."""
        self._parked, self._notes = folder / "parked", folder / "notes.json"
        self._prefix, self._tools = prefix, _tools(variables)
        self._sources: list[str] = []
        self._edited: list[str] = []
        self._removed: list[Path] = []

    def set_out(self, *, afresh: bool) -> bool:
        """Makes the checkout of the incoming files. Tells whether it has kept any objects."""
        self._sources = sorted(_files(self.incoming))
        notes = json.loads(self._notes.read_bytes()) if self._notes.exists() else {}
        self._notes.unlink(missing_ok=True)  # A build that is killed may leave half an object.
        remove_tree(self.checkout)
        self._edited, self._removed = [], []
        is_kept = not afresh and notes.get("tools") == self._tools and self._update(notes)
        (self._parked if is_kept else self.incoming).rename(self.checkout)
        remove_tree(self._parked)
        remove_tree(self.incoming)
        return is_kept

    def can_be_trusted(self, code: int | None, output: str) -> bool:
        """Tells whether a build with kept objects has ended as one from nothing would have."""
        if code:
            places = (rf"{re.escape(Path(name).name)}[:(]\d" for name in self._edited)
            return any(re.search(place, output) for place in places)
        return code is None or all(file.exists() for file in self._removed)

    def park(self) -> None:
        """Keeps the checkout of a recipe that has come to its end."""
        remove_tree(self.checkout / ".git")
        self.checkout.rename(self._parked)
        due = [str(f.relative_to(self.checkout)) for f in self._removed]
        notes = {
            "tools": self._tools,
            "sources": self._sources,
            "prefix": self._prefix.name,
            "due": [name for name in due if not (self._parked / name).exists()],
        }
        write_atomically(self._notes, json.dumps(notes))

    def _update(self, notes: dict[str, list[str]]) -> bool:
        """Brings the edits into the parked checkout, unless what they outdate cannot be told."""
        parked, before = self._parked, set(notes["sources"])
        if not before <= set(self._sources):
            return False
        edited = [n for n in self._sources if not _is_same(self.incoming / n, parked / n)]
        made = [parked / name for name in set(_files(parked)) - before]
        products = list(filter(is_compiled_product, made))
        objects = [file for file in products if file.suffix in (".o", ".obj")]
        due = [parked / name for name in notes["due"]]
        outdated = self._outdated(edited, before, [*objects, *due])
        has_precompiled_header = any(file.suffix in (".gch", ".pch") for file in made)
        if outdated is None or (has_precompiled_header and any(map(_HEADERS.fullmatch, edited))):
            return False
        # Each try has a prefix of its own, which may have been compiled in.
        old_prefix = os.fsencode(str(notes["prefix"]))
        outdated |= {file for file in objects if old_prefix in file.read_bytes()}
        # All is linked again, but for what a configuration has only tried out.
        outdated |= {f for f in set(products) - set(objects) if _TRIED_OUT.isdisjoint(f.parts)}
        for file in outdated:
            file.unlink(missing_ok=True)
        for name in edited:
            (parked / name).parent.mkdir(parents=True, exist_ok=True)
            (self.incoming / name).replace(parked / name)
            os.utime(parked / name)
        self._edited = edited
        self._removed = [self.checkout / file.relative_to(parked) for file in outdated.union(due)]
        return True

    def _outdated(
        self, edited: list[str], before: set[str], objects: list[Path]
    ) -> set[Path] | None:
        """Finds the objects that the edits outdate. Returns None where that is not certain."""
        code = [
            name for name in self._sources if _UNITS.fullmatch(name) or _HEADERS.fullmatch(name)
        ]
        texts = {name: _content(self.incoming / name) for name in code}
        included = {
            os.fsdecode(each) for text in texts.values() for each in _INCLUDED.findall(text)
        }
        outdated: set[Path] = set()
        for name in edited:
            file = self.incoming / name
            if file.is_symlink():
                return None
            if _HEADERS.fullmatch(name) or file.name in included:
                if name not in before or (users := self._users_of(file.name, objects)) is None:
                    return None
                outdated |= users
            elif _UNITS.fullmatch(name):
                own = {each for each in objects if _is_object_of(each, file)}
                is_fortran = file.suffix.lower().startswith(".f")
                if not own or (is_fortran and _FORTRAN_MODULE.search(texts[name])):
                    return None
                outdated |= own
            elif not (_PROSE.fullmatch(name) or _is_library_python(file, name)):
                return None
        return outdated

    def _users_of(self, header: str, objects: list[Path]) -> set[Path] | None:
        """Goes by the compiler's own lists of what each object was made from, if all have one."""
        users, word = set(), os.fsencode(header)
        for file in (each for each in objects if each.exists()):
            lists = [file.with_suffix(".d"), file.with_name(f"{file.name}.d")]
            if known := [each for each in lists if each.is_file()]:
                users |= {file} if any(word in each.read_bytes() for each in known) else set()
            elif not any((folder / ".ninja_deps").exists() for folder in file.parents):
                return None  # Ninja takes those lists in, and goes by them itself.
        return users if objects else None


def _is_object_of(file: Path, source: Path) -> bool:
    """Knows `a.o`, CMake's `a.c.o`, Meson's `src_a.c.o` and Automake's `lib-a.o`."""
    names = f"{re.escape(source.stem)}(\\.\\w+)*"
    return bool(re.fullmatch(rf"(.*[-_])?{names}", file.stem))


def _is_library_python(file: Path, name: str) -> bool:
    is_in_package = file.suffix == ".py" and file.with_name("__init__.py").exists()
    return is_in_package and not _OF_THE_BUILD.search(name)


def _tools(variables: Mapping[str, str]) -> list[str]:
    """Describes the compilers and their flags, which the recipe's own text does not."""
    found = (shutil.which(name, path=variables.get("PATH")) for name in _COMPILERS.split())
    programs = [Path(each).resolve() for each in found if each]
    flags = [f"{name}={value}" for name, value in variables.items() if _FLAGS.fullmatch(name)]
    return [*(f"{each} {each.stat().st_mtime}" for each in programs), *sorted(flags)]


def _files(root: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        links = (name for name in folders if Path(parent, name).is_symlink())
        yield from (str(Path(parent, name).relative_to(root)) for name in (*names, *links))


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _is_same(new: Path, old: Path) -> bool:
    if new.is_symlink() or old.is_symlink():
        return new.is_symlink() and old.is_symlink() and new.readlink() == old.readlink()
    is_alike = old.is_file() and new.stat().st_mode == old.stat().st_mode
    return is_alike and filecmp.cmp(new, old, shallow=False)
