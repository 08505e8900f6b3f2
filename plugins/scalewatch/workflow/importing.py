"""Adds other tools' results, or an earlier export, to the store."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from scalewatch.importers.figures import Options
from scalewatch.importers.identity import new_rows
from scalewatch.importers.readers import UnknownFormatError, read_rows
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.rows import complete
from scalewatch.importers.tools import asv
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.placement import counted
from scalewatch.model.records import Discard, ImportedCommit, Measurement
from scalewatch.model.wording import short
from scalewatch.results.ancestry import Ancestry
from scalewatch.results.timeline import OF_HISTORY, Timeline
from scalewatch.store.schemas import with_column
from scalewatch.store.store import Store
from scalewatch.study.study import Study

_FILES_PER_CHUNK = 100
_PLACING = ["commit", "purpose", "reference"]


@dataclass
class Imported:
    formats: Counter[str] = field(default_factory=Counter)
    """How many files of each were read."""
    found: int = 0
    added: list[pa.Table] = field(default_factory=list)
    """The new rows of each study."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """Each with the files that it concerns."""
    refusals: list[str] = field(default_factory=list)
    """Why nothing of a file was stored."""

    def note(self, text: str, file: str | None = None) -> None:
        self.notes.setdefault(text, []).extend([file] if file else [])


def import_paths(
    home: Home,
    paths: Sequence[Path],
    study: str | None,
    options: Options,
    *,
    dry_run: bool = False,
    progress: Callable[[list[Path]], Iterable[Path]] = iter,
) -> Imported:
    """Stores the good files together, and nothing of a bad one. Without `study`, rows name it."""
    store, result = Store(home), Imported()
    if study is not None:
        _check_name(study)
    chunks: list[pa.Table] = []
    pending: list[pa.Table] = []
    for number, path in enumerate(progress(_files(paths))):
        try:
            if rows := _read(ResultFile.open(path, options), study, result):
                pending.append(rows.append_column("file", pa.repeat(number, rows.num_rows)))
        except UnknownFormatError as error:
            if path in paths:
                result.refusals.append(str(error))
            else:
                result.note("passed over, in no known format", str(path))
        except InputError as error:
            result.refusals.append(str(error))
        if len(pending) == _FILES_PER_CHUNK:
            chunks.append(pa.concat_tables(pending).combine_chunks())
            pending.clear()
    if not result.formats and not result.refusals:
        raise InputError(f"found no result files in {', '.join(map(str, paths))}")
    if chunks or pending:
        _store(store, pa.concat_tables(chunks + pending), result, dry_run)
    return result


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        files += sorted(_walk(path), key=_numbers_by_value) if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def _walk(top: Path) -> Iterable[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    seen = set(top.resolve().parents)
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if name not in (".git", ".venv", "__MACOSX")]
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, files)


def _numbers_by_value(path: Path) -> str:
    """Puts run_9 before run_10, which orders results that have no dates."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _read(file: ResultFile, study: str | None, result: Imported) -> pa.Table | None:
    if asv.describes_results(file):
        return None
    format, rows = read_rows(file)
    if not rows.num_rows:
        file.notes.append("holds no results")
        if file.options.format:
            raise UnknownFormatError(f"{file.label}:1: holds no results in the format {format}")
    else:
        rows = complete(_of_study(rows, study, file), file)
    result.formats[format] += 1
    result.found += rows.num_rows
    for note in file.notes:
        result.note(note, file.label)
    return rows


def _of_study(rows: pa.Table, study: str | None, file: ResultFile) -> pa.Table:
    named = sorted(rows["study"].drop_null().unique().to_pylist())
    if study is None:
        if rows["study"].null_count:
            raise InputError(f"{file.label}: it does not name its study; give --study")
        for name in named:
            _check_name(name, f"{file.label}: ")
        return rows
    if len(named) > 1:
        if study not in named:
            raise InputError(
                f"{file.label}: it holds the studies {', '.join(named)}; "
                "name one of them, or leave out --study to import each under its own name"
            )
        rows = rows.filter(pc.field("study") == study)
        file.notes.append(f"read only the rows of {study}; leave out --study to import all")
    return with_column(rows, "study", pa.repeat(study, rows.num_rows))


