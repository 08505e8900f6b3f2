"""Appends whose files have gone from the store, and the warning that names them."""

import logging
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)

_ACCEPTED = re.compile(r"(\d+)-(\d+)\.lost")


@dataclass(frozen=True, order=True)
class Gap:
    """The appends number `first` to `last`, which no file in a table's folder holds."""

    folder: Path
    first: int
    last: int

    def warning(self, *, private: bool = True) -> str:
        """Says what is missing and what to do. Only a private one shows where the home is."""
        table, study = self.folder.parts[-2:]
        folder = (
            shlex.quote(str(self.folder))
            if private
            else f'"$SCALEWATCH_HOME"/store/{table}/{study}'
        )
        one = self.first == self.last
        appends = f"append {self.first}" if one else f"appends {self.first} to {self.last}"
        making = "" if self.folder.exists() else f"mkdir -p {folder} && "
        return (
            f"The store is missing {appends} of table {table} in study {study}, so results lack "
            f"those rows. Copy the {'file' if one else 'files'} back from a backup into {folder}, "
            f"or accept the loss with: {making}touch {folder}/{self.first:08}-{self.last:08}.lost"
        )


def find_gaps(folder: Path, held: Iterable[tuple[int, int]], newest: int) -> Iterator[Gap]:
    """Yields the appends up to `newest` that are neither held nor accepted as lost."""
    names = (_ACCEPTED.fullmatch(path.name) for path in folder.glob("*.lost"))
    accepted = [(int(name[1]), int(name[2])) for name in names if name]
    expected = 1
    for first, last in sorted([*held, *accepted, (newest + 1, newest + 1)]):
        if expected < first <= newest + 1:
            yield Gap(folder, expected, first - 1)
        expected = max(expected, last + 1)


@cache
def log_once(gap: Gap) -> None:
    """Warns of a gap once in each process, which is one command or one Airflow task."""
    log.warning("%s", gap.warning())
