"""The folder that holds everything scalewatch keeps."""

import os
from dataclasses import dataclass
from pathlib import Path

from scalewatch.model.errors import InputError
from scalewatch.probe.files import write_atomically


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None = None) -> "Home":
        """The given folder, else SCALEWATCH_HOME, else ~/.scalewatch. Nothing is created."""
        chosen = Path(path or os.environ.get("SCALEWATCH_HOME") or "~/.scalewatch")
        chosen = chosen.expanduser().resolve()
        if chosen.is_file():
            raise InputError(f"{chosen} is a file; point SCALEWATCH_HOME at a folder")
        return cls(chosen)

    @property
    def id(self) -> str:
        """Tells this home's jobs from those of others on the same cluster account."""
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
        """How the name of each of this home's jobs starts."""
        return f"sw-{self.id}-"

    @property
    def store(self) -> Path:
        return self.path / "store"

    @property
    def jobs(self) -> Path:
        """Holds STUDY/RUN/JOB folders."""
        return self.path / "jobs"

    @property
    def mirrors(self) -> Path:
        return self.path / "mirrors"

    @property
    def clusters(self) -> Path:
        """Locks and recent scheduler answers, shared by all processes."""
        return self.path / "clusters"

    @property
    def report(self) -> Path:
        return self.path / "report"

    @property
    def airflow(self) -> Path:
        return self.path / "airflow"
