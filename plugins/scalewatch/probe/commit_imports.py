"""Makes Python import the commit's own code, and finds modules that came from another copy.

A rank uses it directly. Its children get this very file as `sitecustomize`, at each of their
starts, so it imports only what Python has loaded by then.
"""
# ruff: noqa: PTH112, PTH118, PTH119, PTH120, PTH121, PTH123, PTH208

from __future__ import annotations

import _imp
import atexit
import marshal
import os
import sys
from _frozen_importlib_external import PathFinder, SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

SETTINGS_FILE = "settings"
STRAY_PREFIX = "stray-"
"""Starts the name of a file in which a child process names the modules of another copy."""
STUDY_NAMES = {"conftest", "test", "tests", "bench", "benches", "benchmark", "benchmarks"}
"""Benchmarks belong to the study, even where the commit has older ones of the same name."""
_STANDARD = os.path.dirname(os.__file__) + os.sep


class CommitFinder:
    """Finds the code under test, whatever hooks or folders would come before it."""

    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, SETTINGS_FILE), "rb") as file:
            settings = marshal.loads(file.read())
        self.taken: dict[str, str] = {}
        """The file of each package or module that it has found in the commit."""
        self._folder, self._hooks = folder, [each for each in sys.meta_path if each != PathFinder]
        # A commit without paths of its own is installed in the pod's image.
        self._is_installed = not settings["paths"]
        self._paths: list[str] = settings["paths"] or list(sys.path)
        self._elsewhere: dict[str, list[tuple[str, bool]]] = settings["elsewhere"]
        self._renamed: dict[str, str] = settings["renamed"]
        self._unbuilt: list[str] = settings["unbuilt"]
        self._root, self._study = settings["root"] + os.sep, settings["study"] + os.sep
        self._beside: list[str] = settings["beside"]
        self._left_to_study = {*STUDY_NAMES, settings["own_module"]}

    def install(self) -> None:
        for stray in self.strays():  # A .pth file has imported them.
            for name in [name for name in sys.modules if f"{name}.".startswith(f"{stray}.")]:
                del sys.modules[name]
        sys.meta_path.insert(sys.meta_path.index(PathFinder) if self._is_installed else 0, self)
        if "subprocess" in sys.modules:
            self._adopt_children(sys.modules["subprocess"])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "subprocess":
            return after_import(PathFinder.find_spec(name), self._adopt_children)
        if name not in self._renamed and self._is_within_taken(name):
            spec = self._submodule(name, path)
        else:
            spec = self._choose(name, lambda: self._usual(name, path))
            if spec and spec.origin:
                self.taken[name] = spec.origin
        if spec and type(spec.loader) is SourceFileLoader and not self._is_installed:
            spec.loader = (
                _CompilingOnce(name, spec.loader.path) if sys.dont_write_bytecode else spec.loader
            )
        return spec

    def strays(self) -> dict[str, str]:
        """Gives the file of each imported module for which the commit has one of its own."""
        names = self._top_names()
        loaded = (item for item in list(sys.modules.items()) if item[0].partition(".")[0] in names)
        return self._strays_among({name: getattr(each, "__spec__", None) for name, each in loaded})

    def misplaced(self) -> dict[str, str]:
        """Gives the strays that a Python without this finder would import."""
        return self._strays_among({name: self._usual(name, None) for name in self._top_names()})

    def _top_names(self) -> set[str]:
        folders = [] if self._is_installed else filter(os.path.isdir, self._paths)
        listed = (name for each in folders for name in os.listdir(each))
        names = [*self._elsewhere, *self._renamed, *listed]
        return {name.partition(".")[0] for name in names} - {""}

    def _strays_among(self, specs: dict[str, Any]) -> dict[str, str]:
        strays = {}
        for name, spec in specs.items():
            if not (getattr(spec, "has_location", False) and spec.name == name):
                continue
            file = spec.origin
            # pytest loads a suite's own files by their paths.
            is_of_suite = file.startswith(self._study) and not spec.submodule_search_locations
            is_of_probe = f".pyz{os.sep}" in file
            if not (
                file.startswith(self._root) or is_of_suite or is_of_probe or _is_standard(file)
            ):
                own = self._choose(name, lambda spec=spec: spec)  # type: ignore[misc]
                if own and own.origin and not os.path.samefile(own.origin, file):
                    strays[name] = file
        return strays

    def _is_within_taken(self, name: str) -> bool:
        while name := name.rpartition(".")[0]:
            if name in self.taken:
                return not self._is_installed
        return False

    def _submodule(self, name: str, path: Any) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if (
            spec is None
            and (offered := _first_spec(self._hooks, name, path))
            and offered.has_location
        ):
            raise ModuleNotFoundError(
                f"the commit has no module {name}, and {offered.origin} is of another copy. If it "
                "is compiled or generated, have source.build install it",
                name=name,
            )
        return spec

    def _usual(self, name: str, path: Any) -> ModuleSpec | None:
        behind = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else None
        return _first_spec(behind or sys.meta_path, name, path)

    def _choose(self, name: str, find_usual: Callable[[], ModuleSpec | None]) -> ModuleSpec | None:
        """Gives the commit's module where that is meant. `find_usual` gives what Python would."""
        top, parent = name.partition(".")[0], name.rpartition(".")[0]
        if top in self._left_to_study or top.startswith("test_") or _is_built_in(name):
            return None
        if name in self._renamed:
            return spec_from_file_location(name, os.path.join(self._renamed[name], "__init__.py"))
        if parent and getattr(sys.modules.get(parent), "__file__", None):
            return None  # Only a namespace package is shared with others.
        parts = parent.split(".") if parent else []
        spec = PathFinder.find_spec(name, [os.path.join(each, *parts) for each in self._paths])
        if spec and spec.origin:
            return spec
        if not (spec or name in self._elsewhere or name in self._unbuilt):
            return None
        usual, portions = find_usual(), list(spec.submodule_search_locations or ()) if spec else []
        for folder, is_root in self._elsewhere.get(name, ()):
            own = PathFinder.find_spec(name, [folder])
            if own and not own.origin:
                portions += own.submodule_search_locations or ()
            elif own and self._stands_for(usual, own, is_root):
                return own
        self._refuse_unbuilt(name, usual)
        return _namespace(name, portions, usual)

    def _stands_for(self, usual: ModuleSpec | None, own: ModuleSpec, is_root: bool) -> bool:
        """Tells whether what Python would import is a copy of `own`, and not a mere namesake."""
        if not (usual and usual.origin):
            return is_root
        if _is_standard(usual.origin) or usual.origin.startswith(self._root):
            return False
        if os.path.dirname(_place(usual)) in self._beside:
            return is_root and _are_alike(_place(own), _place(usual))
        return is_root or _are_alike(_place(own), _place(usual))

    def _refuse_unbuilt(self, name: str, usual: ModuleSpec | None) -> None:
        file = usual.origin if usual and name in self._unbuilt else None
        if file and not (file.startswith((self._root, self._study)) or _is_standard(file)):
            raise ImportError(
                f"the commit has the package {name}, but its build does not, so {file} would be "
                "measured. Have source.build install it into $SCALEWATCH_PREFIX"
            )

    def _adopt_children(self, subprocess: ModuleType) -> None:
        """Reaches children that are started in isolation, or with variables of their own."""
        start, folder = subprocess.Popen.__init__, self._folder

        def start_adopted(self: Any, args: Any, *others: Any, **options: Any) -> None:
            given = options.get("env")
            variables = os.environ if given is None else given
            if b"PYTHONPATH" not in (given or ()) and folder not in os.fsdecode(
                variables.get("PYTHONPATH", "")
            ):
                options["env"] = {**variables, "PYTHONPATH": ahead_of(variables, folder)}
            start(
                self,
                unisolated(args) if isinstance(args, (list, tuple)) else args,
                *others,
                **options,
            )

        subprocess.Popen.__init__ = start_adopted


