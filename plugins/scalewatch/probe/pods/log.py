"""A pod's log, which carries the job's output and, in marked lines, its times and result files.

The kubelet serves only the newest 10 MiB of a log, so the allowances below add up to less.
"""

from __future__ import annotations

import base64
import json
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from scalewatch.probe.results import RESULTS_FOLDER

MARK = b"::scalewatch:: "
LARGEST_FILE = 2**26
ALLOWANCES = {"output": 2**21, "results": 3 * 2**20, "other files": 3 * 2**20}
_LONGEST_PATH = 230
_LAST_OUTPUT_BYTES = 2**18
# The container runtime stores a time stamp and a stream name with each line.
_LINE_OVERHEAD = 48


class LogWriter:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._lock = threading.RLock()
        self._left = dict(ALLOWANCES)
        self._held_back: deque[bytes] = deque()
        self._held_bytes = 0

    def output(self, line: bytes) -> None:
        """Logs a line of output. Past the allowance, only the last are kept, for `finish`."""
        if line.startswith(MARK) or not line.endswith(b"\n"):
            line = _record(text=line.decode("latin-1"))
        with self._lock:
            if self._held_back or not self._spend("output", line):
                self._held_back.append(line)
                self._held_bytes += len(line) + _LINE_OVERHEAD
                while self._held_bytes > _LAST_OUTPUT_BYTES and len(self._held_back) > 1:
                    self._held_bytes -= len(self._held_back.popleft()) + _LINE_OVERHEAD

    def note(self, text: str) -> None:
        self._write(f"scalewatch: {text}\n".encode())

    def file(self, path: str, content: bytes) -> None:
        line = _record(file=path, data=base64.b64encode(zlib.compress(content)).decode())
        allowance = "results" if path.endswith(".json") else "other files"
        if len(content) > LARGEST_FILE or not self._spend(allowance, line):
            self.output(f"scalewatch: {path} is too large to come back from the pod\n".encode())

    def begin(self, started_at: float) -> None:
        self._write(_record(started_at=started_at))

    def finish(self, ended_at: float, stopped_for: str | None) -> None:
        with self._lock:
            if self._held_back:
                self.note("the output is too long for a pod's log; its last lines follow")
                self._write(b"".join(self._held_back))
            self._write(_record(ended_at=ended_at, stopped_for=stopped_for))

    def _spend(self, allowance: str, line: bytes) -> bool:
        with self._lock:
            cost = len(line) + _LINE_OVERHEAD
            if cost > self._left[allowance]:
                return False
            self._left[allowance] -= cost
            self._write(line)
            return True

    def _write(self, text: bytes) -> None:
        with self._lock:
            self._stream.write(text)
            self._stream.flush()


def _record(**fields: Any) -> bytes:
    return MARK + json.dumps(fields).encode() + b"\n"


@dataclass
class PodLog:
    output: bytearray = field(default_factory=bytearray)
    packed_files: dict[str, str] = field(default_factory=dict)
    """By their path in the job's folder, which is always under `results`."""
    started_at: float | None = None
    ended_at: float | None = None
    stopped_for: str | None = None
    """timeout, signal, or peer: another pod of the job went away."""

    @classmethod
    def parse(cls, text: bytes) -> PodLog:
        """Reads a log and trusts nothing in it, since the job's own code can write to it."""
        log = cls()
        for line in text.split(b"\n")[:-1]:
            if not (line.startswith(MARK) and log._take(line[len(MARK) :])):
                log.output += line + b"\n"
        return log

    def _take(self, text: bytes) -> bool:
        try:
            record = json.loads(text)
            if "text" in record:
                self.output += str(record["text"]).encode("latin-1")
            elif "file" in record:
                path = PurePosixPath(record["file"])
                inside = path.parent.parts[:1] == (RESULTS_FOLDER,) and ".." not in path.parts
                if not inside or len(bytes(path)) > _LONGEST_PATH:
                    return False
                self.packed_files[str(path)] = str(record["data"])
            elif "started_at" in record:
                self.started_at = _moment(record["started_at"])
            else:
                self.ended_at, self.stopped_for = _moment(record["ended_at"]), record["stopped_for"]
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            return False
        return True


def unpack(data: str) -> bytes:
    """Unpacks a result file. Raises ValueError if it is damaged or past the limit."""
    unpacker = zlib.decompressobj()
    try:
        content = unpacker.decompress(base64.b64decode(data), LARGEST_FILE + 1)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    if not unpacker.eof:
        raise ValueError("it is cut short or too large")
    return content


def _moment(value: Any) -> float:
    if not 0 < value < 2**35:
        raise ValueError(f"{value} is not a time")
    return float(value)
