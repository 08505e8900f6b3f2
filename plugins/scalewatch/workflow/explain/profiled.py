"""Makes the profiled launches of two sides, and reads their profiles."""

import json
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scalewatch.analysis.attribution.sides import (
    CERTAIN,
    MIN_PAIRS,
    PAIRS,
    Side,
    certainty,
    change,
    is_large,
)
from scalewatch.clusters.submission import Job
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case, Series
from scalewatch.probe.profiles import LIBRARY, Profile, read_profile
from scalewatch.probe.results import launch_folder, read_cases
from scalewatch.results.metrics import primary_of
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.turns import Answers, LaunchRequest, Setting, all_rows, until_decided
from scalewatch.workflow.runs.run import Run

_NO_PROFILE = "the ranks left no profile; see the launch's output.log in the job's folder"


@dataclass(frozen=True)
class Question:
    """What is to be explained."""

    old: Setting
    new: Setting
    cases: Sequence[Case]
    metric: str = "time"
    """Or memory."""
    may_be_large: bool = True
    """If not, the few launches that would do for a large change get no job of their own."""


@dataclass
class Profiled:
    """What the launches of one case gave. Each pair has the old side first."""

    rows: list[Measurement] = field(default_factory=list)
    profiles: tuple[list[Profile], list[Profile]] = field(default_factory=lambda: ([], []))
    counted: list[Profile | None] = field(default_factory=lambda: [None, None])
    problems: list[str] = field(default_factory=list)
    own_times: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    """The seconds of a command's primary metric, which may time only a part of its run."""

    @property
    def timed_part(self) -> float:
        """Returns the change of `own_times`, or zero unless it is certain."""
        old, new = (np.array(each[: self.pairs]) for each in self.own_times)
        is_known = len(old) == len(new) >= PAIRS and abs(certainty(old, new)) > CERTAIN
        return change(old, new) if is_known else 0

    @property
    def pairs(self) -> int:
        return min(map(len, self.profiles))

    @property
    def row(self) -> Measurement:
        """A row whose key stands for the case, on the new side if that ran."""
        return max(self.rows, key=lambda row: (not row.reference, row.testbed is not None))

    @property
    def runs_python(self) -> bool:
        stacks = (stack for side in self.profiles for each in side for stack in each.stacks)
        frames = (frame for stack in stacks for frame in stack.frames)
        return any(each.owner != LIBRARY and each.file.endswith(".py") for each in frames)

    def sides(self, renamed: Callable[[Profile], Profile] = lambda each: each) -> tuple[Side, Side]:
        """Returns equally many launches of each. `renamed` is applied to the old ones."""
        old, new = (profiles[: self.pairs] for profiles in self.profiles)
        before, after = self.counted
        if not (before and after):
            return Side([*map(renamed, old)]), Side(new)
        return Side([*map(renamed, old)], renamed(before)), Side(new, after)


Judge = Callable[[Profiled], bool]


def profile(
    run: Run, question: Question, share: float, is_in_doubt: Judge, is_worth_counting: Judge
) -> Generator[Job, None, list[Profiled]]:
    """Profiles the cases on both sides, as often as each needs and the budget allows.

    Raises BudgetReachedError if the cap is reached before the first launches.
    """
    profiling = _Profiling(run, question, is_in_doubt, is_worth_counting)
    try:
        yield from until_decided(run, "profile", profiling, share=share)
    except BudgetReachedError:
        if not profiling.found:
            raise
    return list(profiling.found.values())


class _Profiling:
    """A large change takes the first few pairs, and one that counts calls: eight launches."""

    def __init__(
        self, run: Run, question: Question, is_in_doubt: Judge, is_worth_counting: Judge
    ) -> None:
        self._run, self._question, metric = run, question, question.metric
        first = MIN_PAIRS if question.may_be_large or metric == "memory" else PAIRS
        self._turns: list[tuple[str, int, Judge | None]] = [(metric, first, None)]
        """What is recorded, how often, and for which cases."""
        if metric == "time":
            self._turns += [(metric, PAIRS - first, lambda case: not is_large(*case.sides()))]
            self._turns += [(metric, PAIRS, lambda c: not is_large(*c.sides()) and is_in_doubt(c))]
        self._turns += [("calls", 1, is_worth_counting)]
        self._records = metric
        self.found: dict[Series, Profiled] = defaultdict(Profiled)

    def requests(self) -> list[LaunchRequest]:
        sides = replace(self._question.old, reference=True), self._question.new
        while self._turns:
            self._records, times, needs_it = self._turns.pop(0)
            cases = self._question.cases
            if needs_it:
                sound = (each for each in self.found.values() if times and each.pairs >= MIN_PAIRS)
                cases = [Case.from_json(each.row.case or "") for each in sound if needs_it(each)]
            if cases:
                return [LaunchRequest(sides, (c,), times, "explain", self._records) for c in cases]
        return []

    def hear(self, answers: Answers) -> None:
        rows = all_rows(answers)
        peaks = {(r.launch_id, _across_placements(r)): r for r in rows if r.metric == "memory"}
        for row in (row for row in rows if row.metric == "time"):
            profile = _profile_of(self._run, row)
            if self._records == "calls":
                if case := self.found.get(_across_placements(row)):
                    case.counted[not row.reference] = profile
            # A case that was found in a command's output has no profile apart from the command's.
            elif profile or row.status != "ok" or not _is_printed(self._run, row):
                self._add(row, profile, peaks.get((row.launch_id, _across_placements(row))))
        for row in rows if self._records == "time" else ():
            case = self.found.get(_across_placements(row))
            if case and row.value is not None and _is_own_timer(self._run, row):
                case.own_times[not row.reference].append(row.value)

    def _add(self, row: Measurement, profile: Profile | None, peak: Measurement | None) -> None:
        case = self.found[_across_placements(row)]
        if self._records == "memory":
            size = peak.value if peak else None
            profile = replace(profile, seconds=size) if profile and size else None
            row = peak or replace(row, metric="memory")
        case.rows.append(row)
        case.profiles[not row.reference].extend([profile] if profile else [])
        case.problems += [] if profile else [row.error or _NO_PROFILE]


def is_command(run: Run, row: Measurement) -> bool:
    return run.study.benchmark(Case.from_json(row.case or "").benchmark).kind == "command"


def _is_own_timer(run: Run, row: Measurement) -> bool:
    """Tells whether it is a command's primary metric, in seconds that the command printed."""
    is_primary = row.metric == primary_of(run.study, row.benchmark)
    return bool(is_primary and row.source and row.unit == "s" and is_command(run, row))


def _is_printed(run: Run, row: Measurement) -> bool:
    return "::" in row.benchmark and is_command(run, row)


def _across_placements(row: Measurement) -> Series:
    named = {name: getattr(row, name) for name in ("study", "benchmark", "params", "scaling")}
    return Series(**named, cluster="", testbed=None, metric="time")


def _profile_of(run: Run, row: Measurement) -> Profile | None:
    if row.status != "ok":
        return None
    name, params = row.benchmark.partition("::")[2] or None, json.loads(row.params)
    selector = Case.from_json(row.case or "").selector
    for job in reversed(run.files.jobs()):
        folder = launch_folder(job.path, row.launch_id)
        try:
            cases = read_cases(folder)
        except ValueError:
            continue
        for number, case in enumerate(cases):
            is_named = case.name == name and params | case.params == params
            is_it = is_named or (selector and case.selector == selector)
            if is_it and (found := read_profile(folder, number)):
                return found
    return None
