"""Launches sides in turns until a question is decided, whichever stage asks it.

An inquirer says what it wants launched and judges the rows.
This module packs that into few jobs, orders the launches, and names the jobs for a restart.
"""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

from scalewatch.clusters.submission import Job
from scalewatch.model.identities import LaunchId
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.model.records import Measurement, Purpose
from scalewatch.model.series import Case
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.launches import launch
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.runs.plan import (
    PlannedLaunch,
    launches_of,
    placement_key,
    planned_job,
    with_companions,
)
from scalewatch.workflow.runs.run import Run

# Their builds must all fit in the cache at once, or their sources in the job's folder.
MAX_COMMITS_PER_JOB = 10
# Each launch gets these anew. All other keys of a cluster shape the allocation.
_OF_A_LAUNCH = {"env", "setup", "launcher", "python", "max_builds_size"}


@dataclass(frozen=True)
class Setting:
    """One side of a comparison."""

    commit: str | None
    placement: Placement
    reference: bool = False
    """Its launches only serve to judge another's, and stay out of the history."""


Lineup = tuple[Setting, ...]
"""What is launched in turns, the old before the new. One side alone is only repeated."""
Answers = Mapping[Lineup, Sequence[Measurement]]


@dataclass(frozen=True)
class LaunchRequest:
    """Asks for one launch of these cases on each side, that many times."""

    sides: Lineup
    cases: tuple[Case, ...]
    times: int
    purpose: Purpose
    records: str = "time"
    """As in `PlannedLaunch`."""
    reason: str = ""
    """As in `Order`."""


class Inquirer(Protocol):
    def requests(self) -> Sequence[LaunchRequest]:
        """Says what to launch next, or nothing once all is decided."""

    def hear(self, answers: Answers) -> None: ...


def until_decided(run: Run, name: str, inquirer: Inquirer, *, share: float = 1.0) -> Work:
    """Launches what the inquirer asks for, again and again, until it asks for nothing.

    `name` tells its jobs from others' in the run. Each job may spend `share` of what is left of
    the budget. Raises BudgetReachedError at the cap.
    """
    for turn in count():
        if not (requests := inquirer.requests()):
            return
        inquirer.hear((yield from answer(run, f"{name}-{turn}", requests, share=share)))


def answer(
    run: Run, name: str, requests: Iterable[LaunchRequest], *, share: float = 1.0
) -> Generator[Job, None, Answers]:
    """Launches the requests once, and returns their rows."""
    answers: dict[Lineup, list[Measurement]] = defaultdict(list)
    for (placement, purpose), parts in _by_allocation(run.study, requests).items():
        for packed in _packed(parts, most_commits_per_job(run.study, placement)):
            asked_by, launches = zip(*_in_turns(placement, packed), strict=True)
            # Named by what it holds, so that a restart never reads rows that it did not ask for.
            own = f"{name}-{digest(placement_key(placement), [*map(_identity, launches)])}"
            leaves_half = any(part.request.sides[-1] not in part.sides for part in packed)
            its_share = share / 2 if leaves_half else share
            why = next((part.request.reason for part in packed if part.request.reason), "")
            rows = yield from launch(
                run, own, placement, launches, purpose, share=its_share, reason=why
            )
            for row in rows:
                if launch_id := LaunchId.parse(row.launch_id):
                    answers[asked_by[launch_id.index]].append(row)
    return answers


def requests_for(
    run: Run, sides: Lineup, cases: Iterable[Case], times: int, purpose: Purpose, reason: str = ""
) -> list[LaunchRequest]:
    """Asks for the cases as the run's plan launches them, each with those that share its launch."""
    job = planned_job(run, placement_key(sides[-1].placement))
    launches = launches_of(run.study, None, with_companions(run.study, job, cases))
    return [LaunchRequest(sides, each.cases, times, purpose, reason=reason) for each in launches]


def beside(old: str | None, new: str | None, placement: Placement) -> Lineup:
    """Returns the sides for a commit and an older one, or for it alone if there is none."""
    own = Setting(new, placement)
    return (Setting(old, placement, reference=True), own) if old else (own,)


def all_rows(answers: Answers) -> list[Measurement]:
    return [row for rows in answers.values() for row in rows]


def most_commits_per_job(study: Study, placement: Placement) -> int:
    # An image that is missing ends its whole job, which must not cost the other commits.
    one_each = study.cluster_of(placement.variant).has_image_per_commit
    return 1 if one_each else MAX_COMMITS_PER_JOB


def why_apart(study: Study, old: Placement, new: Placement) -> str | None:
    """Says why launches at two placements cannot share an allocation, if they cannot."""
    if old == new:
        return None
    if old.shape != new.shape:
        return "the larger one's nodes would be paid for while the smaller one runs"
    first, second = study.cluster_for(old), study.cluster_for(new)
    if first.name != second.name:
        return f"they run on the clusters {first.name} and {second.name}"
    if not second.runs_in_folders:
        return f"each needs pods of its own on {second.title}"
    before, after = (each.model_dump(exclude=_OF_A_LAUNCH) for each in (first, second))
    differing = sorted(key for key in before | after if before.get(key) != after.get(key))
    return f"their jobs differ in {', '.join(differing)}" if differing else None


@dataclass(frozen=True)
class _Part:
    """Those sides of a request that share an allocation."""

    request: LaunchRequest
    sides: Lineup


def _by_allocation(
    study: Study, requests: Iterable[LaunchRequest]
) -> dict[tuple[Placement, Purpose], list[_Part]]:
    """Sorts the requests by where they run. Of those for the same launch, the largest counts."""
    largest: dict[object, LaunchRequest] = {}
    for each in requests:
        key = each.sides, each.purpose, tuple(case.to_json() for case in each.cases)
        largest[key] = max(largest.get(key, each), each, key=lambda request: request.times)
    parts = defaultdict(list)
    for request in largest.values():
        newest, places = request.sides[-1].placement, defaultdict(list)
        for side in request.sides:
            is_apart = why_apart(study, side.placement, newest)
            places[side.placement if is_apart else newest].append(side)
        for placement, sides in places.items():
            parts[placement, request.purpose].append(_Part(request, tuple(sides)))
    return parts


def _packed(parts: Sequence[_Part], most_commits: int) -> Iterator[list[_Part]]:
    by_commits = defaultdict(list)
    for part in parts:
        by_commits[frozenset(side.commit for side in part.sides)].append(part)
    job: list[_Part] = []
    commits: frozenset[str | None] = frozenset()
    for needed, same in by_commits.items():
        if job and len(commits | needed) > most_commits:
            yield job
            job, commits = [], frozenset()
        job, commits = job + same, commits | needed
    yield job


def _in_turns(
    placement: Placement, parts: Sequence[_Part]
) -> Iterator[tuple[Lineup, PlannedLaunch]]:
    """Orders a job's launches. Every other turn goes backwards, to cancel drift."""
    for turn in range(max(part.request.times for part in parts)):
        for part in (each for each in parts if each.request.times > turn):
            for side in part.sides[::-1] if turn % 2 else part.sides:
                variant = None if side.placement == placement else side.placement.variant
                planned = PlannedLaunch(side.commit, part.request.cases, side.reference, variant)
                yield part.request.sides, replace(planned, records=part.request.records)


def _identity(launch: PlannedLaunch) -> object:
    return launch.commit, launch.reference, launch.variant, [c.to_json() for c in launch.cases]
