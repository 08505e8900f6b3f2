"""The study files that Airflow runs: those in and under the folder SCALEWATCH_STUDIES."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from airflow.sdk import CronTriggerTimetable
from airflow.sdk.exceptions import AirflowTimetableInvalid

from scalewatch.airflow.run_ids import HOUSEKEEPING_DAG, dag_ids
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.study_file import StudyFile, load_study

# The first 64 KiB tell a study from a shared cluster file, or from another tool's YAML.
_HEAD = 65536
_STUDY_KEY = re.compile(rb"""(^|[{,] *)["']?(benchmarks?|matrix|source)["']?[ \t]*:""", re.M | re.I)
_NOT_SEARCHED = {"node_modules", "__pycache__", "site-packages"}


@dataclass
class Studies:
    usable: dict[str, StudyFile] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why each of the other study files has no DAGs."""


def studies_folder() -> Path:
    return Path(os.environ.get("SCALEWATCH_STUDIES") or Home.find().path / "studies").expanduser()


def find_study(name: str) -> StudyFile | None:
    return read_studies().usable.get(name)


def read_studies() -> Studies:
    """One bad file never costs the others their DAGs."""
    studies = Studies()
    folder = studies_folder()
    if not folder.is_dir():
        studies.problems.append(f"{folder} is not a folder; set SCALEWATCH_STUDIES to your studies")
    for path in _yaml_files(folder):
        try:
            if _looks_like_a_study(path):
                found = load_study(path)
                _check_schedule(found)
                _check_dag_ids(found, studies.usable)
                studies.usable[found.study.name] = found
        except ScalewatchError as error:
            studies.problems.append(str(error))
        except Exception as error:
            studies.problems.append(f"{path}: {error}")
    return studies


def _yaml_files(folder: Path) -> Iterator[Path]:
    home = Home.find()
    # Job folders hold copies of the studies.
    ours = {home.path, home.jobs, home.mirrors, home.airflow, home.store, home.report}
    for parent, folders, files in os.walk(folder.resolve()):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in _NOT_SEARCHED
            and Path(parent, name) not in ours
        )
        for name in sorted(files):
            if name.lower().endswith((".yaml", ".yml")) and not name.startswith("."):
                yield Path(parent, name)


def _looks_like_a_study(path: Path) -> bool:
    """By its text, since a study with a syntax error must be reported too."""
    with path.open("rb") as file:
        head = file.read(_HEAD).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(_STUDY_KEY.search(head))


def _check_schedule(found: StudyFile) -> None:
    if schedule := found.study.schedule:
        try:
            CronTriggerTimetable(schedule, timezone="UTC").validate()
        except AirflowTimetableInvalid as error:
            raise InputError(
                f'{found.path}: the schedule "{schedule}" is not a cron expression '
                f'such as "0 2 * * *": {error}'
            ) from None


def _check_dag_ids(found: StudyFile, earlier: dict[str, StudyFile]) -> None:
    wanted = set(dag_ids(found.study.name))
    if HOUSEKEEPING_DAG in wanted:
        raise InputError(f"{found.path}: the name {HOUSEKEEPING_DAG} is taken; choose another")
    for name, other in earlier.items():
        if clash := wanted.intersection(dag_ids(name)):
            raise InputError(
                f"{found.path}: the DAG id {min(clash)} belongs to {other.path}; "
                "give one of the two studies another name"
            )
