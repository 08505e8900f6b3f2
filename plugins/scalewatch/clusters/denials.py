"""Logins that were denied. Sites ban a machine that keeps trying, so all processes keep away."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from scalewatch.clusters.settings import Cluster, Ssh
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.probe.files import write_atomically


@dataclass(frozen=True)
class Denial:
    """What is known of one login from its denial until it works again."""

    folder: Path

    @classmethod
    def of(cls, home: Home, login: Ssh) -> "Denial":
        return cls(home.clusters / "denied" / digest(login.model_dump()))

    def note(self, reason: str, credentials: str) -> None:
        write_atomically(self._file, json.dumps([reason, credentials]))

    def read(self) -> tuple[str, str] | None:
        """Returns the reason, and a digest of the credentials that were turned away."""
        try:
            reason, credentials = json.loads(self._file.read_bytes())
        except FileNotFoundError:
            return None
        return reason, credentials

    def is_newer_than(self, file: Path) -> bool:
        try:
            return self._file.stat().st_mtime >= file.stat().st_mtime
        except FileNotFoundError:
            return False

    def lift(self) -> None:
        """Allows one more try."""
        self._file.unlink(missing_ok=True)

    def end(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def told_mark(self, study: str) -> Path:
        """Returns the file that says that a study's people know."""
        return self.folder / f"told-{digest(study)}"

    @property
    def _file(self) -> Path:
        return self.folder / "denial.json"


def denied_login(home: Home, cluster: Cluster) -> str | None:
    """Says why the cluster's login is not being tried, and what to do about it."""
    denied = cluster.ssh and Denial.of(home, cluster.ssh).read()
    return denied[0] if denied else None
