"""The output of a launch or a build: to its own file and to the job's, with secrets masked."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scalewatch.probe.masking import Mask
from scalewatch.probe.results import LOG_FILE

# A print in a timed function would otherwise fill the disk.
_MAX_BYTES = 20_000_000
_TAIL_BYTES = 64_000
_TAIL_LENGTH = 3000
# Stack frames of the probe and of pytest, and the boilerplate of MPICH's launcher.
_NOISE = re.compile(
    r"""^(?:\s*File\ ".*(?:scalewatch/probe/|probe\.pyz|/_pytest/|/pluggy/|/runpy\.py|<frozen\ ).*
        |=====+|=\ +(?:CLEANING\ UP|YOU\ CAN\ IGNORE).*
        |This\ typically\ refers.*|Please\ see\ the\ FAQ.*|Extension\ modules:.*|)\n""",
    re.MULTILINE | re.VERBOSE,
)
# torchrun's notices and its own traceback, which would push the program's last words out of sight.
_TORCHRUN_NOISE = re.compile(
    r"""^\[?W\d{4}\ [\d:.]+\ .*(?:torch/distributed/(?:run|elastic)|\[c10d\]\ The\ hostname).*\n
        |^E\d{4}\ [\d:.]+\ .*failed\ \(exitcode:\ 1\).*\n
        |^Traceback.*\n(?:\ .*\n)+torch\.distributed\.elastic\.multiprocessing\..*\n
            (?:=+\n(?:[^=].*\n)*)?""",
    re.MULTILINE | re.VERBOSE,
)


class Log:
    def __init__(self, folder: Path, variables: Iterable[tuple[str, str]] = ()) -> None:
        """`variables` are those that the program gets besides the job's."""
        self.mask = Mask([*os.environ.items(), *variables])
        self._unfinished = b""
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / LOG_FILE
        self._file.touch()
        self._tail = b""
        self._size = 0

    def write(self, chunk: bytes) -> None:
        self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
        if self._size > _MAX_BYTES:
            return
        # A secret may be split between two chunks, so a line waits for its end.
        text = self._unfinished + chunk
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if len(text) - end > _TAIL_BYTES:
            end = text.rfind(b" ") + 1 or len(text)
        self._unfinished = text[end:]
        self._keep(text[:end])

    def flush(self) -> None:
        """Writes a last line that has no end. Call it once the program has ended."""
        text, self._unfinished = self._unfinished, b""
        self._keep(text)

    def _keep(self, lines: bytes) -> None:
        if not lines or self._size > _MAX_BYTES:
            return
        chunk = self.mask.bytes(lines)
        self._size += len(chunk)
        if self._size > _MAX_BYTES:
            chunk += f"\n[scalewatch] output past {_MAX_BYTES // 10**6} MB is dropped\n".encode()
        with self._file.open("ab") as file:
            file.write(chunk)
        echo(chunk)

    def say(self, text: str) -> None:
        self.write(f"{text}\n".encode(errors="replace"))

    def text(self) -> str:
        return self._file.read_text(errors="replace")

    def take_tail(self) -> str:
        """Returns the end of what was written since the last call, to be shown with an error."""
        self.flush()
        tail, self._tail = self._tail, b""
        text = _TORCHRUN_NOISE.sub("", self.mask(tail.decode(errors="replace")))
        return _NOISE.sub("", text).strip()[-_TAIL_LENGTH:]


def echo(chunk: bytes) -> None:
    # Whoever reads along may leave; the job goes on.
    with suppress(OSError):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()


def announce(text: str) -> None:
    echo(f"[scalewatch] {text}\n".encode(errors="replace"))
