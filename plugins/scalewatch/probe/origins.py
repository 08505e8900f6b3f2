"""Telling whether what ran was the commit's own, and saying what to do where it was not."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

_VERSION = re.compile(r"(-[\d.]+)?\.so(\.\d+)*$")


def stray_modules(strays: Mapping[str, str], how: str = "was imported") -> str:
    name, file = min(strays.items())
    return (
        f"{name} {how} from {file}, which is not the commit's. Remove that copy, or whatever "
        "loads it by its path, as an editable install's hook does"
    )


def stray_file(used: Collection[str], built: Collection[str]) -> str | None:
    """Objects to a program or library that was used in place of the build's own of its name."""
    own = _by_name([*built, *(str(Path(file).resolve()) for file in built)])
    for name, files in _by_name(used).items():
        if name in own and not any(_are_same(one, other) for one in files for other in own[name]):
            is_library = _VERSION.search(files[0])
            cure = (
                "Link the program without an RPATH to it or with -Wl,--enable-new-dtags, and "
                "let scripts and wrappers keep LD_LIBRARY_PATH"
                if is_library
                else f"Call it as {name} or by {{prefix}}, and let scripts and wrappers keep PATH"
            )
            return f"{files[0]} was used in place of the commit's own {own[name][0]}. {cure}"
    return None


def mapped_files(pid: int | str) -> set[str]:
    """Lists the program and the libraries that a process has loaded."""
    with suppress(OSError):
        maps = Path(f"/proc/{pid}/maps").read_text(errors="surrogateescape")
        return set(re.findall(r" r-xp [^/\n]*(/.*)", maps))
    return set()


def is_compiled(file: str) -> bool:
    with suppress(OSError), Path(file).open("rb") as opened:
        return opened.read(4) == b"\x7fELF"
    return False


def _by_name(files: Iterable[str]) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    for file in files:
        named.setdefault(_VERSION.sub(".so", Path(file).name), []).append(file)
    return named


def _are_same(one: str, other: str) -> bool:
    """Takes a copy for the file itself, as when a script puts it on a node's own disk."""
    import filecmp

    try:
        return Path(one).samefile(other) or filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False
