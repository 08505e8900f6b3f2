"""Append-only Parquet tables, in `store/TABLE/STUDY/`."""

import errno
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.errors import StoreError
from scalewatch.model.full_disk import CURE
from scalewatch.model.home import Home
from scalewatch.model.names import digest, file_name
from scalewatch.model.records import Hiding, Renaming
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.store import compaction
from scalewatch.store.files import DRAFT_SUFFIX, TableFile, read_files
from scalewatch.store.folders import NUMBERS, TableFolder
from scalewatch.store.gaps import Gap, log_once
from scalewatch.store.schemas import (
    RECORD_TYPES,
    Record,
    conform,
    from_table,
    schema_of,
    table_name,
    to_table,
    with_column,
)

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
"""Raised when an earlier release would misread the store. A new column does not need it."""

_holders: set[tuple[int, int, Path]] = set()
"""The process and the thread that hold each study's lock."""


class Store:
    """Appends to a home's tables, and reads their rows in the order of appending.

    Reading creates nothing, and calls `on_gap` whenever it passes over a file that is gone.
    """

    def __init__(self, home: Home, on_gap: Callable[[Gap], object] = log_once) -> None:
        self.home = home
        self._on_gap = on_gap
        self.path = home.store
        self._check_format()

    @property
    def as_stored(self) -> "Store":
        """Returns the store that gives values as filters see them, which a masked one does not."""
        return self

    def append(self, study: str, name: str, records: Iterable[Any]) -> bool:
        """Adds records of one type. False if there are none, or `name` was used before."""
        rows = list(records)
        if not rows:
            return False
        (kind,) = {type(row) for row in rows}
        return self.append_table(kind, study, name, to_table(kind, rows))

    def append_table(self, kind: type, study: str, name: str, table: pa.Table) -> bool:
        """Appends many rows, as `append` does. Columns that they lack get their defaults."""
        if not table.num_rows:
            return False
        rows, key, folder = conform(table, kind), _key(name), self.folder(kind, study)
        with self.lock(study), self._writing():
            folder.create()
            with folder.reading() as files:
                if _holds(files, key):
                    return False
            number = folder.next_number(files)
            TableFile.named(folder.path, number, number, key).write(kind, study, [key], [rows])
            folder.note_number(number)
        return True

    def has(self, kind: type, study: str, name: str) -> bool:
        with self.folder(kind, study).reading() as files:
            return _holds(files, _key(name))

    def records(self, kind: type[Record], study: str, /, **equal: Any) -> list[Record]:
        """Reads the rows whose columns have these values. None matches null."""
        conditions = [
            pc.field(name).is_null() if value is None else pc.field(name) == value
            for name, value in equal.items()
        ]
        keep = reduce(operator.and_, conditions) if conditions else None
        return from_table(kind, self.table(kind, study, filter=keep))

    def frame(
        self,
        kind: type,
        study: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
    ) -> "pd.DataFrame":
        return self.table(kind, study, columns=columns, filter=filter).to_pandas()

    def table(
        self,
        kind: type,
        study: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
        encoded: bool = False,
    ) -> pa.Table:
        """Reads one study's rows, after those of its former names, or all rows.

        The filter may use columns that are not asked for. `encoded` gives text as numbers into a
        dictionary, which is several times faster to read and to group for a whole history.
        """
        schema = schema_of(kind)
        names = list(dict.fromkeys(schema.names if columns is None else columns))
        tables: list[pa.Table] = []
        former = self.former_names(study) if study and kind not in (Renaming, Hiding) else ()
        own = [] if study is None else [self.folder(kind, name) for name in (*former, study)]
        for folder in own or self._folders(kind):
            with folder.reading() as files:
                tables += read_files(files, kind, names, filter, encoded)
            for gap in folder.gaps(files):
                self._on_gap(gap)
        filled = [table for table in tables if table.num_rows]
        table = pa.concat_tables(filled or [conform(_empty(kind), kind, names, encoded=encoded)])
        table = table.unify_dictionaries() if encoded else table
        if former and "study" in names:
            return with_column(table, "study", pa.repeat(study, table.num_rows))
        return table

    def former_names(self, study: str) -> tuple[str, ...]:
        """Lists the names that a study has had, oldest first."""
        folder = self.folder(Renaming, study)
        if not (folder.path.exists() or folder.note.exists()):
            return ()
        renamings = self.records(Renaming, study)
        return renamings[-1].former_names if renamings else ()

    def studies(self) -> list[str]:
        """Lists the studies by today's names."""
        folders = (folder for kind in RECORD_TYPES for folder in self._folders(kind))
        studies = sorted({study for folder in folders if (study := _study_of(folder))})
        for gap in self.gaps_outside(studies):  # Nobody will read a study that lost every file.
            self._on_gap(gap)
        former = {name for study in studies for name in self.former_names(study)}
        return [study for study in studies if study not in former]

    def gaps(self, study: str) -> list[Gap]:
        return _gaps_in(self.folder(kind, study) for kind in RECORD_TYPES)

    def gaps_outside(self, studies: Iterable[str]) -> list[Gap]:
        names = {file_name(study) for study in studies}
        folders = (folder for kind in RECORD_TYPES for folder in self._folders(kind))
        return _gaps_in(folder for folder in folders if folder.path.name not in names)

    @contextmanager
    def lock(self, study: str) -> Iterator[None]:
        """Keeps other writers of the study out, for read, decide, append. It is re-entrant."""
        file = self._lock_file(f"{file_name(study)}.lock")
        holder = (os.getpid(), threading.get_ident(), file.resolve())
        if holder in _holders:
            yield
            return
        with ExitStack() as held:
            with self._writing():
                held.enter_context(locked(file))
            _holders.add(holder)
            held.callback(_holders.remove, holder)
            yield

    @contextmanager
    def rearranging(self, study: str) -> Iterator[None]:
        """Keeps out the study's writers and compaction, while files are renumbered."""
        with self._writing(), locked(self._lock_file("compaction")), self.lock(study):
            yield

    def compact(self, *, everything: bool = False) -> None:
        """Merges small files where there are many. `everything` leaves one file per table."""
        if not self.path.exists():
            return
        with self._writing(), locked(self._lock_file("compaction"), wait=False) as alone:
            for kind in RECORD_TYPES if alone else ():
                for folder in self._folders(kind):
                    self._compact(kind, folder, everything)

    def _compact(self, kind: type, folder: TableFolder, everything: bool) -> None:
        folder.remove_replaced()
        if not folder.note.exists():  # An earlier release wrote it, and may have been the last to.
            folder.note_number(folder.next_number(folder.listing()[0]) - 1)
        if not compaction.worth_merging(folder.listing()[0], everything=everything):
            return
        study = _study_of(folder)
        with self.lock(study):  # Only then is the listing complete, and every draft abandoned.
            files = folder.listing()[0]
            for draft in folder.path.glob(f".*{DRAFT_SUFFIX}"):
                draft.unlink()
        if chosen := compaction.worth_merging(files, everything=everything):
            compaction.merge(kind, study, chosen)
            folder.remove_replaced()

    def folder(self, kind: type, study: str) -> TableFolder:
        self._check_format()
        return TableFolder(self.path / table_name(kind) / file_name(study))

    def _folders(self, kind: type) -> list[TableFolder]:
        self._check_format()
        table = self.path / table_name(kind)
        found = (*table.glob("*/"), *self.path.glob(f"{NUMBERS}/{table.name}/[!.]*"))
        return [TableFolder(table / name) for name in sorted({path.name for path in found})]

    def _lock_file(self, name: str) -> Path:
        if not self._check_format():
            with self._writing():
                write_atomically(self.path / "FORMAT", f"{FORMAT}\n")
        return self.path / "locks" / name

    def _check_format(self) -> bool:
        """Refuses a damaged or newer format, and tells whether the store exists."""
        file = self.path / "FORMAT"
        try:
            text = file.read_text(errors="replace").strip()
        except FileNotFoundError:
            return False
        if not text.isdecimal():
            raise StoreError(f"{file} is damaged: it should hold the format's number, {FORMAT}")
        if int(text) > FORMAT:
            raise StoreError(
                f"{self.path} has format {text}, which is newer than this release's {FORMAT}; "
                "upgrade scalewatch. The store was left untouched"
            )
        return True

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            remedy = CURE if is_full else "mend that and repeat the command"
            raise StoreError(
                f"cannot write to {self.path}: {error.strerror or error}. "
                f"What was stored is intact; {remedy}"
            ) from error


@cache
def _empty(kind: type) -> pa.Table:
    return schema_of(kind).empty_table()


def _key(name: str) -> str:
    return digest(name, length=16)


def _holds(files: list[TableFile], key: str) -> bool:
    return any(key in file.append_keys() for file in reversed(files))


def _gaps_in(folders: Iterable[TableFolder]) -> list[Gap]:
    return [gap for folder in folders for gap in folder.gaps(folder.listing()[0])]


def _study_of(folder: TableFolder) -> str:
    """Reads the study's name from a folder's files. It is empty if there are none."""
    with folder.reading() as files:
        return files[0].study() if files else ""
