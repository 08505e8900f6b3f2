"""Makes a commit of a working tree's files in the mirror. The repository itself is only read."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from scalewatch.history.clone import Clone
from scalewatch.history.git import git
from scalewatch.history.merges import write_commit
from scalewatch.model.errors import InputError
from scalewatch.probe.products import is_compiled_product

log = logging.getLogger(__name__)

_LINK_MODE = "160000"
_SHOWN = 3


@dataclass(frozen=True)
class WorkingTree:
    path: Path
    home: Path
    """Is no part of it, even where it lies inside."""
    is_built: bool
    """A recipe builds it, and would take what was compiled here for up to date."""

    def snapshot(self, clone: Clone, *, even_if_clean: bool = False) -> str:
        """Returns a child of HEAD with these files, which is the same for the same files.

        Where they are HEAD's own, that is returned instead, unless `even_if_clean`.
        """
        if not (head := clone.commit("HEAD")):
            raise InputError(f"{clone.name} has no commits; the working tree needs one to start at")
        entries, files = self._tracked(clone)
        files += self._new_files()
        with TemporaryDirectory() as folder:

            def in_mirror(*arguments: str, given: list[str]) -> str:
                text, index = "".join(f"{each}\0" for each in given), Path(folder, "index")
                return git(clone.path, *self._here, *arguments, given=text, index=index)

            in_mirror("update-index", "-z", "--index-info", given=entries)
            in_mirror("update-index", "--add", "--remove", "-z", "--stdin", given=files)
            tree = in_mirror("write-tree", given=[]).strip()
        if not even_if_clean and tree == clone.git("rev-parse", f"{head}^{{tree}}").strip():
            return head
        return write_commit(clone, tree, [head], "The working tree")

    @property
    def _here(self) -> list[str]:
        return ["-C", str(self.path), "--work-tree=.", "-c", "core.safecrlf=false"]

    def _listed(self, *options: str) -> list[str]:
        return git(self.path / ".git", *self._here, "ls-files", "-z", *options).split("\0")[:-1]

    def _tracked(self, clone: Clone) -> tuple[list[str], list[str]]:
        """Returns the index entries that no file stands for, and the names of the files."""
        entries, files = [], []
        for line in self._listed("--stage", "-t"):
            details, _, name = line.partition("\t")
            tag, mode, content, _ = details.split()
            is_left_out_of_sparse_checkout = tag == "S" and not os.path.lexists(self.path / name)
            if mode == _LINK_MODE and (self.path / name / ".git").exists():
                inner = Clone(clone.path.parent, str(self.path / name))
                inner.update()
                pinned = WorkingTree(self.path / name, self.home, self.is_built).snapshot(inner)
                entries.append(f"{mode} {pinned}\t{name}")
            elif is_left_out_of_sparse_checkout or (
                mode == _LINK_MODE and (self.path / name).is_dir()
            ):
                entries.append(f"{mode} {content}\t{name}")
            elif self._is_file(name):
                files.append(name)
        return entries, files

    def _is_file(self, name: str) -> bool:
        """Tells whether it is a file or a link, and is not reached through a link."""
        file = self.path / name
        is_in_place = file.parent.resolve() == (self.path.resolve() / name).parent
        return is_in_place and (file.is_symlink() or file.is_file())

    def _new_files(self) -> list[str]:
        top, names = self.path.resolve(), self._listed("--others", "--exclude-standard")
        if self.home != top and self.home.is_relative_to(top):
            names = [name for name in names if not (top / name).is_relative_to(self.home)]
        repositories = {name for name in names if name.endswith("/")}
        _warn_of(repositories, "repositories that are no submodules")
        products = set(self._products(names)) if self.is_built else set()
        _warn_of(products, "files that a build has made here; `git add` any that are sources")
        return sorted(set(names) - repositories - products)

    def _products(self, names: list[str]) -> Iterator[str]:
        marks = ("/CMakeCache.txt", "/build.ninja")
        folders = tuple(f"{name.rpartition('/')[0]}/" for name in names if name.endswith(marks))
        return (n for n in names if n.startswith(folders) or is_compiled_product(self.path / n))


def _warn_of(names: set[str], kind: str) -> None:
    if names:
        more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
        shown = ", ".join(sorted(names)[:_SHOWN])
        log.warning("the working tree is taken without %s%s: %s", shown, more, kind)
