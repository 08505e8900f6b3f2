"""Reads the names of a library's exported functions, which even a stripped one has."""

from __future__ import annotations

import bisect
import functools
import mmap
import struct
from pathlib import Path

_SECTION = struct.Struct("=4xI16xQQI20x")
_SYMBOL = struct.Struct("=IB3xQQ")
_ALL_SYMBOLS, _DYNAMIC_SYMBOLS = 2, 11
_FUNCTION_TYPES = (2, 10)


def exported_at(module: str, offset: int) -> str:
    """Names the function that holds an offset, or nothing if it is not exported."""
    functions, names = _functions(module)
    if not (place := bisect.bisect_left(functions, (offset + 1,))):
        return ""
    start, size, name = functions[place - 1]
    found = names[name : names.index(0, name)] if offset - start < size else b""
    return found.decode(errors="replace")


@functools.cache
def _functions(module: str) -> tuple[list[tuple[int, int, int]], bytes]:
    """Returns each function's start, size and place in the text of all names."""
    # The functions in which a BLAS spins are not exported.
    wanted = (_ALL_SYMBOLS, _DYNAMIC_SYMBOLS) if "blas" in module else (_DYNAMIC_SYMBOLS,)
    try:
        with Path(module).open("rb") as file:
            elf = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with elf:
            first, count = struct.unpack_from("=Q12xH", elf, 40)
            sections = [*_SECTION.iter_unpack(elf[first : first + count * _SECTION.size])]
            _, start, size, link = min(each for each in sections if each[0] in wanted)
            symbols = _SYMBOL.iter_unpack(elf[start : start + size])
            _, start, size, _ = sections[link]
            names = elf[start : start + size]
    except (OSError, ValueError, IndexError, struct.error):
        return [], b""
    found = (each for each in symbols if each[1] & 15 in _FUNCTION_TYPES and each[3])
    return sorted((start, size, name) for name, _, start, size in found), names
