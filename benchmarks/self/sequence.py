"""Play the judging alone, without commands, jobs or a store, which allows many more seeds.

usage: python sequence.py [SEEDS [STORY...]]
"""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from scalewatch.analysis.culprits import CulpritSearch, Known
from scalewatch.analysis.paired import LOOKS
from scalewatch.analysis.survey import Survey, coarse_grid
from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.trails import Search
from scalewatch.workflow.judge.assessments import Assessment, Drift
from scalewatch.workflow.judge.baselines import Baseline, Point
from scalewatch.workflow.judge.decisions import Launches, decide, screened
from scalewatch.workflow.judge.nomination import nominate

STUDY = Study.model_construct(name="s", benchmarks=())
NOW = datetime.now(UTC)
KEY: dict[str, Any] = {"study": "s", "benchmark": "b", "cluster": "c", "testbed": "t"}
KEY |= {"metric": "time", "unit": "s", "better": "lower"}
HISTORY = 5
SERIES = 2


class Branch:
    """Commits are numbers. Up to 0 they cost 1, and `slow` of the launches take 30% longer."""

    def __init__(self, seed: int, cost: Callable[[int], float], slow: float = 0) -> None:
        self.random, self.cost, self.slow = np.random.default_rng(seed), cost, slow
        self.launches = 0

    def launch(self, commit: int, count: int = 1) -> list[float]:
        self.launches += count
        modes = np.where(self.random.random(count) < self.slow, 1.3, 1)
        cost = self.cost(commit) if commit > 0 else 1
        return list(cost * modes * self.random.normal(1, 0.02, count))

    def first_alert(self, merges: int) -> int | None:
        """Judges each merge in turn, and returns the first that is found regressed."""
        points = [
            Point(str(at), str(at), self.launch(at)[0], position=at, merged=False)
            for at in range(1 - HISTORY, 1)
        ]
        self.launches, checked = 0, set[str]()
        for at in range(1, merges + 1):
            name, self._values = str(at), self.launch(at)
            unknown: dict[str, Any] = {"base": None, "ratio": None, "outcome": "inconclusive"}
            verdict = VerdictRecord(
                **KEY, **unknown, run_id=name, commit=name, value=self._values[0], recorded_at=NOW
            )
            found = self._confirm(nominate(STUDY, verdict, Baseline(tuple(points), (), checked)))
            if found.verdict.outcome == "regressed":
                return at
            checked |= {name} if isinstance(found.suspicion, Drift) else set()
            value = float(np.median(self._values))
            points.append(Point(name, name, value, found.verdict.new_level, at))
        return None

    def follow(self, search: Search) -> None:
        while wanted := search.wanted():
            for group, count in wanted.items():
                search.add(group, {at: self.launch(at, count) for at in group})

    def _confirm(self, nominated: Assessment) -> Assessment:
        if nominated.progress == "to screen":
            rows = self._rows(nominated.verdict.commit, 2, reference=False)
            nominated = screened(STUDY, nominated, Launches(rows))
        found = self._settle(nominated)
        if found.environment and found.precedent.older:
            again = self._settle(
                replace(nominated.with_verdict(base=found.precedent.older), suspicion=Drift())
            )
            return again if again.verdict.outcome == "regressed" else found
        return found

    def _settle(self, found: Assessment) -> Assessment:
        rows: list[Measurement] = []
        for pairs in LOOKS:
            if found.is_suspect:
                more = pairs - len(rows) // 2
                rows += self._rows(found.verdict.base, more, reference=True)
                rows += self._rows(found.verdict.commit, more, reference=False)
                found = decide(STUDY, found, Launches(rows), SERIES)
        return found

    def _rows(self, commit: str | None, count: int, *, reference: bool) -> list[Measurement]:
        values = self.launch(int(commit or 0), count)
        self._values += [] if reference else values
        blank: dict[str, Any] = {"run_id": "", "launch_id": "", "measured_at": NOW}
        return [
            Measurement(**KEY, **blank, commit=commit, value=value, reference=reference)
            for value in values
        ]


