"""The files of one table of one study, and which of them count."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from scalewatch.model.errors import StoreError
from scalewatch.probe.locks import lock
from scalewatch.store.files import TableFile, sync_folder
from scalewatch.store.gaps import Gap, find_gaps

NUMBERS = ".numbers"
"""Notes each table's newest append outside its folder, so that the folder's loss shows too."""
_NOTE_WITHIN = ".last"
"""Where the stores of earlier releases have that number."""


@dataclass(frozen=True)
class TableFolder:
    path: Path

    @property
    def _readers(self) -> Path:
        return self.path / ".readers"

    @property
    def note(self) -> Path:
        return self.path.parents[1].joinpath(NUMBERS, *self.path.parts[-2:])

    def next_number(self, files: list[TableFile]) -> int:
        """Numbers the next append, past any file that was moved out and may return."""
        noted = 0
        for note in (self.note, self.path / _NOTE_WITHIN):
            with suppress(FileNotFoundError, ValueError):
                noted = int(note.read_bytes())
                break
        return max(noted, *(file.last for file in files), 0) + 1

    def gaps(self, files: list[TableFile]) -> list[Gap]:
        """Finds the appends whose files are gone, given an earlier listing."""
        newest = self.next_number(files) - 1
        if sum(file.last - file.first + 1 for file in files) == newest:
            return []
        # A listing can miss what is appended meanwhile. All up to `newest` precede this one.
        with self.reading() as files:
            return list(find_gaps(self.path, ((file.first, file.last) for file in files), newest))

    def note_number(self, number: int) -> None:
        with suppress(OSError):  # The rows are stored, so a full disk must not fail the append.
            self.note.parent.mkdir(parents=True, exist_ok=True)
            self.note.write_text(str(number))
            (self.path / _NOTE_WITHIN).unlink(missing_ok=True)

    def create(self) -> None:
        if not self._readers.exists():
            self.path.mkdir(parents=True, exist_ok=True)
            self._readers.touch()
            sync_folder(self.path.parent)
            sync_folder(self.path.parent.parent)

    def listing(self) -> tuple[list[TableFile], list[TableFile]]:
        """Lists the files that count, oldest first, and those that a merged file replaced."""
        try:
            paths = [path for path in self.path.iterdir() if not path.name.startswith(".")]
        except FileNotFoundError:
            return [], []
        files = [TableFile.at(path) for path in paths if path.suffix == ".parquet"]
        live: list[TableFile] = []
        replaced: list[TableFile] = []
        merged: list[TableFile] = []
        for file in sorted(files, key=lambda file: (file.first, -file.last, file.path)):
            is_replaced = any(file.last <= each.last and _holds(each, file) for each in merged)
            (replaced if is_replaced else live).append(file)
            if file.key is None and not is_replaced:
                merged.append(file)
        return live, replaced

    @contextmanager
    def reading(self) -> Iterator[list[TableFile]]:
        """Gives the files that count, and keeps them from being removed until the block ends."""
        if not self._readers.exists():
            yield self.listing()[0]
            return
        with self._readers.open("rb") as readers:
            lock(readers, shared=True)
            yield self.listing()[0]

    @contextmanager
    def without_readers(self) -> Iterator[None]:
        """Waits for the readers, and keeps new ones out until the block ends."""
        self.create()
        with self._readers.open("ab") as readers:
            lock(readers)
            yield

    def remove_replaced(self) -> None:
        """Removes files that were merged. Beside a reader they stay, until the next call."""
        replaced = self.listing()[1]
        if replaced:
            with self._readers.open("ab") as readers:
                for file in replaced if lock(readers, wait=False) else ():
                    file.path.unlink(missing_ok=True)


def _holds(merged: TableFile, file: TableFile) -> bool:
    """Tells whether a merged file has the other's appends.

    Numbers alone do not show it: a file that was copied in from another home has that home's.
    """
    try:
        return set(file.append_keys()) <= set(merged.append_keys())
    except StoreError:
        # A damaged file is reported when it is read. One that is gone was merged just now.
        return not (file.path.exists() and merged.path.exists())
