"""Finds the cases that `run --failed` repeats."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from scalewatch.model.errors import InputError, NothingDueError
from scalewatch.model.home import Home
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case
from scalewatch.model.wording import short
from scalewatch.results.failures import is_missed, without_result
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.plan import case_id, plan_study
from scalewatch.workflow.runs.run import resolve_commits


def failed_cases(
    home: Home,
    study_file: StudyFile,
    ref: str | None,
    benchmarks: Sequence[str],
    nodes: Sequence[int],
) -> tuple[str | None, list[str]]:
    """Returns a commit, by default the last run's, and the cases whose last run there failed."""
    study = study_file.study
    results = StudyResults(Store(home), study)
    runs = [run for run in results.runs.values() if run.kind == "history"]
    if not (runs or ref):
        raise InputError(f"study {study.name} has not run yet, so nothing has failed")
    commit = resolve_commits(home, study, ref, None)[0] if ref else runs[-1].commit
    there = pc.field("commit") == commit if commit else pc.field("commit").is_null()
    launched = there & (pc.field("purpose") == "history") & (pc.field("metric") == "time")
    last_run = {_id_of(row): row.run_id for row in results.timeline.records(launched) if row.case}
    failed = {
        _id_of(row)
        for rows in without_result(results.timeline, set(last_run.values())).values()
        for row in rows
        if row.commit == commit and row.case and is_missed(study, row)
        if last_run.get(_id_of(row)) == row.run_id
    }
    jobs = plan_study(study, benchmarks, nodes, variants=study_file.only_variants)
    planned = [case_id(job.placement, case) for job in jobs for case in job.cases]
    if chosen := [each for each in planned if each in failed]:
        return commit, chosen
    at = f" at {short(commit)}" if commit else ""
    raise NothingDueError(f"Nothing has failed{at}, so nothing is repeated.")


def _id_of(row: Measurement) -> str:
    return case_id(row.placement, replace(Case.from_json(row.case or ""), selector=None))