def _check_name(study: str, where: str = "") -> None:
    """Refuses a name under which no study file could take the history over."""
    try:
        Study.model_validate({"name": study})
    except ValidationError as error:
        for fault in error.errors():
            if fault["loc"] == ("name",):
                raise InputError(f"{where}the study {fault['ctx']['error']}") from None


def _store(store: Store, rows: pa.Table, result: Imported, dry_run: bool) -> None:
    studies = rows["study"].unique().to_pylist()
    for study in studies:
        own = rows.filter(pc.field("study") == study) if studies[1:] else rows
        if dry_run:
            result.added.append(new_rows(own, Timeline(store, study)))
            continue
        with store.lock(study):
            timeline = Timeline(store, study)
            added = new_rows(own, timeline)
            # Rows decide what is new, so the name need not. Commits go first: after a kill in
            # between, there are commits without rows, and no rows without a place.
            name = f"import-{os.urandom(8).hex()}"
            store.append(study, name, _commits(added, study))
            store.append(study, name, _discards(added, study))
            store.append_table(Measurement, study, name, added)
        result.added.append(added)
        _note_strangers(added, Ancestry.load(store, study), result)
    if not dry_run:
        store.compact()


def _discards(rows: pa.Table, study: str) -> list[Discard]:
    """Keeps an export's discarded and replaced rows out of the history here too."""
    replaced = pc.if_else(rows["replaced"], "its task was cleared and measured again", None)
    rows = with_column(rows, "discarded", pc.coalesce(rows["discarded"], replaced))
    discarded = rows.filter(pc.field("discarded").is_valid())
    groups = discarded.group_by(["discarded", "benchmark"]).aggregate([("launch_id", "distinct")])
    return [
        Discard(
            study=study,
            id=os.urandom(4).hex(),
            reason=group["discarded"],
            choice=f"imported, benchmark {group['benchmark']}",
            launches=tuple(group["launch_id_distinct"]),
            benchmarks=(group["benchmark"],),
            recorded_at=datetime.now(UTC),
        )
        for group in groups.to_pylist()
    ]


def _commits(rows: pa.Table, study: str) -> list[ImportedCommit]:
    """Makes the commits' records. An export's orphans have no position, and stay orphans."""
    is_placed = pc.field("position").is_valid() | pc.coalesce(~pc.field("has_position"), True)
    earliest = ["row", "position", "committed_at", "measured_at"]
    placed = (
        rows.append_column("row", pa.array(np.arange(rows.num_rows)))
        .select([*_PLACING, "has_position", *earliest])
        .filter(OF_HISTORY & pc.field("commit").is_valid() & is_placed)
    )
    commits = placed.group_by("commit").aggregate([(name, "min") for name in earliest])
    return [
        ImportedCommit(
            study=study,
            commit=commit["commit"],
            position=commit["position_min"],
            subject=rows["subject"][commit["row_min"]].as_py(),
            committed_at=commit["committed_at_min"],
            measured_at=commit["measured_at_min"],
            tags=tuple(rows["tags"][commit["row_min"]].as_py()),
        )
        for commit in commits.sort_by("row_min").to_pylist()
    ]


def _note_strangers(rows: pa.Table, ancestry: Ancestry, result: Imported) -> None:
    labels = rows.select(_PLACING).filter(OF_HISTORY)["commit"].drop_null().unique().to_pylist()
    commits = [ancestry.aliases.get(label, label) for label in labels]
    if orphans := [commit for commit in commits if commit not in ancestry.commits]:
        result.note(
            f"{counted(len(orphans), 'commit')} left the branch, such as {short(orphans[0])}: "
            "stored and exported, but no part of the history"
        )
    unknown = [c for c in commits if c in ancestry.commits and c not in ancestry.parents]
    if unknown and ancestry.parents:
        result.note(
            f"the study's branch, as last seen, lacks {counted(len(unknown), 'commit')}, "
            f"such as {short(unknown[0])}: placed in the history by date"
        )