def with_steps(seed: int, size: int, ratios: list[float]) -> tuple[Branch, list[int]]:
    places = sorted(np.random.default_rng([seed, 1]).choice(size, len(ratios), replace=False) + 1)
    steps = list(zip(places, ratios, strict=True))
    return Branch(seed, lambda at: math.prod(r for place, r in steps if place <= at)), places


def creeping(seed: int) -> dict[str, float]:
    return {"told by +10%": Branch(seed, lambda at: 1.01**at).first_alert(10) is not None}


def moody(seed: int) -> dict[str, float]:
    clean = Branch(seed, lambda _: 1, slow=0.3)
    return {
        "alerts a clean merge": (clean.first_alert(5) is not None) / 5,
        "launches a clean merge": clean.launches / 5,
        "step told in three merges": bool(Branch(seed, lambda _: 1.3, slow=0.3).first_alert(3)),
    }


def bisected(seed: int, ratios: list[float]) -> dict[str, float]:
    branch, places = with_steps(seed, 16, ratios)
    history, branch.launches = branch.launch(0, HISTORY), 0
    known = Known(branch.launch(0, LOOKS[0]), branch.launch(16, LOOKS[0] + 1), {}, history)
    search = CulpritSearch(known, 16, "lower", None)
    branch.follow(search)
    named = sorted(search.parts(cut_short=False)) == [(at - 1, at) for at in places]
    return {"named": named, "launches": branch.launches, "in 20": branch.launches <= 20}


def adjacent(seed: int) -> dict[str, float]:
    """Two culprits side by side, in either order, the smaller 15% of the change."""
    random = np.random.default_rng([seed, 3])
    at, (first, second) = int(random.integers(1, 16)), random.permutation([1.5**0.85, 1.5**0.15])
    branch = Branch(seed, lambda commit: first ** (commit >= at) * second ** (commit > at))
    search = CulpritSearch(
        Known(branch.launch(0, 5), branch.launch(16, 5), {}, ()), 16, "lower", None
    )
    branch.follow(search)
    named = sorted(search.parts(cut_short=False)) == [(at - 1, at), (at, at + 1)]
    return {"named": named, "launches": branch.launches}


def glaring(seed: int) -> dict[str, float]:
    """A change of 2.2 times among 48 commits, of which nothing is stored."""
    branch, (at,) = with_steps(seed, 48, [2.2])
    known = Known(branch.launch(0, 2), branch.launch(48, 2), {}, (), is_fresh=True)
    search = CulpritSearch(known, 48, "lower", None)
    branch.follow(search)
    named = list(search.parts(cut_short=False)) == [(at - 1, at)]
    return {"named": named, "launches": branch.launches, "in 14": branch.launches <= 14}


def adaptive(seed: int) -> dict[str, float]:
    signs = np.random.default_rng([seed, 2]).choice([-1, 1], 4)
    (branch, places), survey = with_steps(seed, 300, list(1.15**signs)), Survey()
    for at in coarse_grid(301):
        survey.add_values(at, branch.launch(at))
    branch.follow(survey)
    exact = [test.span for test in survey.confirmed] == [(at - 1, at) for at in places]
    return {"exact, in 100": exact and branch.launches <= 100, "launches": branch.launches}


STORIES: dict[str, Callable[[int], dict[str, float]]] = {
    "plain": lambda seed: bisected(seed, [1.5]),
    "two culprits": lambda seed: bisected(seed, [1.3, 1.15]),
    "adjacent": adjacent,
    "glaring": glaring,
    "creeping": creeping,
    "moody": moody,
    "adaptive": adaptive,
}

if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 200
    for title in sys.argv[2:] or STORIES:
        played = [STORIES[title](seed) for seed in range(seeds)]
        means = (f"{name} {np.mean([each[name] for each in played]):.3g}" for name in played[0])
        print(f"{title}, {seeds} seeds: {'; '.join(means)}", flush=True)
