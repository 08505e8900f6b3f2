"""Turns a sample's addresses and Python frames into a place in the code under test."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import PurePath

from scalewatch.probe.profiles import (
    COMPUTING,
    EXCHANGING,
    LIBRARY,
    PACKING,
    STUDY,
    Frame,
    Site,
    Stack,
)
from scalewatch.probe.profiling.library import LIBRARY as SAMPLER
from scalewatch.probe.profiling.owners import Owners, source_of
from scalewatch.probe.profiling.python_source import PythonSource
from scalewatch.probe.profiling.raw_samples import Address, Process, PythonFrame, Sample
from scalewatch.probe.profiling.symbols import Module, readable

_INTERPRETER = re.compile(r"(^|/)(lib)?python[\d.]*[dmt]?(\.so[\d.]*)?$")
_PROBE = re.compile(r"(^|/)scalewatch/probe/")
_TORCH_EXCHANGE = re.compile(r"torch/distributed/(distributed_c10d|_functional_collectives)\.py")
_TORCH_OPERATOR = re.compile(r"at::_ops::(\w+?)(_[A-Z]\w*)?::call")
_NATIVE_EXCHANGE = re.compile(r"(c10d|gloo)::|P?MPI_[A-Z]|nccl[A-Z]")
_MPI4PY_CALL = re.compile(
    r"(?:comm|world|req|mpi)[\w.]*\.(i?s?send|i?recv|sendrecv|i?bcast|i?(?:all)?(?:reduce|gatherv?)"
    r"|i?scatterv?|i?alltoall[vw]?|i?barrier|wait(?:all|any)?|scan|exscan)$",
    re.IGNORECASE,
)


class Places:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners
        self._modules: dict[str, Module] = {}
        self._sources: dict[str, PythonSource] = {}
        self._frames: dict[Address | PythonFrame, list[Frame]] = {}
        self._programs: set[str] = set()

    @property
    def stripped_modules(self) -> list[str]:
        return [PurePath(path).name for path, each in self._modules.items() if each.is_stripped]

    def prepare(self, processes: Iterable[Process]) -> None:
        """Looks up the addresses of all processes together."""
        offsets: dict[str, set[int]] = {}
        for process in processes:
            # A program from elsewhere than the build is still the best that there is to name.
            if process.traffic or not process.program.startswith(("/usr/bin/", "/bin/")):
                self._programs.add(process.program)
            for address in {address for each in process.samples for address in each.native}:
                offsets.setdefault(address.module, set()).update([address.offset, address.called])
        for path, wanted in offsets.items():
            if self._owner_of_module(path) != LIBRARY:
                self._module(path).look_up(wanted)

    def stack_of(self, sample: Sample, *, is_python_only: bool) -> Stack:
        """Describes a sample. Its activity is computing wherever it is outside an exchange."""
        python = [each for each in reversed(sample.python) if not _PROBE.search(each.file)]
        native = self._native_frames(sample)
        frames = [*(self._python_frame(each) for each in python), *native]
        best = max((frame.owner for frame in frames), default=LIBRARY)
        owned = [at for at, frame in enumerate(frames) if frame.owner == best != LIBRARY]
        at = owned[-1] if owned else -1
        place, beneath = frames[at] if owned else Frame(""), frames[at + 1 :]

        calls = self._source(python[at].file).calls_at(place.line) if 0 <= at < len(python) else []
        is_in_native_call = at == len(python) - 1 and (native or sample.blocked or is_python_only)
        inside = _name_of(beneath[0], calls) if beneath and not is_in_native_call else ""
        if is_in_native_call:
            inside = _native_call(native, calls)
        activity = COMPUTING
        if sample.routine:
            activity, inside = EXCHANGING, sample.routine
            frames.append(Frame(sample.routine))
        elif exchange := _other_exchange(beneath, calls if is_python_only else []):
            activity, inside = EXCHANGING, exchange
        elif any("mpi4py/" in frame.file for frame in beneath):
            activity = PACKING
        outermost = next((at for at, frame in enumerate(frames) if frame.owner != LIBRARY), 0)
        site = Site(activity, place.function, place.file)
        return Stack(site, place.line, inside, tuple(frames[outermost:]))

    def _python_frame(self, raw: PythonFrame) -> Frame:
        if raw not in self._frames:
            owner, file = self._owners.of(raw.file)
            frame = Frame(raw.function, file)
            if owner != LIBRARY:
                function = self._source(raw.file).function_at(raw.line, raw.function)
                frame = Frame(function, file, raw.line, owner)
            self._frames[raw] = [frame]
        return self._frames[raw][0]

    def _native_frames(self, sample: Sample) -> list[Frame]:
        """Lists them outermost first, without the interpreter's and what lies within MPI."""
        frames: list[Frame] = []
        called: Frame | None = None
        for address in reversed(sample.native):
            is_wrapper = address.module.endswith(SAMPLER)
            found = self._frames_at(address)
            if called and not (found and found[0].function == called.function):
                frames.append(called)
            called = self._called_at(address)
            if is_wrapper:
                return frames if sample.routine else [*frames, Frame(address.symbol)]
            if not (sample.python and _INTERPRETER.search(address.module)):
                frames += [frame for frame in found if [frame] != frames[-1:]]
        return frames

    def _frames_at(self, address: Address) -> list[Frame]:
        if address not in self._frames:
            owner = self._owner_of_module(address.module)
            module = self._owners.of(address.module)[1]
            found = self._module(address.module).locate(address.offset) if owner != LIBRARY else []
            frames = [_compiled_frame(owner, *location) for location in reversed(found)]
            name = readable(address.symbol) if address.symbol else ""
            exported = Frame(name, "", 0, owner) if name and owner != LIBRARY else None
            module = PurePath(module).name if module.startswith("/") else module
            self._frames[address] = frames or [exported or Frame(name, module)]
        return self._frames[address]

    def _called_at(self, address: Address) -> Frame | None:
        owner = self._owner_of_module(address.module)
        if not address.called or owner == LIBRARY:
            return None
        module = self._module(address.module)
        if not module.function_at(address.called, exactly=True):
            return None
        return _compiled_frame(owner, *module.locate(address.called)[-1])

    def _owner_of_module(self, path: str) -> int:
        if _INTERPRETER.search(path) or path.endswith(SAMPLER) or "/" not in path:
            return LIBRARY
        return self._owners.of(path)[0] or (STUDY if path in self._programs else LIBRARY)

    def _module(self, path: str) -> Module:
        if path not in self._modules:
            self._modules[path] = Module(path)
        return self._modules[path]

    def _source(self, file: str) -> PythonSource:
        if file not in self._sources:
            self._sources[file] = PythonSource(file)
        return self._sources[file]


