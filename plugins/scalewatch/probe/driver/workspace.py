"""The folder that a launch works in: a copy of the study's files that no other launch has used."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scalewatch.probe.description import SPARE_FOLDER, TEMPLATES_FOLDER, Launch
from scalewatch.probe.driver.code import Installation
from scalewatch.probe.files import listing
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


def _add_templates(templates: Path, root: Path, installation: Installation) -> None:
    for template in filter(Path.is_file, templates.rglob("*")):
        copy = root / template.relative_to(templates)
        mode = copy.stat().st_mode
        copy.unlink()  # It may be read-only.
        copy.write_bytes(os.fsencode(installation.located(os.fsdecode(template.read_bytes()))))
        copy.chmod(mode)


def _keep_written(root: Path, shipped: Path, kept: Path) -> None:
    for name, _ in listing(root).items() - listing(shipped).items():
        with suppress(OSError):
            if (root / name).is_file():
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).replace(kept / name)