class _CompilingOnce(SourceFileLoader):
    """Keeps the bytecode beside the commit's files, which are ours to write to."""

    def get_code(self, fullname: str) -> CodeType | None:
        sys.dont_write_bytecode = False
        try:
            return super().get_code(fullname)
        finally:
            sys.dont_write_bytecode = True


def after_import(spec: ModuleSpec | None, then: Callable[[ModuleType], None]) -> ModuleSpec | None:
    if spec and spec.origin and spec.loader:
        execute = spec.loader.exec_module

        def execute_and_go_on(module: ModuleType) -> None:
            execute(module)
            then(module)

        spec.loader.exec_module = execute_and_go_on  # type: ignore[method-assign]
    return spec


def ahead_of(variables: Any, folder: str) -> str:
    """Gives the PYTHONPATH that has this folder first."""
    return os.pathsep.join(filter(None, [folder, os.fsdecode(variables.get("PYTHONPATH", ""))]))


def is_python(word: Any) -> bool:
    name = os.path.basename(os.fsdecode(word)) if isinstance(word, (str, os.PathLike)) else ""
    return name.rstrip("0123456789.t") == "python"


def isolating_flags(words: Sequence[Any]) -> dict[int, str]:
    """Finds the words by which a command's Python ignores PYTHONPATH, and what to say instead."""
    found = {}
    at = next((at for at, word in enumerate(words) if is_python(word)), len(words)) + 1
    while at < len(words) and isinstance(word := words[at], str) and word.startswith("-"):
        end = next((end for end, letter in enumerate(word) if letter in "cmWX"), len(word))
        if "S" in word[:end]:
            return {}  # It sees no installed copy.
        if (
            word[1:2] != "-"
            and (flags := word[:end].replace("I", "s").replace("E", "")) != word[:end]
        ):
            found[at] = flags + word[end:]
        if word[end : end + 1] in ("c", "m"):
            break
        at += 2 if word[end:] in ("W", "X") else 1
    return found


