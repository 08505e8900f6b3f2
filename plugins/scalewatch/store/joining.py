"""Joins a home's tables with a shared copy of them, whose order of appends counts.

Afterwards the home has the shared files under their own numbers, and then the appends that only
it has. A kill at any point leaves every row in one of the two, and joining again goes on.
"""

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.store import compaction
from scalewatch.store.files import DRAFT_SUFFIX, TableFile, sync_folder
from scalewatch.store.folders import TableFolder
from scalewatch.store.gaps import log_once
from scalewatch.store.schemas import RECORD_TYPES, schema_of
from scalewatch.store.store import Store

MAX_SHARED_FILES = 16
"""Fewer than in a home, which then seldom has to merge shared appends with its own."""


def take(store: Store, shared: Store, study: str) -> None:
    """Gives the home the appends of the shared store."""
    with store.rearranging(study):
        for kind in RECORD_TYPES:
            _take(kind, study, store.folder(kind, study), shared.folder(kind, study))


def give(store: Store, shared: Store, study: str) -> bool:
    """Takes, then gives the shared store the home's own appends. False if there are none."""
    given = False
    with store.rearranging(study), shared.lock(study):
        for kind in RECORD_TYPES:
            ours, theirs = store.folder(kind, study), shared.folder(kind, study)
            _take(kind, study, ours, theirs)
            for file in _not_in(theirs, ours.listing()[0]):
                _copy(file, theirs)
                given = True
    return given


def has_unsent(store: Store, shared: Store, study: str) -> bool:
    """Tells, after `take`, whether the home has appends of its own."""
    return any(
        _not_in(shared.folder(kind, study), store.folder(kind, study).listing()[0])
        for kind in RECORD_TYPES
    )


def merge_if_many(shared: Store, study: str) -> bool:
    """Merges every table's small files once one table has many, and tells whether it did."""
    folders = {kind: shared.folder(kind, study) for kind in RECORD_TYPES}
    if all(len(folder.listing()[0]) <= MAX_SHARED_FILES for folder in folders.values()):
        return False
    for kind, folder in folders.items():
        if chosen := compaction.newest_run(folder.listing()[0]):
            compaction.merge(kind, study, chosen)
            for file in folder.listing()[1]:
                file.path.unlink()
    return True


def _take(kind: type, study: str, ours: TableFolder, theirs: TableFolder) -> None:
    shared, files = theirs.listing()[0], ours.listing()[0]
    arriving, own = _not_in(ours, shared), _not_in(theirs, files)
    last = shared[-1].last if shared else 0
    keys = {key for file in shared for key in file.append_keys()}
    is_in_order = all(file == new for file, new in _numbered(own, shared).items())
    if not arriving and is_in_order and all(keys.isdisjoint(file.append_keys()) for file in own):
        return
    for gap in ours.gaps(files):
        if gap.last > last:  # The new numbers will close it.
            log_once(gap)
    with ours.without_readers():
        for file in ours.listing()[1]:
            file.path.unlink()
        moves = _numbered(
            [file for file in own if _drop_doubles(kind, study, file, keys, shared)], shared
        )
        # In this order no file passes another, or comes to lie within a merged one's numbers.
        down = [file for file, new in moves.items() if new.first < file.first]
        up = [file for file, new in moves.items() if new.first > file.first]
        for file in (*down, *reversed(up)):
            file.path.rename(moves[file].path)
        sync_folder(ours.path)
        for file in arriving:
            _copy(file, ours)
        ours.note_number(max([last, *(file.last for file in moves.values())]))


def _numbered(own: list[TableFile], shared: list[TableFile]) -> dict[TableFile, TableFile]:
    """Numbers the files after the shared ones, except those that fill a gap among them."""
    moves, last = {}, shared[-1].last if shared else 0
    end = last
    for file in own:
        if file.last < end and all(s.last < file.first or file.last < s.first for s in shared):
            moves[file] = file
        else:
            first, last = last + 1, last + 1 + file.last - file.first
            moves[file] = TableFile.named(file.path.parent, first, last, file.key)
    return moves


def _drop_doubles(
    kind: type, study: str, file: TableFile, shared_keys: set[str], shared: list[TableFile]
) -> bool:
    """Takes out of a file what the shared store has too, and tells whether anything is left.

    Two homes can store one row under two names, and a merged file can mix sent and unsent rows.
    """
    keys, names = file.append_keys(), schema_of(kind).names
    unsent = [key for key in keys if key not in shared_keys]
    if keys and not unsent:
        file.path.unlink()
        return False
    rows = file.read(kind, names, None)
    column = "run_id" if "run_id" in names else "study"
    alike = pc.field(column).isin(rows[column].unique())
    doubles = {row for other in shared for row in _texts(other.read(kind, names, alike))}
    kept = rows.filter([row not in doubles for row in _texts(rows)]) if doubles else rows
    if not kept.num_rows:
        file.path.unlink()
    elif kept.num_rows < rows.num_rows:
        file.write(kind, study, unsent, [kept])
    return bool(kept.num_rows)


def _texts(rows: pa.Table) -> Iterable[str]:
    return (repr(row) for batch in rows.to_batches(4096) for row in batch.to_pylist())


def _not_in(folder: TableFolder, files: list[TableFile]) -> list[TableFile]:
    twins = {file.path.name: file.path for file in folder.listing()[0]}
    return [
        file
        for file in files
        if file.path.name not in twins or not _is_same(file.path, twins[file.path.name])
    ]


def _is_same(one: Path, other: Path) -> bool:
    filecmp.clear_cache()
    return one.samefile(other) or filecmp.cmp(one, other, shallow=False)


def _copy(file: TableFile, folder: TableFolder) -> None:
    folder.path.mkdir(parents=True, exist_ok=True)
    draft = folder.path / f".{file.path.name}{DRAFT_SUFFIX}"
    draft.unlink(missing_ok=True)
    try:
        os.link(file.path, draft)
    except OSError:
        shutil.copyfile(file.path, draft)
    draft.replace(folder.path / file.path.name)
