"""Makes the profiled launches of two sides, and reads their profiles."""

import json
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from scalewatch.analysis.attribution.sides import PAIRS
from scalewatch.clusters.submission import Job
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case, Series
from scalewatch.probe.profiles import Profile, read_profile
from scalewatch.probe.results import launch_folder, read_cases
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.launches import Measuring, launch
from scalewatch.workflow.runs.plan import PlannedLaunch, interleave, placement_key
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.variants.pairing import launch_beside

_NO_PROFILE = "the ranks left no profile; see the launch's output.log in the job's folder"


@dataclass(frozen=True)
class Setting:
    """One side of a comparison."""

    commit: str | None
    placement: Placement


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
    sides = [(each.commit, placement_key(each.placement)) for each in (old, new)]
    name = digest(sides, [case.to_json() for case in cases])
    found: dict[Series, Profiled] = defaultdict(Profiled)
    _add(found, run, (yield from _launch(run, name, old, new, cases, share)))
    doubted = dict.fromkeys(each.row.case or "" for each in found.values() if is_in_doubt(each))
    if again := [Case.from_json(case) for case in doubted]:
        with suppress(BudgetReachedError):
            _add(found, run, (yield from _launch(run, f"{name}-again", old, new, again, share)))
    return list(found.values())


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


def _launch(
    run: Run, name: str, old: Setting, new: Setting, cases: Sequence[Case], share: float
) -> Measuring:
    launches = [PlannedLaunch(new.commit, (case,)) for case in cases]
    if old.placement == new.placement:
        assert old.commit
        both = interleave(launches, old.commit, PAIRS)
        return (yield from launch(run, name, new.placement, both, "explain", share=share))
    if old.placement.shape == new.placement.shape:
        base = old.placement.variant
        return (
            yield from launch_beside(
                run,
                name,
                new.placement,
                launches,
                base,
                pairs=PAIRS,
                purpose="explain",
                share=share,
            )
        )
    # In one job, the larger placement's nodes would be paid for while the smaller one runs.
    smaller = [replace(each, reference=True) for each in launches] * PAIRS
    rows = yield from launch(run, f"{name}-base", old.placement, smaller, "explain", share=share)
    return rows + (
        yield from launch(run, name, new.placement, launches * PAIRS, "explain", share=share)
    )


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
