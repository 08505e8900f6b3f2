"""Choosing a file's reader by its content."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

import pyarrow as pa

from scalewatch.importers import rows
from scalewatch.importers.figures import ImportedFigure
from scalewatch.importers.formats import NAMES
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.tables.grids import find_header, is_parquet
from scalewatch.importers.tables.reader import read_table
from scalewatch.importers.tools import (
    asv,
    github_action_benchmark,
    google_benchmark,
    hpl,
    hyperfine,
    imb,
    mlperf,
    nccl_tests,
    osu,
    paddle,
    perun,
    pytest_benchmark,
    reframe,
    stream,
)
from scalewatch.model.errors import InputError


class Reader(Protocol):
    """What a module of `tools` offers for reading its format."""

    def recognises(self, file: ResultFile) -> bool: ...

    def read(self, file: ResultFile) -> Iterable[ImportedFigure] | pa.Table:
        """Yields the figures. A format that comes in millions may return their rows instead."""


# Logs come first: they may hold broken JSON of other programs.
READERS: dict[str, Reader] = {
    "mlperf": mlperf,
    "osu": osu,
    "github-action-benchmark": github_action_benchmark,
    "imb": imb,
    "nccl-tests": nccl_tests,
    "hpl": hpl,
    "stream": stream,
    "reframe": reframe,
    "pytest-benchmark": pytest_benchmark,
    "asv": asv,
    "google-benchmark": google_benchmark,
    "hyperfine": hyperfine,
    "perun": perun,
    "paddle": paddle,
}
_SPREADSHEET_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class UnknownFormatError(InputError):
    """No reader knows the file. In a folder, it is passed over."""


def read_rows(file: ResultFile) -> tuple[str, pa.Table]:
    """Returns the format's name, and the rows in `rows.SCHEMA`."""
    format = file.options.format or _recognise(file)
    if format not in NAMES:
        raise InputError(f'there is no format "{format}"; choose from {", ".join(NAMES)}')
    if format == "csv":
        return "parquet" if is_parquet(file) else format, read_table(file)
    found = READERS[format].read(file)
    return format, found if isinstance(found, pa.Table) else rows.from_figures(list(found), format)


def _recognise(file: ResultFile) -> str:
    if is_parquet(file):
        return "csv"
    if file.content.startswith(_SPREADSHEET_STARTS):
        raise UnknownFormatError(
            f"{file.label}: a workbook or an archive; save it as CSV, or unpack it"
        )
    with suppress(InputError):  # Large files by the thousand are spared the search for logs.
        if file.text.startswith("{") and asv.recognises(file):
            return "asv"
    header = find_header(file)
    if header and header.known >= 4:  # An export's cells may quote any of the logs.
        return "csv"
    for name, reader in READERS.items():
        if reader.recognises(file):
            return name
    if header or (file.path and file.path.suffix.lower() in (".csv", ".tsv") and file.text.strip()):
        return "csv"
    if not file.text.strip():
        raise UnknownFormatError(f"{file.label}:1: the file is empty")
    raise UnknownFormatError(
        f"{file.label}:1: in none of the known formats, which are {', '.join(NAMES)} and Parquet"
    )
