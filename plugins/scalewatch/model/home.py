"""The folder that holds everything scalewatch keeps."""

import json
import os
import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from scalewatch.model.errors import InputError
from scalewatch.model.names import digest
from scalewatch.probe.files import write_atomically
from scalewatch.probe.ownership import Ours, json_with

_WHEREABOUTS = "whereabouts.json"
RUN_KEYS = ("study", "id", "kind", "started_at")
"""What tells our `run.json` from other programs' files of that name."""


@dataclass(frozen=True)
class _Whereabouts:
    """Where a home was last used, which tells a copy from the original."""

    ids: list[str]
    place: str
    inode: int
    moves: int = 0


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None = None) -> "Home":
        """Returns the given folder, else SCALEWATCH_HOME, else ~/.scalewatch.

        Nothing is created.
        """
        chosen = Path(path or os.environ.get("SCALEWATCH_HOME") or "~/.scalewatch")
        chosen = chosen.expanduser().resolve()
        if chosen.is_file():
            raise InputError(f"{chosen} is a file; point SCALEWATCH_HOME at a folder")
        return cls(chosen)

    @property
    def id(self) -> str:
        """Returns what tells this home's jobs from others' on the same cluster account."""
        return self.ids[-1]

    @property
    def ids(self) -> list[str]:
        """Lists the ids of the homes that this one was copied from, and then its own."""
        return self._whereabouts.ids

    @property
    def moves(self) -> int:
        """Counts how often it was moved or copied to another path."""
        return self._whereabouts.moves

    @property
    def was_used(self) -> bool:
        """Tells whether scalewatch has made jobs from here."""
        return bool(json_with(self.path / _WHEREABOUTS, "ids", "place", "inode"))

    @cached_property
    def _whereabouts(self) -> _Whereabouts:
        first, file = self._first_id(), self.path / _WHEREABOUTS
        here = _Whereabouts([first], digest(str(self.path.resolve())), self.path.stat().st_ino)
        stored = _Whereabouts(**json.loads(file.read_bytes())) if file.exists() else None
        last = stored if stored and stored.ids[0] == first else self._in_release_1(here)
        now = replace(here, ids=last.ids, moves=last.moves + (last.place != here.place))
        # A move keeps the inode, and a restored backup the path. A copy keeps neither.
        if last.place != here.place and last.inode != here.inode:
            # Not random, so that processes which notice it at once agree.
            now = replace(now, ids=[*last.ids, digest(last.ids, here.place, here.inode, length=6)])
        if now != stored:
            write_atomically(file, json.dumps(asdict(now)))
        return now

    def _in_release_1(self, here: _Whereabouts) -> _Whereabouts:
        """Finds where the home was before it kept its whereabouts: each run named the path."""
        runs = sorted(self.jobs.glob("*/*/run.json"), key=lambda file: file.stat().st_mtime)
        ours = filter(None, (json_with(file, *RUN_KEYS) for file in reversed(runs)))
        named = next(ours, {}).get("home")
        if not named:
            return here
        then = Path(named["path"])
        inode = then.stat().st_ino if os.path.exists(then / "id") else here.inode  # noqa: PTH110
        return replace(here, place=digest(str(then)), inode=inode)

    def _first_id(self) -> str:
        file = self.path / "id"
        if not file.exists():
            draft = self.path / f".id.{os.urandom(4).hex()}"
            write_atomically(draft, os.urandom(3).hex())
            try:
                file.hardlink_to(draft)  # Unlike a rename, it lets the first writer win.
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return file.read_text().strip()

    @property
    def job_prefix(self) -> str:
        """Returns how the name of each of this home's jobs starts."""
        return f"sw-{self.id}-"

    def made_job(self, name: str) -> bool:
        """Tells whether a job, a folder in a workdir or a Kubernetes object is this home's."""
        return Ours(f"{re.escape(self.job_prefix)}[^/]+").has_name(name)

    @property
    def store(self) -> Path:
        return self.path / "store"

    @property
    def jobs(self) -> Path:
        """Returns the folder that holds STUDY/RUN/JOB folders."""
        return self.path / "jobs"

    @property
    def mirrors(self) -> Path:
        return self.path / "mirrors"

    @property
    def branches(self) -> Path:
        """Returns the folder that notes the branch of each study with `store.git`."""
        return self.path / "branches"

    @property
    def clusters(self) -> Path:
        """Returns the folder of locks and recent scheduler answers, which processes share."""
        return self.path / "clusters"

    @property
    def report(self) -> Path:
        return self.path / "report"

    @property
    def cache(self) -> Path:
        """Returns the folder of what only saves time, and may be deleted."""
        return self.path / "cache"

    @property
    def airflow(self) -> Path:
        return self.path / "airflow"

    @property
    def airflow_logs(self) -> Path:
        """Returns the folder of the embedded Airflow's task logs."""
        return self.airflow / "logs"
