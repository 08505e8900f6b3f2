"""What the benchmark's imports find: the code under test first, and seeded generators."""

from __future__ import annotations

import importlib.util
import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from scalewatch.probe.commit_imports import STRAY_PREFIX, CommitFinder, after_import, ahead_of
from scalewatch.probe.origins import mapped_files, stray_file, stray_modules
from scalewatch.probe.task import IMPORTS_FOLDER, Task

_SEEDERS = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}
_finders: list[CommitFinder] = []


class _Seeder:
    """Seeds each library as it is imported, so that the probe need not import any."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._pending = set(_SEEDERS) - set(sys.modules)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._pending:
            return None
        self._pending.remove(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._pending.add(name)
        return after_import(spec, lambda module: _seed(module, self._seed))


def prepare_imports(task: Task, scratch: Path, seed: int) -> None:
    target = Path(task.target[0]).absolute()
    # The probe's archive goes last, so that it hides nothing of the user's.
    archive, *others = sys.path
    sys.path[:] = others  # What an image has installed, as the finder notes it.
    if folder := lead_children(scratch):
        _finders.append(CommitFinder(folder))
        _finders[0].install()
    beside = [str(target.parent)] if task.kind not in ("pytest", "asv") else []
    sys.path[:] = dict.fromkeys([*beside, task.directory, *others, archive])
    sys.meta_path.insert(0, _Seeder(seed))
    reseed(seed)


def lead_children(scratch: Path) -> str | None:
    """Has every Python that this process starts import the commit's code, if there is a commit."""
    if not (folder := scratch / IMPORTS_FOLDER).exists():
        return None
    os.environ["PYTHONPATH"] = ahead_of(os.environ, str(folder))
    return str(folder)


def origins() -> dict[str, str]:
    """Gives the file of each package that this process has taken from the commit."""
    return _finders[0].taken if _finders else {}


def other_code(task: Task, scratch: Path) -> str | None:
    """Objects if this process, or a child that has ended, used another copy of the code."""
    reports = (scratch / IMPORTS_FOLDER).glob(f"{STRAY_PREFIX}*")
    if content := next(filter(None, map(Path.read_bytes, reports)), None):
        return stray_modules(marshal.loads(content))
    if not _finders:
        return None
    if strays := _finders[0].strays():
        return stray_modules(strays)
    libraries = [file for file in task.built if ".so" in Path(file).suffixes]
    return stray_file(mapped_files("self"), libraries) if libraries else None


def reseed(seed: int) -> None:
    for name in _SEEDERS.keys() & sys.modules.keys():
        _seed(sys.modules[name], seed)


def _seed(module: ModuleType | None, seed: int) -> None:
    if module and (function := getattr(module, _SEEDERS.get(module.__name__, ""), None)):
        function(seed)


def load_file(file: Path) -> ModuleType:
    """Import it under the name that its neighbours know it by, as part of its package if any."""
    parts = _module_path(file)
    if len(parts) > 1:
        sys.path.insert(0, str(file.parents[len(parts) - 1]))
    name = ".".join(parts)
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def _module_path(file: Path) -> Sequence[str]:
    parts = [file.stem]
    for folder in file.parents:
        if not (folder / "__init__.py").exists():
            break
        parts.insert(0, folder.name)
    return parts
