"""Judges one variant against another, at one commit and at each placement that both have."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

from pydantic import TypeAdapter

from scalewatch.analysis.paired import COMPARISON_LOOKS, compare
from scalewatch.model.names import digest
from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.model.series import Case
from scalewatch.probe.files import write_atomically
from scalewatch.results.metrics import policy_of
from scalewatch.results.variants import across_variants
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.turns import (
    Answers,
    LaunchRequest,
    Setting,
    all_rows,
    requests_for,
    until_decided,
    why_apart,
)
from scalewatch.workflow.runs.plan import (
    PlannedJob,
    plan,
    planned_job,
)
from scalewatch.workflow.runs.run import Run

# A job's launches share its luck. Unpaired, only several jobs a side show how large that is.
_JOBS_APART = 3
_VERDICTS = TypeAdapter(list[VerdictRecord])


def compare_at(run: Run, key: str) -> Work:
    """Launches one planned job's cases under both variants, until each is decided."""
    job_count = len(plan(run))
    comparing = _Comparing(run, planned_job(run, key), job_count)
    try:
        yield from until_decided(run, "variants", comparing, share=1 / job_count)
        verdicts = comparing.verdicts
    except BudgetReachedError as stop:
        verdicts = [
            replace(v, note=str(stop)) if _is_open(run, v) else v for v in comparing.verdicts
        ]
        write_atomically(run.files.stopped, str(stop))
    write_atomically(run.files.confirmed(key), _VERDICTS.dump_json(verdicts))


class _Comparing:
    """Asks for ever more pairs of the undecided cases, and judges them after each look."""

    def __init__(self, run: Run, job: PlannedJob, job_count: int) -> None:
        assert run.base_variant
        self._run, self._job_count, self._cases = run, job_count, list(job.cases)
        base = job.placement.under(run.base_variant)
        self._sides = Setting(run.commit, base, reference=True), Setting(run.commit, job.placement)
        self._jobs_a_look = _JOBS_APART if why_apart(run.study, base, job.placement) else 1
        self._pairs_to_come = [
            math.ceil((pairs - done) / self._jobs_a_look)
            for done, pairs in pairwise((0, *COMPARISON_LOOKS))
            for _ in range(self._jobs_a_look)
        ]
        self._rows: list[Measurement] = []
        self.verdicts: list[VerdictRecord] = []

    def requests(self) -> list[LaunchRequest]:
        if not self._pairs_to_come:
            return []
        return requests_for(self._run, self._sides, self._cases, self._pairs_to_come[0], "compare")

    def hear(self, answers: Answers) -> None:
        self._rows += all_rows(answers)
        del self._pairs_to_come[0]
        if len(self._pairs_to_come) % self._jobs_a_look == 0:
            self.verdicts = _judge(self._run, self._rows, self._job_count)
            undecided = (each for each in self.verdicts if _is_open(self._run, each))
            self._cases = [Case.from_json(each.case or "") for each in undecided]


def conclude(run: Run) -> None:
    """Stores the verdicts. They open no finding, since no commit is behind them."""
    record(run)
    files = [file for job in plan(run) if (file := run.files.confirmed(job.key)).exists()]
    verdicts = [each for file in files for each in _VERDICTS.validate_json(file.read_bytes())]
    name = digest(run.id, sorted(each.recorded_at.isoformat() for each in verdicts))
    Store(run.rows_home).append(
        run.study.name, name, [replace(v, conclusion=name) for v in verdicts]
    )


def _is_open(run: Run, verdict: VerdictRecord) -> bool:
    is_undecided = verdict.outcome == "inconclusive" and verdict.ratio is not None
    return is_undecided and policy_of(run.study, verdict).alert


def _judge(run: Run, rows: Sequence[Measurement], job_count: int) -> list[VerdictRecord]:
    sides: dict[object, list[Measurement]] = defaultdict(list)
    for row in rows:
        if row.status != "skipped":
            sides[across_variants(row)].append(row)
    count = job_count * sum(policy_of(run.study, each[0]).alert for each in sides.values())
    verdicts = (_verdict(run, launches, count) for launches in sides.values())
    return [each for each in verdicts if each]


def _verdict(run: Run, rows: Sequence[Measurement], series_count: int) -> VerdictRecord | None:
    """Judges one metric of one case. Returns None where the judged variant gave no value."""
    valued = [row for row in rows if row.value is not None and not row.reference]
    if not valued or not run.base_variant:
        return None
    first = valued[0]
    apart = why_apart(run.study, first.placement.under(run.base_variant), first.placement)
    old, new = ([row.value for row in rows if row.reference is side] for side in (True, False))
    comparison = compare(
        old,
        new,
        better=first.better,
        tolerance=policy_of(run.study, first).tolerance,
        series_count=series_count,
        paired=not apart,
    )
    note = f"not paired, as {apart}; launches of separate jobs are compared" if apart else ""
    if all(value is None for value in old):
        note = f"{run.base_variant} gave no value to compare with"
    return VerdictRecord(
        **first.key(),
        **vars(comparison),
        run_id=run.id,
        commit=run.commit,
        base=run.commit,
        value=statistics.median(row.value or 0 for row in valued),
        unit=first.unit,
        better=first.better,
        launches=len(valued),
        source=first.source,
        note=note,
        case=first.case,
        recorded_at=datetime.now(UTC),
    )
