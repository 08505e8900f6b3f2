"""Gives a study the history of its former name, and hides one."""

from datetime import UTC, datetime

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.records import Hiding, Renaming
from scalewatch.report.tables import unknown_study
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow.correct.amending import amend
from scalewatch.workflow.sharing import SharedStudy


def rename(home: Home, study: Study, old: str) -> list[str]:
    """Has the study read the rows of `old` before its own. No row is copied or changed."""
    if old == study.name:
        raise InputError(f"the study is still called {old}; first change `name` in its file")
    if shared := SharedStudy.of(home, study):
        shared.fetch(also=old)
    store = Store(home)
    own = store.former_names(study.name)
    if old in own:
        return [f"Study {study.name} has the history of {old} already."]
    if study.name in store.former_names(old):
        raise InputError(f"{old} was called {study.name} before; undo that renaming instead")
    _check_known(store, old)
    _set_former_names(store, study.name, (*store.former_names(old), old, *own))
    return [f"Study {study.name} continues the whole history of {old}."]


def undo_rename(home: Home, study: Study, old: str) -> list[str]:
    store = Store(home)
    own = store.former_names(study.name)
    if old not in own:
        were = ", ".join(own) or "never renamed"
        raise InputError(f"{study.name} was not called {old}; it was {were}")
    leaving = (old, *store.former_names(old))
    _set_former_names(store, study.name, tuple(name for name in own if name not in leaving))
    return [f"{old} and {study.name} are two studies again."]


def hide(home: Home, name: str, *, hidden: bool) -> list[str]:
    store = Store(home)
    _check_known(store, name)
    amend(store, Hiding(study=name, hidden=hidden, recorded_at=datetime.now(UTC)))
    return [f"Study {name} is hidden. Its rows are kept." if hidden else f"Study {name} is shown."]


def _check_known(store: Store, name: str) -> None:
    if problem := unknown_study(store, [name]):
        raise InputError(problem)


def _set_former_names(store: Store, study: str, names: tuple[str, ...]) -> None:
    amend(store, Renaming(study=study, former_names=names, recorded_at=datetime.now(UTC)))
