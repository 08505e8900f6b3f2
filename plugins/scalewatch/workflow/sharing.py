"""Keeps a study's stored rows on the branch that its `store.git` names."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from scalewatch.history.branches import WorkingCopy, until_pushed
from scalewatch.history.git import GitError
from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.model.names import digest, file_name
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.probe.ownership import Ours
from scalewatch.study.repository import Branch
from scalewatch.study.study import Source, Study
from scalewatch.workflow.store_branch import (
    FOLDER,
    MESSAGE,
    ForeignBranchError,
    check_is_for_results,
    last_commit_of_others,
)

if TYPE_CHECKING:
    from scalewatch.store.store import Store

log = logging.getLogger(__name__)


class NotSentError(UnreachableError):
    """The branch did not get the home's new rows."""


@dataclass(frozen=True)
class SharedStudy:
    """A study of a home, and its branch."""

    home: Home
    name: str
    branch: Branch
    source: Source | None = field(default=None, compare=False)

    @classmethod
    def of(cls, home: Home, study: Study) -> "SharedStudy | None":
        """Returns None for a study without a branch, and forgets any that it had."""
        if study.store:
            return cls(home, study.name, study.store.git, study.source)
        _NOTES.remove(home.branches, _note(home, study.name))
        return None

    @classmethod
    def all_in(cls, home: Home) -> list["SharedStudy"]:
        """Lists those that the home has fetched, for commands that are given no study file."""
        notes = map(_read_note, home.branches.glob("*.json"))
        return [cls(home, *note) for note in notes if note]

    def fetch(self, also: str | None = None) -> bool:
        """Brings the branch's rows into the home, and tells whether the branch lacks any.

        A home that has fetched before can go on where the branch cannot be reached. `also` names
        a further study, which is about to become a former name of this one.
        """
        from scalewatch.store.joining import has_unsent, take
        from scalewatch.store.store import Store

        try:
            with self._working_copy() as copy:
                self._fetch(copy)
                store, shared = Store(self.home), Store(Home(copy.files))
                for study in filter(None, (self.name, also)):
                    take(store, shared, study)
                    for former in store.former_names(study):
                        take(store, shared, former)
                return any(has_unsent(store, shared, name) for name in self._names(store))
        except GitError as error:
            problem = f"cannot fetch the history from {self.branch.label}: {error}"
            if self not in self.all_in(self.home):
                raise UnreachableError(f"{problem}. Nothing can be judged without it") from None
            log.warning("%s. Going on with the rows that this home has", problem)
            return False

    def push(self) -> None:
        """Fetches, and sends the rows that only the home has."""
        try:
            with self._working_copy() as copy:
                until_pushed(self.branch, lambda: self._push(copy))
        except (GitError, UnreachableError) as error:
            raise NotSentError(
                f"cannot push the results to {self.branch.label}: {error}\n"
                f"They are kept in {self.home.store}. The next command in this home sends them, "
                f"and so does: SCALEWATCH_HOME={self.home.path} scalewatch sync"
            ) from None

    def check_may_push(self) -> None:
        """Refuses to go on where the rows could not be sent."""
        try:
            with self._working_copy() as copy:
                copy.check_may_push()
        except GitError as error:
            raise InputError(
                f"cannot push to {self.branch.label}: {error}\nNothing was measured, since the "
                "results would go with this runner's disk. Give the job's token, or the runner, "
                "the right to write to that repository"
            ) from None

    def appends(self) -> set[Path]:
        """Lists the home's files of the study, which tells whether a command has added rows."""
        return set(self.home.store.glob(f"*/{file_name(self.name)}/*.parquet"))

    def _push(self, copy: WorkingCopy) -> bool:
        from scalewatch.store.joining import give, merge_if_many, take
        from scalewatch.store.store import Store

        self._fetch(copy)
        store, shared = Store(self.home), Store(Home(copy.files))
        given = [name for name in self._names(store) if give(store, shared, name)]
        if not given:
            return True
        copy.git("clean", "-qdffx", "--", f"{FOLDER}/locks")
        # Our commits hold the merged rows a second time. Those of other people stay.
        is_merged = merge_if_many(shared, self.name)
        onto = last_commit_of_others(copy) if is_merged and copy.tip else None
        if not copy.push(FOLDER, MESSAGE, onto):
            return False
        for name in {self.name, *given}:
            take(store, shared, name)
        return True

    def _names(self, store: "Store") -> tuple[str, ...]:
        return self.name, *store.former_names(self.name)

    def _fetch(self, copy: WorkingCopy) -> None:
        copy.fetch()
        note = _note(self.home, self.name)
        try:
            check_is_for_results(copy, self.home, self.source)
        except ForeignBranchError:
            _NOTES.remove(self.home.branches, note)
            raise
        copy.git("-c", "gc.auto=1000", "-c", "gc.autoDetach=false", "gc", "--auto", "--prune=now")
        if note.exists() and not _NOTES.recognises(self.home.branches, note):
            raise InputError(f"{note} was not written by scalewatch and would be lost; move it")
        write_atomically(note, _NOTE.dump_json((self.name, self.branch)))

    @contextmanager
    def _working_copy(self) -> Iterator[WorkingCopy]:
        folder = self.home.mirrors / f"store-{digest(self.branch.repository, self.branch.branch)}"
        in_use = folder.with_suffix(".in-use")
        with locked(folder.with_suffix(".lock")):
            if in_use.exists():  # The last user failed or was killed, and may have left locks.
                shutil.rmtree(folder, ignore_errors=True)
            in_use.touch()
            yield WorkingCopy(folder, self.branch)
            in_use.unlink()


def _read_note(file: Path) -> tuple[str, Branch] | None:
    try:
        return _NOTE.validate_json(file.read_bytes())
    except ValidationError:
        return None


_NOTE = TypeAdapter(tuple[str, Branch])
_NOTES = Ours(is_signed=lambda file: bool(_read_note(file)))


def fetch(home: Home, study: Study) -> None:
    """Fetches the study's branch, if it has one."""
    if shared := SharedStudy.of(home, study):
        shared.fetch()


def push(home: Home, study: Study) -> None:
    """Pushes to the study's branch, if it has one."""
    if shared := SharedStudy.of(home, study):
        shared.push()


def _note(home: Home, study: str) -> Path:
    return home.branches / f"{file_name(study)}.json"
