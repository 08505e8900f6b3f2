"""Turns a sample's addresses and Python frames into a place in the code under test."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath

from scalewatch.probe.profiles import (
    COMPUTING,
    EXCHANGING,
    LIBRARY,
    PACKING,
    PROCESS,
    STALLED,
    STUDY,
    THREAD,
    THREAD_RUNTIME,
    TORCH_EXCHANGE,
    Frame,
    Site,
    Stack,
)
from scalewatch.probe.profiling.library import LIBRARY as SAMPLER
from scalewatch.probe.profiling.owners import Owners, source_of
from scalewatch.probe.profiling.python_source import PythonSource
from scalewatch.probe.profiling.raw_samples import Address, PythonFrame, Trace
from scalewatch.probe.profiling.recordings import RankRecordings
from scalewatch.probe.profiling.symbols import Module, readable
from scalewatch.probe.profiling.waits import waits_for_threads

_INTERPRETER = re.compile(r"(^|/)(lib)?python[\d.]*[dmt]?(\.so[\d.]*)?$")
_PROBE = re.compile(r"(^|/)scalewatch/probe/")
# A forked worker still has the frames of its parent above these.
_WORKER_START = re.compile(r"multiprocessing/process\.py$")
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
        self._stacks: dict[tuple[Trace, bool, bool], Stack] = {}

    @property
    def stripped_modules(self) -> list[str]:
        return [PurePath(path).name for path, each in self._modules.items() if each.is_stripped]

    def prepare(self, ranks: Sequence[RankRecordings]) -> None:
        """Looks up the addresses of these ranks together."""
        offsets: dict[str, set[int]] = {}
        self._stacks.clear()
        for rank in ranks:
            self._programs.update(rank.programs)
            for address in {address for each in rank.traces for address in each.native}:
                offsets.setdefault(address.module, set()).update([address.offset, address.called])
        for path, wanted in offsets.items():
            if self._owner_of_module(path) != LIBRARY:
                self._module(path).look_up(wanted)

    def stack_of(
        self, chain: Sequence[Trace], *, is_in_call: bool, is_python_only: bool = False
    ) -> Stack:
        """Describes a thread's stack, behind those that wait for it. It never counts as idle.

        `is_in_call` says that Python has called native code, even if no frame shows that.
        """
        stack = None
        for trace in chain:
            key = trace, is_in_call or trace is not chain[-1], is_python_only
            if key not in self._stacks:
                self._stacks[key] = self._described(*key)
            stack = _joined(stack, self._stacks[key], trace) if stack else self._stacks[key]
        assert stack
        return stack

    def _described(self, sample: Trace, is_in_call: bool, is_python_only: bool) -> Stack:
        python = [each for each in reversed(sample.python) if not _PROBE.search(each.file)]
        starts = [at for at, each in enumerate(python) if _WORKER_START.search(each.file)]
        python = python[starts[-1] :] if starts and python[starts[-1]].function == "run" else python
        native = self._native_frames(sample)
        frames = [*(self.python_frame(each) for each in python), *native]
        best = max((frame.owner for frame in frames), default=LIBRARY)
        owned = [at for at, frame in enumerate(frames) if frame.owner == best != LIBRARY]
        at = owned[-1] if owned else -1
        place, beneath = frames[at] if owned else Frame(""), frames[at + 1 :]

        calls = self._source(python[at].file).calls_at(place.line) if 0 <= at < len(python) else []
        is_in_native_call = at == len(python) - 1 and (native or is_in_call or is_python_only)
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
        elif waits_for_threads(sample):
            activity = STALLED
        outermost = next((at for at, frame in enumerate(frames) if frame.owner != LIBRARY), 0)
        site = Site(activity, place.function, place.file)
        return Stack(site, place.line, inside, tuple(frames[outermost:]))

    def python_frame(self, raw: PythonFrame) -> Frame:
        if raw not in self._frames:
            owner, file = self._owners.of(raw.file)
            frame = Frame(raw.function, file)
            if owner != LIBRARY:
                function = self._source(raw.file).function_at(raw.line, raw.function)
                frame = Frame(function, file, raw.line, owner)
            self._frames[raw] = [frame]
        return self._frames[raw][0]

    def _native_frames(self, sample: Trace) -> list[Frame]:
        """Lists them outermost first, without the interpreter's and what lies within MPI."""
        frames: list[Frame] = []
        called: Frame | None = None
        for address in reversed(sample.native):
            is_wrapper = address.module.endswith(SAMPLER)
            if is_wrapper and address.symbol in ("", "dl_iterate_phdr"):  # As a thread's start.
                continue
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


def _joined(waiting: Stack, helper: Stack, trace: Trace) -> Stack:
    """Continues a stack with that of a thread or child. The place is the inner one of equals."""
    if waiting.site.activity == EXCHANGING:
        return waiting
    outer, inner = (max((f.owner for f in s.frames), default=LIBRARY) for s in (waiting, helper))
    if outer == LIBRARY:
        return helper
    last = max(at for at, frame in enumerate(waiting.frames) if frame.owner != LIBRARY)
    program = PurePath(trace.program).name
    is_in_team = any(THREAD_RUNTIME.search(each.module) for each in trace.native)
    if is_in_team and not program:
        link = waiting.frames[last + 1 : last + 2] if waiting.site.activity == STALLED else ()
    else:
        link = (Frame(PROCESS, program) if program else Frame(THREAD),)
    frames = (*waiting.frames[: last + 1], *link, *helper.frames)
    if inner >= outer:
        return helper._replace(frames=frames)
    inside = program or waiting.inside
    site = waiting.site._replace(activity=helper.site.activity)
    return Stack(site, waiting.line, inside, frames)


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
        if TORCH_EXCHANGE.search(frame.file):
            return f"torch.distributed.{frame.function}"
        if _NATIVE_EXCHANGE.match(frame.function):
            return frame.function
    return next(filter(_MPI4PY_CALL.search, calls), "")