def unisolated(words: Sequence[Any]) -> Sequence[Any]:
    if not (changes := isolating_flags(words)):
        return words
    return [changes.get(at, word) for at, word in enumerate(words) if changes.get(at) != "-"]


def _first_spec(finders: Sequence[Any], name: str, path: Any) -> ModuleSpec | None:
    specs = (each.find_spec(name, path) for each in finders if hasattr(each, "find_spec"))
    return next(filter(None, specs), None)


def _namespace(name: str, portions: list[str], usual: ModuleSpec | None) -> ModuleSpec | None:
    """Joins the commit's mere folders of that name, which must not hide a real package."""
    if usual and usual.origin and not any(_are_alike(each, _place(usual)) for each in portions):
        return None
    if not portions:
        return None
    others = usual.submodule_search_locations if usual and not usual.origin else None
    spec: ModuleSpec = type(sys.__spec__)(name, None, is_package=True)
    spec.submodule_search_locations = list(dict.fromkeys([*portions, *(others or ())]))
    return spec


def _is_built_in(name: str) -> bool:
    return name in sys.builtin_module_names or _imp.is_frozen(name)


def _is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and "-packages" not in file[len(_STANDARD) :]


def _place(spec: ModuleSpec) -> str:
    """Gives a module's file, or a package's folder."""
    file = spec.origin or ""
    return file if spec.submodule_search_locations is None else os.path.dirname(file)


def _are_alike(one: str, other: str) -> bool:
    ours, theirs = _outline(one), _outline(other)
    return bool(ours & theirs) and 2 * len(ours & theirs) >= max(len(ours), len(theirs))


def _outline(place: str) -> set[str | bytes]:
    """Gives the modules of a package, or the names that a module defines."""
    import re

    try:
        if os.path.isdir(place):
            names = (name for name in os.listdir(place) if name != "__pycache__")
            return {name for name in names if name.endswith(".py") or "." not in name}
        with open(place, "rb") as file:
            return set(re.findall(rb"(?m)^(?:def \w+|class \w+|\w+(?= *[=:]))", file.read()))
    except OSError:
        return set()


def _in_a_child(folder: str) -> None:
    """Does the work of `sitecustomize`, and then that of the one which this one hides."""
    sys.path[:] = [each for each in sys.path if each != folder]
    finder = CommitFinder(folder)
    finder.install()

    def report() -> None:
        if strays := finder.strays():
            with open(os.path.join(folder, f"{STRAY_PREFIX}{os.urandom(8).hex()}"), "wb") as file:
                file.write(marshal.dumps(strays, 2))

    atexit.register(report)
    if (hidden := PathFinder.find_spec("sitecustomize")) and hidden.loader:
        from _frozen_importlib import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(hidden)
        hidden.loader.exec_module(module)


if __name__ == "sitecustomize":
    _in_a_child(os.path.dirname(__file__))
