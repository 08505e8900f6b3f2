"""A command's output on disk: whole up to a limit, and past it only its end."""

from __future__ import annotations

from pathlib import Path

MAX_SEARCHED_BYTES = 100_000_000
END_BYTES = 1_000_000
"""What is kept of an output past its limit, and the limit of one that nobody searches."""
CUT_NOTE = b"[scalewatch] this output was too large to keep, and only its end follows\n"


class CappedOutput:
    def __init__(self, file: Path, limit: int) -> None:
        self._file, self._limit = file, limit
        self._size = 0
        self._end = bytearray()
        file.write_bytes(b"")

    def write(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._end += chunk
        del self._end[:-END_BYTES]
        if self._size <= self._limit:
            with self._file.open("ab") as file:
                file.write(chunk)

    def close(self) -> None:
        if self._size > self._limit:
            _write_end(self._file, bytes(self._end))


def copy_capped(source: Path, target: Path, limit: int) -> None:
    with source.open("rb") as file:
        if (size := source.stat().st_size) <= limit:
            target.write_bytes(file.read(limit))
        else:
            file.seek(size - END_BYTES)
            _write_end(target, file.read(END_BYTES))


def _write_end(file: Path, end: bytes) -> None:
    # Half a line could hold half a number.
    file.write_bytes(CUT_NOTE + end.partition(b"\n")[2])
