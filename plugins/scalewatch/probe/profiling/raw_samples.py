"""Reads the logs that a rank's sampled processes leave. log.c writes them."""

from __future__ import annotations

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from scalewatch.probe.profiling.exports import exported_at

_PROCESS, _ADDRESS, _STACK, _SLICE, _TRAFFIC, _BLOCK, _FREED, _EXIT, _FULL = range(1, 10)
SAMPLED, WAITED, SLEPT = range(3)
"""How a slice ended: by the timer, or just as a wait or a plain sleep did."""

_HEADER = struct.Struct("=IIII")
_PYTHON_FRAME = re.compile(r'  File "(.*)", line (\S+) in (.*)')
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")


class Address(NamedTuple):
    module: str
    offset: int
    called: int
    """The offset of the function that is called here, or 0."""
    symbol: str
    """The exported symbol that holds it, if any."""


class PythonFrame(NamedTuple):
    file: str
    line: int
    function: str


class Trace(NamedTuple):
    """One thread's stack. Its frames are listed innermost first."""

    native: tuple[Address, ...] = ()
    python: tuple[PythonFrame, ...] = ()
    routine: str = ""
    program: str = ""
    """Only where it is the main thread of that program."""

    @classmethod
    def parse(cls, fields: list[Any]) -> Trace:
        native, python, *rest = fields
        return cls(
            tuple(Address(*each) for each in native),
            tuple(PythonFrame(*each) for each in python),
            *rest,
        )


class Traces(dict[Trace, int]):
    """Numbers a rank's stacks as they are looked up."""

    def __missing__(self, trace: Trace) -> int:
        self[trace] = len(self)
        return self[trace]


class Slice(NamedTuple):
    """What one sample stands for, in seconds."""

    start: float
    end: float
    chain: tuple[int, ...]
    """The number of its stack, after those of the threads that wait for it."""
    busy: float = 0.0
    blocked: float = 0.0
    queued: float = 0.0
    """Ready to run, but without a core."""
    work: float = 0.0
    """Processor time, also where nobody waits for it."""
    region: int = 1
    ending: int = SAMPLED


class Block(NamedTuple):
    allocated: float
    freed: float
    bytes: int
    trace: int


@dataclass
class Process:
    pid: int = 0
    parent: int = 0
    program: str = ""
    main: list[Slice] = field(default_factory=list)
    threads: dict[int, list[Slice]] = field(default_factory=lambda: defaultdict(list))
    traffic: list[tuple[int, str, int, int]] = field(default_factory=list)
    """Region, routine, calls and bytes. Bytes that are not counted are negative."""
    blocks: list[Block] = field(default_factory=list)
    ended: float | None = None
    is_cut_short: bool = False


def read_processes(files: list[Path], traces: Traces) -> list[Process]:
    """Reads the logs in the order of their names. A process that calls exec leaves several."""
    processes: dict[int, Process] = defaultdict(Process)
    for file in sorted(files, key=lambda file: (len(file.stem), file.name)):
        _Reader(processes[int(file.suffix[1:])], traces).read(file)
    return [each for each in processes.values() if each.pid]


class _Reader:
    def __init__(self, process: Process, traces: Traces) -> None:
        self._process, self._traces = process, traces
        self._numbers: dict[tuple[int, bool], int] = {}
        self._addresses: dict[int, Address] = {}
        self._stacks: dict[int, tuple[tuple[int, ...], str]] = {0: ((), "")}
        self._live: dict[int, Block] = {}

    def read(self, file: Path) -> None:
        process, records = self._process, list(_records(file))
        # One thread can use a stack that another is still describing, so those go first.
        for kind, numbers, text in records:
            if kind == _PROCESS:
                process.pid, process.parent, process.program = numbers[0], numbers[1], text
            elif kind == _ADDRESS:
                module, (address, offset, called) = text or process.program, numbers
                symbol = exported_at(module, offset)
                self._addresses[address] = Address(module, offset, called, symbol)
            elif kind == _STACK:
                self._stacks[numbers[0]] = numbers[1:], text
        for kind, numbers, text in records:
            if kind == _SLICE:
                self._add_slice(*numbers)
            elif kind == _TRAFFIC:
                process.traffic.append((numbers[0], text, numbers[1], numbers[2]))
            elif kind == _BLOCK:
                address, at, stack, size = numbers
                self._live[address] = Block(at / 1e9, float("inf"), size, self._number(stack))
            elif kind == _FREED and (block := self._live.pop(numbers[0], None)):
                process.blocks.append(block._replace(freed=numbers[1] / 1e9, bytes=numbers[2]))
            elif kind == _EXIT:
                process.ended = numbers[0] / 1e9
            process.is_cut_short |= kind == _FULL
        process.blocks += self._live.values()

    def _add_slice(self, thread: int, region: int, stack: int, *rest: int) -> None:
        start, end, busy, blocked, queued = (each / 1e9 for each in rest[:5])
        chain = (self._number(stack, is_main=not thread),)
        slices = self._process.threads[thread] if thread else self._process.main
        slices.append(Slice(start, end, chain, busy, blocked, queued, busy, region, rest[5]))

    def _number(self, stack: int, *, is_main: bool = False) -> int:
        if (stack, is_main) not in self._numbers:
            addresses, text = self._stacks.get(stack, self._stacks[0])
            *lines, routine = text.split("\n")
            trace = Trace(
                tuple(filter(None, map(self._addresses.get, addresses))),
                tuple(map(_python_frame, filter(None, map(_PYTHON_FRAME.fullmatch, lines)))),
                routine,
                self._process.program if is_main else "",
            )
            self._numbers[stack, is_main] = self._traces[trace]
        return self._numbers[stack, is_main]


def _records(file: Path) -> Iterator[tuple[int, tuple[int, ...], str]]:
    with file.open("rb") as log:
        while len(header := log.read(_HEADER.size)) == _HEADER.size and any(header):
            kind, size, count, length = _HEADER.unpack(header)
            if size < _HEADER.size + 8 * count:  # A process that lives on is writing it.
                return
            body = log.read(size - _HEADER.size)
            text = os.fsdecode(body[8 * count : 8 * count + length]) if length else ""
            yield kind, struct.unpack_from(f"={count}q", body), text


def _python_frame(line: re.Match[str]) -> PythonFrame:
    return PythonFrame(_text(line[1]), int(line[2]) if line[2].isdigit() else 0, _text(line[3]))


def _text(escaped: str) -> str:
    return _ESCAPE.sub(lambda code: chr(int(code[1] or code[2] or code[3], 16)), escaped)
