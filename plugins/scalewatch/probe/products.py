"""Tells what a compiler or a linker has made from a project's other files."""

from __future__ import annotations

from pathlib import Path

# ELF, Mach-O, archives of objects, and LLVM's bitcode.
_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"!<arch>\n", b"!<thin>\n", b"BC\xc0\xde")


def is_compiled_product(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(8).startswith(_STARTS)
