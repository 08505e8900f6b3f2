"""The folder that a launch works in: a copy of the study's files that no other launch has used."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scalewatch.probe.description import PLACES, SPARE_FOLDER, TEMPLATES_FOLDER, Launch
from scalewatch.probe.driver.code import Installation
from scalewatch.probe.files import Listing, listing
from scalewatch.probe.ownership import remove_tree

WORK_FOLDER = "work"
WRITTEN_FOLDER = "written"
"""What launches wrote, for people to look at. A later file replaces an earlier of its name."""


@contextmanager
def fresh_directories(
    job_folder: Path, launch: Launch, installation: Installation, copies: int
) -> Iterator[list[Path]]:
    """Gives the directory that each copy starts in. They share one, unless `output` is read."""
    top, *within = Path(launch.directory).parts
    shipped = job_folder / top
    if not shipped.exists() and (job_folder / SPARE_FOLDER).exists():
        shutil.copytree(job_folder / SPARE_FOLDER, shipped)
    (job_folder / launch.directory).mkdir(parents=True, exist_ok=True)
    remove_tree(job_folder / WORK_FOLDER)
    # A name is never used twice, as other nodes may still remember the old files.
    stem = job_folder / WORK_FOLDER / f"{launch.id}-{os.getpid()}"
    roots = [Path(f"{stem}-{copy if launch.output else 0}") for copy in range(copies)]
    try:
        for root in set(roots):
            shutil.copytree(shipped, root, symlinks=True)
            _add_templates(job_folder / TEMPLATES_FOLDER / launch.id, root, installation)
        yield [root.joinpath(*within) for root in roots]
    finally:
        for root in set(roots):
            _keep_written(root, shipped, job_folder / WRITTEN_FOLDER)
        remove_tree(job_folder / WORK_FOLDER)


class Rewinder:
    """Gives each timed round of a command the files that the first one found."""

    def __init__(self, job_folder: Path, launch: Launch, installation: Installation) -> None:
        self._work = job_folder / WORK_FOLDER
        self._shipped = job_folder / Path(launch.directory).parts[0]
        self._written = job_folder / WRITTEN_FOLDER
        is_named = any(
            PLACES["checkout"] in text for text in (*launch.target, *launch.env.values())
        )
        self._checkouts = (
            [Path(installation.located(PLACES["checkout"]))]
            if is_named and launch.code and launch.code.archive
            else []
        )
        self._before: dict[Path, Listing] = {}

    def mark(self) -> None:
        """Notes the files as they are. Only templates and what a warm-up wrote need a copy."""
        roots = [root for root in self._work.iterdir() if not root.name.startswith(".")]
        self._before = {root: listing(root) for root in (*roots, *self._checkouts)}
        shipped = listing(self._shipped)
        for root in roots:
            for name, _ in self._before[root].items() - shipped.items():
                _copy(root / name, self._spare(root) / name)

    def rewind(self) -> None:
        """Undoes what has been written since. Of a checkout, only new files can be undone."""
        for root, before in self._before.items():
            if (now := listing(root)) == before:
                continue
            is_ours = root not in self._checkouts
            if is_ours:
                _keep(root, [name for name in now if before.get(name) != now[name]], self._written)
            for name in sorted(now.keys() - before.keys(), reverse=True):
                _remove(root / name)
            for name, _ in sorted(before.items() - now.items()) if is_ours else ():
                spare = self._spare(root) / name
                _remove(root / name)
                _copy(spare if os.path.lexists(spare) else self._shipped / name, root / name)

    def release(self) -> None:
        """Rewinds the checkout, which later launches share, and leaves the rest as it is."""
        self._before = {root: self._before[root] for root in self._checkouts if self._before}
        self.rewind()

    def _spare(self, root: Path) -> Path:
        return root.with_name(f".{root.name}")


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() or source.is_file():
        target.unlink(missing_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
    elif source.is_dir():
        target.mkdir(exist_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def _add_templates(templates: Path, root: Path, installation: Installation) -> None:
    for template in filter(Path.is_file, templates.rglob("*")):
        copy = root / template.relative_to(templates)
        mode = copy.stat().st_mode
        copy.unlink()  # It may be read-only.
        copy.write_bytes(os.fsencode(installation.located(os.fsdecode(template.read_bytes()))))
        copy.chmod(mode)


def _keep_written(root: Path, shipped: Path, kept: Path) -> None:
    _keep(root, [name for name, _ in listing(root).items() - listing(shipped).items()], kept)


def _keep(root: Path, names: list[str], kept: Path) -> None:
    for name in names:
        with suppress(OSError):
            if (root / name).is_file():
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).replace(kept / name)
