"""Removes the old log files of scalewatch's DAGs, which Airflow itself never does."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scalewatch.airflow.embedded.folder import is_embedded
from scalewatch.airflow.run_ids import CORRECTING_DAGS, HOUSEKEEPING_DAG, dag_ids
from scalewatch.model.home import Home
from scalewatch.probe.ownership import Ours

_LOG = r"/.+\.log(\.\w+)*"


def remove_old_logs(home: Home, folder: Path, studies: Iterable[str], before: float) -> int:
    """Removes the logs last written before that time, and the folders that they leave empty.

    In an Airflow other than the embedded one, only those of scalewatch's DAGs go. Counts the files.
    """
    if folder == home.airflow_logs and is_embedded(home.airflow):
        tops = "dag_id=[^/]+|dag_processor"
    else:
        of_studies = (name for study in studies for name in dag_ids(study, has_variants=True))
        dags = (HOUSEKEEPING_DAG, *CORRECTING_DAGS, *of_studies)
        tops = "|".join(re.escape(f"dag_id={name}") for name in dags)
    logs, count = Ours(f"({tops}){_LOG}"), 0
    own = (top for top in folder.glob("*") if re.fullmatch(tops, top.name))
    for file in [file for top in own for file in _files_older(top, before)]:
        with suppress(OSError):  # Stops at the first folder that holds anything else.
            if logs.remove(folder, file):
                count += 1
                for parent in file.relative_to(folder).parents[:-1]:
                    (folder / parent).rmdir()
    return count


def _files_older(folder: Path, moment: float) -> list[Path]:
    found = []
    for parent, _, names in os.walk(folder):
        for file in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                if file.lstat().st_mtime < moment:
                    found.append(file)
    return found