def _compiled_frame(owner: int, function: str, file: str, line: int) -> Frame:
    owner, file = source_of(file, owner)
    if owner == LIBRARY or function.startswith(("std::", "__gnu_cxx::", "_start")):
        return Frame(function)
    return Frame(function, file, line, owner)


def _native_call(native: list[Frame], calls: list[str]) -> str:
    """Picks which of a Python line's calls is running, as far as its native frames tell."""
    words = {word for frame in native for word in re.split(r"[\W_]+", frame.function)}
    matching = [call for call in calls if call.rpartition(".")[2] in words]
    operators = (_TORCH_OPERATOR.match(frame.function) for frame in native)
    operator = next((f"torch.{found[1]}" for found in operators if found), "")
    if len(matching) == 1 or operator:
        return matching[0] if len(matching) == 1 else operator
    return " or ".join(calls[:3]) or (_name_of(native[0], []) if native else "")


def _name_of(frame: Frame, calls: list[str]) -> str:
    """Names a library's frame, as the calling line spells it where that can be told."""
    if spelled := [call for call in calls if call.rpartition(".")[2] == frame.function]:
        return spelled[0]
    if frame.file.endswith(".py"):
        package = PurePath(frame.file).parts[0].removesuffix(".py")
        return calls[0] if len(calls) == 1 else f"{package}.{frame.function}".removeprefix("/.")
    return frame.function or PurePath(frame.file).name.partition(".cpython")[0]


def _other_exchange(beneath: list[Frame], calls: list[str]) -> str:
    """Recognises the exchanges that pass by the library's wrappers."""
    for frame in beneath:
        if _TORCH_EXCHANGE.search(frame.file):
            return f"torch.distributed.{frame.function}"
        if _NATIVE_EXCHANGE.match(frame.function):
            return frame.function
    return next(filter(_MPI4PY_CALL.search, calls), "")
