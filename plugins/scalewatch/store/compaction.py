"""Merging a table's newest files into one, so that their number stays small."""

from collections.abc import Iterator

import pyarrow as pa

from scalewatch.store.files import ROW_GROUP, TableFile
from scalewatch.store.schemas import schema_of

MAX_FILES = 24
"""How many files one table of one study may have before merging is worth its while."""


def worth_merging(files: list[TableFile], *, everything: bool) -> list[TableFile]:
    is_due = len(files) > (1 if everything else MAX_FILES)
    return newest_run(files, everything=everything) if is_due else []


def newest_run(files: list[TableFile], *, everything: bool = False) -> list[TableFile]:
    """Picks the newest files, back to one that is more than twice as large as they are together.

    So each row is rewritten a logarithmic number of times, and as few files remain.
    """
    chosen: list[TableFile] = []
    total = 0
    for file in reversed(files):
        size = file.path.stat().st_size
        # A gap is a file that was moved out. A merge across it would hide it on its return.
        # Files that share numbers come from two homes, and only joining can renumber them.
        if chosen and file.last + 1 != chosen[-1].first:
            break
        if len(chosen) > 1 and file.key is None and size > 2 * total and not everything:
            break
        chosen.append(file)
        total += size
    return chosen[::-1] if len(chosen) > 1 else []


def merge(kind: type, study: str, files: list[TableFile]) -> None:
    """Writes the file that replaces these. Rows keep their order."""
    known = set(schema_of(kind).names)
    if any(not known.issuperset(file.column_names()) for file in files):
        return  # A later release added a column, and only that release can keep it.
    merged = TableFile.named(files[0].path.parent, files[0].first, files[-1].last)
    keys = [key for file in files for key in file.append_keys()]
    merged.write(kind, study, keys, _full_row_groups(kind, files))


def _full_row_groups(kind: type, files: list[TableFile]) -> Iterator[pa.Table]:
    pending = schema_of(kind).empty_table()
    for file in files:
        for rows in file.row_groups(kind):
            pending = pa.concat_tables([pending, rows])
            if pending.num_rows >= ROW_GROUP:
                yield pending.slice(0, ROW_GROUP)
                pending = pending.slice(ROW_GROUP)
    if pending.num_rows:
        yield pending
