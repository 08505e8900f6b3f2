"""Which compilers made a program, and which MPI it runs on. What cannot be told is left out."""

from __future__ import annotations

import os
import re
import shutil
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from scalewatch.probe.installed import release_of
from scalewatch.probe.linking import launcher_version, linked_libraries, mpi_among, output_of

COMPILERS_FILE = ".compilers"
_MAX_FILES = 2000
_MAX_SECTION_BYTES = 1 << 16
# MPI allows this call before MPI_Init. A process of its own keeps a crash away from the rank.
_ASK_MPI = """\
import ctypes, sys
text = ctypes.create_string_buffer(1 << 16)
ctypes.CDLL(sys.argv[1]).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
sys.stdout.buffer.write(text.value)
"""


def note_compilers(prefix: Path) -> None:
    """Keeps with a build which compilers made it, for the launches that use it later."""
    files = (Path(parent, name) for parent, _, names in _sorted_walk(prefix) for name in names)
    fetched = {file for metadata in _fetched_packages(prefix) for file in _files_of(metadata)}
    binaries = (
        file
        for file in files
        if file not in fetched and (".so" in file.suffixes or os.access(file, os.X_OK))
    )
    if compilers := compilers_of(islice(binaries, _MAX_FILES)):
        with suppress(OSError):
            (prefix / COMPILERS_FILE).write_bytes(compilers.encode())


def describe_build(prefix: Path) -> dict[str, str]:
    releases = filter(None, map(release_of, _fetched_packages(prefix)))
    facts = {f"package {name}": version for name, version in releases}
    with suppress(OSError):
        facts["compiler"] = (prefix / COMPILERS_FILE).read_bytes().decode(errors="replace")
    return facts


def _fetched_packages(prefix: Path) -> list[Path]:
    """Lists the metadata of what a build took from an index, and so did not compile itself."""
    sites = ("", "lib/python/", "lib*/python*/*-packages/", "local/lib*/python*/*-packages/")
    found = (each for site in sites for each in prefix.glob(f"{site}*.dist-info"))
    return [each for each in found if not (each / "direct_url.json").exists()]


def _files_of(metadata: Path) -> list[Path]:
    try:
        lines = (metadata / "RECORD").read_text(errors="replace").splitlines()
    except OSError:
        return []
    return [Path(os.path.normpath(metadata.parent / line.rsplit(",", 2)[0])) for line in lines]


def describe_program(program: str) -> dict[str, str]:
    """Names the compiler and the MPI of a command's program, found as this process would."""
    path = shutil.which(program)
    if path is None:
        return {}
    facts = {f"compiler of {Path(program).name}": compilers_of([Path(path)]), "mpi": _mpi_of(path)}
    return {name: value for name, value in facts.items() if value}


def describe_launcher(program: str) -> dict[str, str]:
    version = re.search(r".*\d\.\d.*", launcher_version(program))
    return {"launcher": " ".join(version[0].split())} if version else {}


def compilers_of(files: Iterable[Path]) -> str:
    """Lists the compilers that signed these ELF files. Other files are passed over."""
    signatures: set[bytes] = set()
    for file in files:
        with suppress(OSError, ValueError, OverflowError, LookupError, struct.error):
            if file.is_file():
                with file.open("rb") as opened:
                    signatures.update(_comment_section(opened).split(b"\0"))
    return "; ".join(sorted(each.decode(errors="replace").strip() for each in signatures if each))


def _comment_section(file: BinaryIO) -> bytes:
    header = file.read(64)
    if not header.startswith(b"\x7fELF\x02"):  # Only 64-bit programs.
        return b""
    order = "<" if header[5] == 1 else ">"
    table, entry_size, count, names_index = struct.unpack_from(f"{order}Q10xHHH", header, 40)

    def read(offset: int, size: int) -> bytes:
        file.seek(offset)
        return file.read(min(size, _MAX_SECTION_BYTES))

    entries = (read(table + index * entry_size, entry_size) for index in range(count))
    sections = [struct.unpack_from(f"{order}I20xQQ", entry) for entry in entries]
    names = read(*sections[names_index][1:])
    comments = (place for name, *place in sections if names.startswith(b".comment\0", name))
    return read(*next(comments, (0, 0)))


def _mpi_of(program: str) -> str:
    linked = mpi_among(linked_libraries(os.path.abspath(program)))  # noqa: PTH100
    if not linked:
        return ""
    lines = output_of(sys.executable, "-I", "-S", "-c", _ASK_MPI, linked).strip().splitlines()
    return " ".join(lines[0].split()) if lines else ""


def _sorted_walk(folder: Path) -> Iterable[tuple[str, list[str], list[str]]]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield parent, folders, sorted(names)
