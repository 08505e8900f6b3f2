"""Which variant continues the history from before a study had any."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow.compute as pc

from scalewatch.model.records import LaunchRecord, Measurement, RunRecord
from scalewatch.results.fingerprints import fingerprints_of_clusters
from scalewatch.store.store import Store
from scalewatch.study.study import Study

_MACHINE = ("name", "partition", "python", "image", "launcher")
_TOOLCHAIN = ("compiler", "mpi")


@dataclass(frozen=True)
class _SetUp:
    """What a variant can change."""

    surroundings: tuple[object, ...]
    """Its cluster, wrapper and packages."""
    recipe: tuple[object, ...]
    """Its build, `env` and `setup`, in which one thing can be spelled in several ways."""


class _Edition:
    """A study as a run saw it. Plain JSON stays readable whatever a later release accepts."""

    def __init__(self, definition: str, fingerprints: str) -> None:
        self._study, self._fingerprints = json.loads(definition), json.loads(fingerprints)
        self.variants = list(self._study.get("variants") or ())

    def set_up(self, variant: str = "") -> _SetUp:
        own = self._study["variants"][variant] if variant else {}
        cluster = own.get("cluster") or self._study.get("cluster") or {}
        build = own.get("build") or (self._study.get("source") or {}).get("build")
        prints = {
            name: fingerprint
            for key, fingerprint in self._fingerprints.items()
            for name, _, owner in [key.partition("@")]
            if owner == variant and name.startswith("cluster.")
        }
        around = (own.get(key) or None for key in ("wrapper", "requirements"))
        return _SetUp((*map(cluster.get, _MACHINE), *around), (build, prints))


def heir_of_history(store: Store, name: str, today: Study | None) -> str:
    """Names the variant that is what a study with variants measured before, or else none.

    That is one which is set up as the study was. Failing that it is the first, which may only
    spell the same out, unless it evidently differs. Reordering or removing variants moves no
    history. `today` may be newer than the last run.
    """
    table = store.table(RunRecord, name, columns=["definition", "fingerprints"])
    runs = list(zip(*table.to_pydict().values(), strict=True))
    if today:
        runs.append((today.without_secrets(), json.dumps(fingerprints_of_clusters(today))))
    editions = {run: _Edition(*run) for run in dict.fromkeys(runs)}
    later = [each for each in editions.values() if each.variants]
    lists = [each.variants for each in later]
    start = next(at for at, run in enumerate(runs) if editions[run].variants)
    if not start:  # Only imported rows can lack a variant.
        return _name_today(lists[0][0], lists, 0)
    before = editions[runs[start - 1]].set_up()
    for at, edition in enumerate(later):
        heirs = [each for each in edition.variants if edition.set_up(each) == before]
        if not (heirs or at):
            first = edition.variants[0]
            usual = before.surroundings, edition.set_up().surroundings
            is_at_home = edition.set_up(first).surroundings in usual
            heirs = [first] if is_at_home and not _has_other_tools(store, name, first) else []
        if heirs:
            return _name_today(heirs[0], lists, at)
    return ""


def _has_other_tools(store: Store, study: str, variant: str) -> bool:
    """Tells whether its first launches showed another compiler or MPI than the last before it."""
    before = _toolchain(store, study, "", run=-1)
    after = _toolchain(store, study, variant, run=0) if before else {}
    return any(before[name].isdisjoint(after[name]) for name in before.keys() & after.keys())


def _toolchain(store: Store, study: str, variant: str, *, run: int) -> dict[str, set[str]]:
    """Returns what the launches recorded in one of the runs that measured the variant."""
    wanted = (pc.field("variant") == variant) & pc.field("value").is_valid()
    wanted &= pc.field("case").is_valid()  # Not imported.
    rows = store.table(Measurement, study, columns=["run_id", "launch_id"], filter=wanted)
    if not rows.num_rows:
        return {}
    launches = rows.filter(pc.field("run_id") == rows["run_id"][run])["launch_id"].unique()
    own = pc.field("launch_id").isin(launches)
    texts = store.table(LaunchRecord, study, columns=["environment"], filter=own)["environment"]
    facts = [json.loads(text) for text in texts.unique().to_pylist()]
    found = {name: {each[name] for each in facts if each.get(name)} for name in _TOOLCHAIN}
    return {name: values for name, values in found.items() if values}


def _name_today(heir: str, lists: Sequence[list[str]], since: int) -> str:
    """Follows its renamings: a name that is new, and comes first as the heir goes, is one."""
    names, seen = [heir], {name for each in lists[: since + 1] for name in each}
    for before, after in pairwise(lists[since:]):
        if names[-1] in before and set(names).isdisjoint(after) and after[0] not in seen:
            names.append(after[0])
        seen.update(after)
    return next((name for name in reversed(names) if name in lists[-1]), names[-1])
