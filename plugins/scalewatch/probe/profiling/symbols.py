"""Names the functions and lines of compiled code, with the binutils that come with a compiler."""

from __future__ import annotations

import bisect
import ctypes
import functools
import re
import subprocess
from collections.abc import Iterable

_PATIENCE_SECONDS = 120
_FUNCTION = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [tTwWi] (\S+)$", re.MULTILINE)

Location = tuple[str, str, int]
"""A function, and its file and line where the module has debugging symbols."""


class Module:
    """A program or shared library."""

    def __init__(self, path: str) -> None:
        self._path = path
        table = _output("nm", "-S", "--defined-only", path)
        self._functions = sorted(
            (int(start, 16), int(size, 16), name) for start, size, name in _FUNCTION.findall(table)
        )
        self._starts = [start for start, _, _ in self._functions]
        self._locations: dict[int, list[Location]] = {}

    @property
    def is_stripped(self) -> bool:
        return not self._functions

    def function_at(self, offset: int, *, exactly: bool = False) -> str:
        """Names the function that holds an offset or, `exactly`, starts there. Else empty."""
        if not (place := bisect.bisect_right(self._starts, offset)):
            return ""
        start, size, name = self._functions[place - 1]
        return readable(name) if offset - start < (1 if exactly else size) else ""

    def look_up(self, offsets: Iterable[int]) -> None:
        """Finds many offsets' locations at once, which is much faster than one by one."""
        wanted = set(offsets) - self._locations.keys()
        self._locations.update({offset: [] for offset in wanted})
        if not wanted or self.is_stripped:
            return
        asked = "".join(f"{offset:x}\n" for offset in wanted)
        answer = _output("addr2line", "-a", "-f", "-i", "-e", self._path, given=asked)
        for block in re.split(r"^0x", answer, flags=re.MULTILINE)[1:]:
            offset, *lines = block.splitlines()
            places = (re.match(r"(.*):(\d+)", line) for line in lines[1::2])
            self._locations[int(offset, 16)] = [
                (readable(function), place[1], int(place[2]))
                for function, place in zip(lines[::2], places)
                if place and int(place[2]) and function != "??"
            ]

    def locate(self, offset: int) -> list[Location]:
        """Lists the functions at an offset, the innermost of those that were inlined first."""
        self.look_up([offset])
        name = self.function_at(offset)
        found = self._locations[offset]
        if found and name:  # The debugging symbols often lack its namespace and class.
            return [*found[:-1], (name, *found[-1][1:])]
        return found or ([(name, "", 0)] if name else [])


@functools.cache
def readable(symbol: str) -> str:
    """Gives a symbol the name that the source has, without arguments or the compiler's suffixes."""
    symbol = re.split(r"[.@]", symbol)[0] or symbol  # As in step.constprop.0 and step._omp_fn.1.
    if in_module := re.fullmatch(r"__(\w+)_MOD_(\w+)|(\w+)_mp_(\w+)_", symbol):
        return "::".join(filter(None, in_module.groups()))
    if not symbol.startswith("_Z"):
        return re.sub(r"^([a-z][a-z0-9_]*[a-z0-9])_$", r"\1", symbol)  # Fortran's underscore.
    name = _demangled(symbol).replace("(anonymous namespace)::", "")
    name = re.sub(r"\[abi:\w+\]", "", name)
    operator = re.search(r"operator(\(\)|\[\]|[-+*/%^&|~!=<>,]+| [\w ]+)(?=[ (<])", name)
    name = name.replace(operator[0], "\0") if operator else name
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)", "", name)) != name:
        name = shorter
    words = [word for word in name.split() if word not in ("const", "&", "&&")]
    return words[-1].replace("\0", operator[0] if operator else "") if words else symbol


def _demangled(symbol: str) -> str:
    demangle = _demangler()
    name = demangle(symbol.encode(errors="replace"), None, None, None) if demangle else None
    return name.decode(errors="replace") if name else symbol


@functools.cache
def _demangler() -> ctypes._NamedFuncPointer | None:
    try:
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except (OSError, AttributeError):
        return None
    function.restype = ctypes.c_char_p
    return function


def _output(*command: str, given: str = "") -> str:
    try:
        done = subprocess.run(
            command, input=given.encode(), capture_output=True, timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")
