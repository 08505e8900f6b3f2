"""Makes the profiled launches of two sides, and reads their profiles."""

import json
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace

from scalewatch.analysis.attribution.sides import PAIRS
from scalewatch.clusters.submission import Job
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case, Series
from scalewatch.probe.profiles import Profile, read_profile
from scalewatch.probe.results import launch_folder, read_cases
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.turns import (
    Answers,
    LaunchRequest,
    Lineup,
    Setting,
    all_rows,
    until_decided,
)
from scalewatch.workflow.runs.run import Run

_NO_PROFILE = "the ranks left no profile; see the launch's output.log in the job's folder"


@dataclass
class Profiled:
    """What the launches of one case gave. Each list has the old side first."""

    rows: list[Measurement] = field(default_factory=list)
    profiles: tuple[list[Profile], list[Profile]] = field(default_factory=lambda: ([], []))
    problems: list[str] = field(default_factory=list)

    @property
    def pairs(self) -> int:
        return min(map(len, self.profiles))

    @property
    def row(self) -> Measurement:
        """A row whose key stands for the case, on the new side if that ran."""
        return max(self.rows, key=lambda row: (not row.reference, row.testbed is not None))


def profile(
    run: Run,
    old: Setting,
    new: Setting,
    cases: Sequence[Case],
    share: float,
    is_in_doubt: Callable[[Profiled], bool],
) -> Generator[Job, None, list[Profiled]]:
    """Profiles the cases on both sides, and those in doubt once more if the budget allows.

    Raises BudgetReachedError if the cap is reached before the first round.
    """
    profiling = _Profiling(run, (replace(old, reference=True), new), cases, is_in_doubt)
    try:
        yield from until_decided(run, "profile", profiling, share=share)
    except BudgetReachedError:
        if not profiling.turns:
            raise
    return list(profiling.found.values())


@dataclass
class _Profiling:
    run: Run
    sides: Lineup
    cases: Sequence[Case]
    is_in_doubt: Callable[[Profiled], bool]
    found: dict[Series, Profiled] = field(default_factory=lambda: defaultdict(Profiled))
    turns: int = 0

    def requests(self) -> list[LaunchRequest]:
        cases = self.cases if not self.turns else self._doubted() if self.turns == 1 else []
        return [LaunchRequest(self.sides, (case,), PAIRS, "explain") for case in cases]

    def hear(self, answers: Answers) -> None:
        _add(self.found, self.run, all_rows(answers))
        self.turns += 1

    def _doubted(self) -> list[Case]:
        doubted = (each for each in self.found.values() if self.is_in_doubt(each))
        return [Case.from_json(each.row.case or "") for each in doubted]


def _add(found: dict[Series, Profiled], run: Run, rows: Sequence[Measurement]) -> None:
    for row in rows:
        if row.metric != "time":
            continue
        profile = _profile_of(run, row)
        # A case that was found in a command's output has no profile apart from the command's.
        if profile or row.status != "ok" or "::" not in row.benchmark or not is_command(run, row):
            case = found[_across_placements(row)]
            case.rows.append(row)
            case.profiles[not row.reference].extend([profile] if profile else [])
            case.problems += [] if profile else [row.error or _NO_PROFILE]


def is_command(run: Run, row: Measurement) -> bool:
    return run.study.benchmark(Case.from_json(row.case or "").benchmark).kind == "command"


def _across_placements(row: Measurement) -> Series:
    named = {name: getattr(row, name) for name in ("study", "benchmark", "params", "scaling")}
    return Series(**named, cluster="", testbed=None, metric="time")


def _profile_of(run: Run, row: Measurement) -> Profile | None:
    if row.status != "ok":
        return None
    name, params = row.benchmark.partition("::")[2] or None, json.loads(row.params)
    for job in reversed(run.files.jobs()):
        folder = launch_folder(job.path, row.launch_id)
        try:
            cases = read_cases(folder)
        except ValueError:
            continue
        for number, case in enumerate(cases):
            is_it = case.name == name and params | case.params == params
            if is_it and (found := read_profile(folder, number)):
                return found
    return None
