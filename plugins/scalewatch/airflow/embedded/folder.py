"""Tells the embedded Airflow's folder from that of the user's own Airflow, such as ~/airflow."""

from pathlib import Path

from scalewatch.model.errors import InputError
from scalewatch.probe.ownership import Ours

SERVE_LOCK = "serve.lock"
_FOLDERS = Ours(is_signed=lambda folder: (folder / SERVE_LOCK).exists())


def is_embedded(folder: Path) -> bool:
    return _FOLDERS.recognises(folder.parent, folder)


def make_folder(folder: Path) -> None:
    """Makes the folder. Another Airflow's is refused: its database and logins would be changed."""
    theirs = (folder / name for name in ("airflow.cfg", "airflow.db", "logs"))
    if any(path.exists() for path in theirs) and not is_embedded(folder):
        raise InputError(
            f"{folder} belongs to another Airflow; point SCALEWATCH_HOME at a folder of its own"
        )
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
