"""The study files that Airflow runs: those in and under the folder SCALEWATCH_STUDIES."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from scalewatch.airflow.run_ids import CORRECTING_DAGS, HOUSEKEEPING_DAG, dag_ids
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.home import Home
from scalewatch.study.document import MAX_BYTES, read_document
from scalewatch.study.file import DEFAULT_NAME, StudyFile, load_study

MAX_DEPTH = 4

_KEY = re.compile(rb"""(?:^|^\{ *|, *)["']?(\w+)["']?[ \t]*:""", re.MULTILINE)
_OTHER_STUDY_KEYS = {b"benchmark", b"cluster", b"matrix", b"schedule", b"source"}


@dataclass
class Studies:
    usable: dict[str, StudyFile] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why each of the other study files has no DAGs."""


def studies_folder() -> Path:
    return Path(os.environ.get("SCALEWATCH_STUDIES") or Home.find().path / "studies").expanduser()


def find_study(name: str) -> StudyFile | None:
    return read_studies(dag_id=name).usable.get(name)


def read_studies(dag_id: str | None = None) -> Studies:
    """Loads the studies of the studies' folder.

    All studies, or only the one that has this DAG. A bad file never costs another its DAGs.
    """
    studies = Studies()
    folder = studies_folder()
    if os.environ.get("SCALEWATCH_STUDIES") and not folder.is_dir():
        studies.problems.append(f"{folder} is not a folder; set SCALEWATCH_STUDIES to your studies")
    for path in _yaml_files(folder.resolve()):
        try:
            if _looks_like_a_study(path) and (dag_id is None or _has_dag(path, dag_id)):
                found = load_study(path)
                _check_dag_ids(found, studies.usable)
                studies.usable[found.study.name] = found
        except ScalewatchError as error:
            studies.problems.append(str(error))
        except Exception as error:
            studies.problems.append(f"{path}: {error}")
    return studies


def _yaml_files(root: Path) -> Iterator[Path]:
    home = Home.find()
    # Job folders hold copies of the studies.
    ours = {home.path, home.jobs, home.mirrors, home.airflow, home.store, home.report} - {root}
    for parent, folders, files in os.walk(root):
        here = Path(parent)
        if here in ours or "pyvenv.cfg" in files:
            folders.clear()
            continue
        searched = len(here.parts) - len(root.parts) < MAX_DEPTH
        folders[:] = sorted(
            name for name in folders if searched and name[0] != "." and name != "node_modules"
        )
        for name in sorted(files):
            if name.lower().endswith((".yaml", ".yml")) and name[0] != ".":
                yield here / name


def _looks_like_a_study(path: Path) -> bool:
    """Tells a study from other YAML files by its text, which may not parse."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    keys = set(_KEY.findall(text.lower()))
    named = b"name" in keys and not keys.isdisjoint(_OTHER_STUDY_KEYS)
    return named or b"benchmarks" in keys or path.name == DEFAULT_NAME


def _has_dag(path: Path, dag_id: str) -> bool:
    """Whether the file's study has this DAG.

    Much quicker than checking the study, and every task's start asks it of every file.
    """
    data = read_document(path).data
    if not isinstance(data, dict):
        return False
    return dag_id in dag_ids(str(data.get("name")), has_variants=bool(data.get("variants")))


def _check_dag_ids(found: StudyFile, earlier: dict[str, StudyFile]) -> None:
    wanted = set(dag_ids(found.study.name, has_variants=bool(found.study.variants)))
    if taken := wanted & {HOUSEKEEPING_DAG, *CORRECTING_DAGS}:
        raise found.problem(("name",), f"{min(taken)} is taken; choose another name")
    for name, other in earlier.items():
        if clash := wanted.intersection(dag_ids(name, has_variants=bool(other.study.variants))):
            raise found.problem(
                ("name",), f"the DAG {min(clash)} belongs to {other.path}; rename one of the two"
            )
