"""Keeps a home from replacing a published study with one that has less history."""

import re
from dataclasses import dataclass

import pyarrow.compute as pc

from scalewatch.model.errors import InputError
from scalewatch.model.names import digest
from scalewatch.model.placement import counted
from scalewatch.model.records import Measurement, RunRecord
from scalewatch.report.folder import SiteFolder, StudyPart
from scalewatch.store.store import Store


class WouldLoseHistoryError(InputError):
    """A published study shows runs that the home does not have."""


@dataclass(frozen=True)
class StoredRuns:
    """Fingerprints of the ids of a study's runs, imported ones included."""

    history: set[str]
    """Those that added to the history, unlike comparisons."""
    all: set[str]

    @classmethod
    def of(cls, store: Store, study: str) -> "StoredRuns":
        def ids(kind: type, keep: pc.Expression | None = None) -> set[str]:
            column = store.table(kind, study, columns=["run_id"], filter=keep)["run_id"]
            return set(map(digest, column.unique().to_pylist()))

        history = ids(Measurement, pc.field("purpose") == "history")
        return cls(history, history | ids(RunRecord))

    def check_covers(self, site: SiteFolder, study: str) -> None:
        if lacking := shown_history(site, study) - self.all:
            raise WouldLoseHistoryError(
                f"the site in {site.root} shows {counted(len(lacking), 'run')} of {study} that "
                "this home lacks, so it was left as it is. Keep one history for all homes with "
                "`store.git`, or overwrite the site with `scalewatch report --replace`, "
                "adding `--publish STUDY` or `--out DIR`"
            )


def shown_history(site: SiteFolder, study: str) -> set[str]:
    """Returns the fingerprints of the runs that make up the study's history on a site."""
    parts = (part for part in site.manifest().parts if part.study == study)
    return {run for part in parts for run in _history_of(part)}


def _history_of(part: StudyPart) -> list[str]:
    if part.history is not None:
        return part.history
    # The first release listed none, but named a file after each run.
    return [page[1] for name in part.files if (page := re.search(r"/runs/(\w+)\.\w+\.js$", name))]
