"""Doubles a case's nodes until its efficiency falls short, and then tries once between."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from scalewatch.clusters.limits import live_refusal, refusal
from scalewatch.model.errors import InputError
from scalewatch.model.placement import Placement, counted
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case, Series
from scalewatch.probe.files import write_atomically
from scalewatch.results.metrics import primary_of
from scalewatch.results.scaling import efficiencies
from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.turns import Answers, LaunchRequest, Setting, until_decided
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.size.kind import SizeRequest

LAUNCHES = 5
"""Of each placement. Their range holds the true median 94 times in 100."""


@dataclass
class _Ladder:
    """One case on one kind of node, at ever more nodes."""

    case: Case
    reference: Placement
    """The case's smallest placement, against which efficiency is counted."""
    first: Placement
    """The fewest nodes, filled as the matrix fills them at most."""
    larger: list[Placement]
    """The matrix's further nodes, in order. The next takes over where the problem does not fit."""
    rows: dict[Placement, Sequence[Measurement]] = field(default_factory=dict)
    """Empty for a placement that the cluster cannot give."""

    def next_placements(self, run: Run, asked: SizeRequest) -> list[Placement]:
        if not self.rows:
            return list(dict.fromkeys([self.reference, self.first]))
        if self.larger and not any(row.value for row in self.rows.get(self.first, ())):
            self.first = self.larger.pop(0)
            return [self.first]
        doubled = [self.first.nodes]
        while doubled[-1] < (asked.up_to or 0):
            doubled.append(min(2 * doubled[-1], asked.up_to or 0))
        wanted = set()
        for by_placement in self._efficiencies(run):
            keeps = [by_placement.get(self._on(n), 0) >= asked.efficiency for n in doubled]
            if not all(keeps) and (short := keeps.index(False)):
                good, bad = doubled[short - 1], doubled[short]
                wanted.add((good + bad) // 2 if self._on(bad) in self.rows else bad)
        return [self._on(nodes) for nodes in sorted(wanted) if self._on(nodes) not in self.rows]

    def _on(self, nodes: int) -> Placement:
        if nodes == self.first.nodes:
            return self.first
        return replace(self.first, nodes=nodes, short_nodes=0)

    def _efficiencies(self, run: Run) -> list[dict[Placement, float]]:
        """Returns them by placement, for the case or for each function of its script or suite."""
        values: dict[tuple[str, str, str], dict[Series, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for row in (row for rows in self.rows.values() for row in rows):
            if row.value is not None and row.metric == primary_of(run.study, row.benchmark):
                values[row.benchmark, row.params, row.better][row.series].append(row.value)
        found = []
        for (*_, better), own in values.items():
            medians = {series: statistics.median(each) for series, each in own.items()}
            rated = efficiencies(medians, run.study, better)
            found.append({series.placement: each for series, each in rated.items()})
        return found


@dataclass
class _Climbing:
    run: Run
    ladders: Sequence[_Ladder]
    refusals: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._asked: list[tuple[_Ladder, LaunchRequest]] = []
        self._refusal = cache(partial(_refusal, self.run))

    def requests(self) -> list[LaunchRequest]:
        self._asked = []
        for ladder in self.ladders:
            for placement in self._possible_next(ladder):
                alone = (Setting(self.run.commit, placement),)
                request = LaunchRequest(alone, (ladder.case,), LAUNCHES, "history")
                self._asked.append((ladder, request))
        return [request for _, request in self._asked]

    def hear(self, answers: Answers) -> None:
        for ladder, request in self._asked:
            rows = answers[request.sides]
            own = [row for row in rows if _declared_case(row) == ladder.case]
            ladder.rows[request.sides[0].placement] = own

    def _possible_next(self, ladder: _Ladder) -> list[Placement]:
        wanted = ladder.next_placements(self.run, SizeRequest.of(self.run))
        if not (refused := [each for each in wanted if self._refusal(each)]):
            return wanted
        for each in refused:
            ladder.rows[each] = ()
            self.refusals.append(f"{each.label} was not tried: it {self._refusal(each)}")
        return self._possible_next(ladder)


def outlook(run: Run) -> list[str]:
    up_to = SizeRequest.of(run).up_to or 0
    if not (ladders := _ladders(run)):
        raise InputError(f"study {run.study.name} has no placement on {up_to} nodes or fewer")
    return [
        f"Measuring {counted(len(ladders), 'case')} on up to {counted(up_to, 'node')}, with "
        f"{LAUNCHES} launches at each size."
    ]


def find_knees(run: Run) -> Work:
    climbing = _Climbing(run, _ladders(run))
    with stopping_at_the_budget(run):
        yield from until_decided(run, "knee", climbing)
    write_atomically(run.files.not_tried, "\n".join(dict.fromkeys(climbing.refusals)))
    record(run)


def _ladders(run: Run) -> list[_Ladder]:
    up_to, placements = SizeRequest.of(run).up_to or 0, defaultdict(list)
    for job in plan(run):
        for case in job.cases if job.placement.nodes <= up_to else ():
            at = job.placement
            placements[case.to_json(), at.device, at.variant].append(at)
    return [_ladder(Case.from_json(case), own) for (case, *_), own in placements.items()]


def _ladder(case: Case, placements: Sequence[Placement]) -> _Ladder:
    first = max(placements, key=lambda at: (at.workers / at.nodes, -at.nodes))
    larger = (at for at in placements if at.nodes > first.nodes)
    alike = sorted(at for at in larger if replace(at, nodes=first.nodes) == first)
    return _Ladder(case, min(placements, key=lambda at: (at.workers, at)), first, alike)


def _declared_case(row: Measurement) -> Case | None:
    return replace(Case.from_json(row.case), selector=None) if row.case else None


def _refusal(run: Run, placement: Placement) -> str | None:
    cluster = run.study.cluster_of(placement.variant)
    return refusal(cluster, placement) or live_refusal(run.home, cluster, placement)
