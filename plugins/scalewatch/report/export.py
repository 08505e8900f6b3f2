"""A table as a Parquet, CSV, Markdown or LaTeX file."""

import os
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.report.export_filter import RowFilter
from scalewatch.report.tables import build_table, unknown_name
from scalewatch.report.typeset import latex, markdown
from scalewatch.store.spreadsheets import defuse
from scalewatch.store.store import Store

MEDIA_TYPES = {
    "parquet": "application/vnd.apache.parquet",
    "csv": "text/csv; charset=utf-8",
    "md": "text/markdown; charset=utf-8",
    "tex": "application/x-tex",
}
_TYPESETTERS = {"md": markdown, "tex": latex}


def write_export(home: Home, file: BinaryIO, format: str, table: str, rows: RowFilter) -> int:
    """Writes a table and returns its number of rows. A wrong request writes nothing."""
    if format not in MEDIA_TYPES:
        raise InputError(f'cannot export as "{format}"; choose parquet, csv, md or tex')
    store = Store(home)
    if problem := unknown_name(store, rows):
        raise InputError(problem)
    content = build_table(store, table, rows)
    if format == "parquet":
        pq.write_table(content, file, compression="zstd")
    elif format in _TYPESETTERS:
        file.write(_TYPESETTERS[format](content).encode())
    else:
        cells = [defuse(each) if each.type == pa.string() else each for each in content.columns]
        pyarrow.csv.write_csv(pa.table(cells, content.column_names), file)
    return int(content.num_rows)


def export_file(home: Home, out: Path, table: str, rows: RowFilter) -> int:
    """Writes a table in the format of the name's ending.

    An earlier file is replaced only by a whole one.
    """
    format = out.suffix.lower().removeprefix(".")
    if format not in MEDIA_TYPES or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .parquet, .csv, .md or .tex")
    if out.resolve().is_relative_to(home.store):
        raise InputError(f"{out} is inside the store; choose another folder")
    draft = out.with_name(f".export.{os.urandom(4).hex()}.tmp")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                count = write_export(home, file, format, table, rows)
            draft.replace(out)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror or error}") from error
    return count
