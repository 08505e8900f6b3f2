"""Reads the file that one sampled process leaves."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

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


@dataclass
class Sample:
    """All samples of one stack. Its frames are listed innermost first."""

    region: int
    busy: float
    blocked: float
    routine: str
    native: list[Address] = field(default_factory=list)
    python: list[PythonFrame] = field(default_factory=list)


@dataclass
class Process:
    pid: int = 0
    parent: int = 0
    program: str = ""
    is_python_only: bool = False
    total_busy: float | None = None
    """Set in the file that stands for all processes of a command, which has nothing else."""
    samples: list[Sample] = field(default_factory=list)
    descheduled: dict[int, float] = field(default_factory=dict)
    traffic: list[tuple[int, str, int, int]] = field(default_factory=list)
    """Region, routine, calls and bytes. Bytes that are not counted are negative."""


def read_process(file: Path) -> Process:
    process = Process()
    for line in os.fsdecode(file.read_bytes()).split("\n"):
        kind, *words = line.split("\t")
        if kind == "native":
            offset, called, symbol, module = words
            address = Address(module or process.program, int(offset, 16), int(called, 16), symbol)
            process.samples[-1].native.append(address)
        elif frame := _PYTHON_FRAME.fullmatch(line):
            number = int(frame[2]) if frame[2].isdigit() else 0
            process.samples[-1].python.append(PythonFrame(_text(frame[1]), number, _text(frame[3])))
        elif kind == "sample":
            busy, blocked = int(words[1]) / 1e9, int(words[2]) / 1e9
            process.samples.append(Sample(int(words[0]), busy, blocked, words[3]))
        elif kind == "traffic":
            process.traffic.append((int(words[0]), words[1], int(words[2]), int(words[3])))
        elif kind == "descheduled":
            process.descheduled[int(words[0])] = int(words[1]) / 1e9
        elif kind == "process":
            process.pid, process.parent, process.program = int(words[0]), int(words[1]), words[2]
        elif kind == "total":
            process.total_busy = int(words[0]) / 1e9
        elif kind == "python only":
            process.is_python_only = True
    return process


def _text(escaped: str) -> str:
    return _ESCAPE.sub(lambda code: chr(int(code[1] or code[2] or code[3], 16)), escaped)
