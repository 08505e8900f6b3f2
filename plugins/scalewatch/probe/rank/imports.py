"""What the benchmark's imports find: the code under test first, and seeded generators."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from scalewatch.probe.task import Task

_SEEDERS = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}
# Benchmarks belong to the study, even where the commit has older ones of the same name.
_STUDY_NAMES = {"conftest", "test", "tests", "bench", "benches", "benchmark", "benchmarks"}


class _CodeUnderTest:
    """Finds the code under test, whatever pytest or a script later puts first in sys.path."""

    def __init__(self, paths: list[str], own_module: str) -> None:
        self._paths = paths
        self._left_to_study = {*_STUDY_NAMES, own_module}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None or name in self._left_to_study or name.startswith("test_"):
            return None
        spec = PathFinder.find_spec(name, self._paths)
        if spec is None or spec.origin:
            return spec
        # A mere folder of that name is a namespace package, which must not hide a real one.
        usual = PathFinder.find_spec(name)
        if usual and not usual.origin:
            parts = [
                *(spec.submodule_search_locations or ()),
                *(usual.submodule_search_locations or ()),
            ]
            usual.submodule_search_locations = list(dict.fromkeys(parts))
        return usual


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
        if spec and spec.origin and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                _seed(module, self._seed)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


def prepare_imports(task: Task, seed: int) -> None:
    target = Path(task.target[0]).absolute()
    # The probe's archive goes last, so that it hides nothing of the user's.
    archive, *others = sys.path
    beside = [str(target.parent)] if task.kind != "pytest" else []
    sys.path[:] = dict.fromkeys([*beside, task.directory, *others, archive])
    # A commit without paths of its own is installed in the pod's image.
    if paths := task.code_paths or (others if "SCALEWATCH_COMMIT" in os.environ else []):
        finder = _CodeUnderTest(paths, target.stem if target.is_file() else "")
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    sys.meta_path.insert(0, _Seeder(seed))
    reseed(seed)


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
