"""One Parquet file of the store. It never changes once it has its name."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scalewatch.model.errors import StoreError
from scalewatch.store.schemas import conform, schema_of

ROW_GROUP = 32_768
"""Rows that are read or skipped together."""
DRAFT_SUFFIX = ".tmp"

_NAME = re.compile(r"(\d+)-(\d+)(?:\.([0-9a-f]+))?\.parquet")
_LABEL = b"scalewatch"
# A command reads the same newest files dozens of times, and opening them is most of its work.
_SMALL_BYTES = 32_000
_MOST_DECODED = 256


@dataclass(frozen=True, order=True)
class TableFile:
    """Holds a table's appends number `first` to `last`."""

    first: int
    last: int
    path: Path
    key: str | None
    """The fingerprint of the append's name. A merged file lists its keys in its footer."""

    @classmethod
    def at(cls, path: Path) -> "TableFile":
        name = _NAME.fullmatch(path.name)
        if not name:
            raise StoreError(
                f"{path} was not written by the store; move it out, "
                "and add its rows with `scalewatch import`"
            )
        return cls(int(name[1]), int(name[2]), path, name[3])

    @classmethod
    def named(cls, folder: Path, first: int, last: int, key: str | None = None) -> "TableFile":
        return cls.at(folder / f"{first:08}-{last:08}{f'.{key}' if key else ''}.parquet")

    def write(self, kind: type, study: str, keys: list[str], tables: Iterable[pa.Table]) -> None:
        """Writes the file whole or not at all: under a hidden name, then synced and renamed."""
        draft = self.path.with_name(f".{self.path.name}{DRAFT_SUFFIX}")
        try:
            with draft.open("wb") as file:
                with pq.ParquetWriter(
                    file, schema_of(kind), compression="zstd", write_page_checksum=True
                ) as writer:
                    for table in tables:
                        writer.write_table(table, ROW_GROUP)
                    label = json.dumps({"study": study, "keys": keys})
                    writer.add_key_value_metadata({_LABEL: label})
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(self.path.parent)

    def stamp_if_small(self) -> object:
        """Returns what changes if the file is replaced or damaged, or None for a large one."""
        with suppress(OSError):  # Reading it says what is wrong.
            status = self.path.stat()
            if status.st_size <= _SMALL_BYTES:
                return status.st_ino, status.st_size, status.st_ctime_ns
        return None

    def study(self) -> str:
        with self._open() as file:
            return str(json.loads(file.metadata.metadata[_LABEL])["study"])

    def append_keys(self) -> list[str]:
        if self.key:
            return [self.key]
        with self._open() as file:
            return list(json.loads(file.metadata.metadata[_LABEL])["keys"])

    def column_names(self) -> list[str]:
        with self._open() as file:
            return list(file.schema_arrow.names)

    def row_groups(self, kind: type) -> Iterator[pa.Table]:
        with self._open() as file:
            for group in range(file.num_row_groups):
                yield conform(file.read_row_group(group), kind)

    def read(
        self, kind: type, columns: Sequence[str], keep: pc.Expression | None, encoded: bool = False
    ) -> pa.Table:
        # Text that a filter will mostly drop is best spelled out afterwards.
        with self._open(as_dictionaries=columns if encoded or keep is not None else ()) as file:
            is_current = set(file.schema_arrow.names) >= set(schema_of(kind).names)
            if keep is None:
                table = file.read(columns)
            elif file.num_row_groups > 1 and is_current:
                table = self._read_matches(file, columns, keep)
            else:
                table = conform(file.read(), kind).filter(keep)
            return conform(table, kind, columns, encoded=encoded)

    def _read_matches(
        self, file: pq.ParquetFile, columns: Sequence[str], keep: pc.Expression
    ) -> pa.Table:
        """Evaluates the filter first, on its own columns, then reads only groups that match.

        Parquet's minimum and maximum of a row group say nothing about hashes.
        """
        import pyarrow.dataset as ds

        checked = ds.ParquetFragmentScanOptions(page_checksum_verification=True)
        dataset = ds.dataset(self.path, format="parquet")
        matches = dataset.to_table({"keep": keep}, fragment_scan_options=checked)["keep"]
        tables, start = [file.schema_arrow.empty_table().select(columns)], 0
        for group in range(file.num_row_groups):
            mask = matches.slice(start, file.metadata.row_group(group).num_rows)
            start += len(mask)
            if pc.any(mask).as_py():
                tables.append(file.read_row_group(group, columns).select(columns).filter(mask))
        return pa.concat_tables(tables)

    @contextmanager
    def _open(self, as_dictionaries: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
        try:
            footer = pq.read_metadata(self.path)
            flat = footer.schema.names  # Lists go by the names of their elements.
            with pq.ParquetFile(
                self.path,
                metadata=footer,
                read_dictionary=[name for name in as_dictionaries if name in flat],
                page_checksum_verification=True,
            ) as file:
                yield file
        except PermissionError:
            raise StoreError(f"{self.path} cannot be read: permission denied") from None
        except (OSError, ValueError, KeyError, pa.ArrowNotImplementedError) as error:
            cause = ascii(str(error).strip().partition("\n")[0])[1:-1][:200]
            raise StoreError(
                f"{self.path} is damaged ({cause}); restore it from a backup, "
                "or move it out of the store to go on without its rows"
            ) from None


def read_files(
    files: Iterable[TableFile],
    kind: type,
    columns: Sequence[str],
    keep: pc.Expression | None,
    encoded: bool,
) -> Iterator[pa.Table]:
    """Reads files in their order. Small ones are decoded once, and filtered together."""
    stamped = ((file, file.stamp_if_small()) for file in files)
    for is_small, group in groupby(stamped, key=lambda each: each[1] is not None):
        if is_small:
            table = pa.concat_tables(_decoded(file, kind, stamp) for file, stamp in group)
            table = table if keep is None else table.combine_chunks().filter(keep)
            yield conform(table.select(columns).combine_chunks(), kind, columns, encoded=encoded)
        else:
            if keep is not None:  # Shows a fault in the filter, before a file is blamed for it.
                schema_of(kind).empty_table().filter(keep)
            yield from (file.read(kind, columns, keep, encoded) for file, _ in group)


@lru_cache(maxsize=_MOST_DECODED)
def _decoded(file: TableFile, kind: type, _stamp: object) -> pa.Table:
    return file.read(kind, schema_of(kind).names, None)


def sync_folder(folder: Path) -> None:
    """Syncs a folder, without which a rename in it may not survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
