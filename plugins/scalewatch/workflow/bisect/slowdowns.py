"""Searches a range for the commits that made its regressed series worse."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

import pyarrow.compute as pc
from pydantic import BaseModel

from scalewatch.analysis.culprits import ENOUGH, CulpritSearch, Known, Step
from scalewatch.analysis.paired import FEWEST_PAIRS
from scalewatch.analysis.relative import finite, size_of
from scalewatch.analysis.survey import Span, StepTest
from scalewatch.clusters.submission import Job
from scalewatch.model.records import VerdictRecord
from scalewatch.results.metrics import policy_of
from scalewatch.results.study import StudyResults
from scalewatch.workflow.bisect.descent import Locate, Located
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.trails import STOPS, Search, Trail, follow
from scalewatch.workflow.judge.baselines import read_past
from scalewatch.workflow.judge.decisions import Launches
from scalewatch.workflow.runs.run import Run


class Slowdown(BaseModel):
    """A regression between the range's ends, and what was stored of it when the search began."""

    verdict: VerdictRecord
    known: Known


@dataclass(frozen=True)
class Blame:
    culprits: list[str]
    shares: list[float]
    """Empty where one commit did it all, or where the culprits are only candidates."""
    good: str
    note: str = ""
    sizes: list[Step] = field(default_factory=list)
    """Each named culprit's own change, in the case that moved most."""


def slowdowns_of(
    results: StudyResults,
    run: Run,
    commits: Sequence[str],
    verdicts: Sequence[VerdictRecord],
    *,
    is_fresh: bool = False,
) -> list[Slowdown]:
    """Reads the launches behind each verdict, and those that other runs made within the range."""
    if not verdicts:
        return []
    places, past = {commit: at for at, commit in enumerate(commits)}, read_past(results, run)
    rows = defaultdict(list)
    for row in results.timeline.records(pc.field("commit").isin(commits)):
        rows[row.anywhere].append(row)
    found = []
    for verdict in verdicts:
        own = rows[verdict.anywhere]
        ends = [
            row
            for row in own
            if row.run_id == verdict.run_id and row.commit == commits[0 if row.reference else -1]
        ]
        between = defaultdict(list)
        if all(row.testbed == verdict.testbed for row in ends if row.value is not None):
            for row in own:
                is_alike = row.testbed == verdict.testbed and row.run_id != run.id
                if is_alike and row.value is not None:
                    between[places[row.commit or ""]].append(row.value)
        old, new = (finite(side).tolist() for side in Launches(ends).pairs())
        if old and new:
            history = past.baseline(verdict.series).values
            found.append(
                Slowdown(verdict=verdict, known=Known(old, new, between, history, is_fresh))
            )
    return found


def _better_before(verdict: VerdictRecord) -> str:
    """Turns a change for the better round, since the search looks for steps that are worse."""
    if verdict.outcome != "improved":
        return verdict.better
    return "higher" if verdict.better == "lower" else "lower"


def locator(run: Run, verdict: VerdictRecord, outer: CulpritSearch | None = None) -> Locate:
    """Returns the search for the verdict's change along any line. `outer` tells it the noise."""
    better, tolerance = _better_before(verdict), policy_of(run.study, verdict).tolerance
    noise, deviations = outer.steadiness if outer else (None, [])

    def launch(name: str, line: Sequence[str], search: Search) -> Work:
        trail = Trail(verdict.series, verdict.case or "", line, search)
        return follow(run, name, [trail], alone="bisect", paired="bisect")

    def locate(
        name: str, line: Sequence[str], ratio: float | None
    ) -> Generator[Job, None, Located]:
        whole, search, stopped = (0, len(line) - 1), None, ""
        ends = StepTest(whole, ratio, better, tolerance, noise, deviations, FEWEST_PAIRS)
        try:
            yield from launch(f"{name}-ends", line, ends)
            found = ends.result
            if (
                not found
                or found.outcome != "regressed"
                or size_of(found.ratio) < ENOUGH * size_of(ratio)
            ):
                return Located(tried=1)
            old, new = finite(ends.old).tolist(), finite(ends.new).tolist()
            known = Known(old, new, {}, (), is_fresh=True, noise=noise or 0)
            search = CulpritSearch(known, whole[1], better, tolerance)
            yield from launch(name, line, search)
        except STOPS as stop:
            stopped = str(stop)
        if search is None or ends.result is None:
            return Located(stopped=stopped)
        steps = [search.step(span) for span in sorted(search.parts(cut_short=bool(stopped)))]
        if steps == [Step(whole)]:
            steps = [Step(whole, ends.result.ratio)]
        return Located(steps, 1 + len(search.tried), stopped)

    return locate


class Searches:
    """Follows the first slowdown to its commits, and then tries those first for the others."""

    def __init__(self, run: Run, commits: Sequence[str], slowdowns: Sequence[Slowdown]) -> None:
        self._run, self._commits = run, commits
        self.verdicts = [each.verdict for each in slowdowns]
        self._searches = [
            CulpritSearch(
                each.known,
                len(commits) - 1,
                _better_before(each.verdict),
                policy_of(run.study, each.verdict).tolerance,
            )
            for each in slowdowns
        ]
        self._begun = 1

    @property
    def commits_tried(self) -> int:
        return len(set().union(*(each.tried for each in self._searches)))

    def run(self) -> Work:
        trails = [
            Trail(verdict.series, verdict.case or "", self._commits, search)
            for verdict, search in zip(self.verdicts, self._searches, strict=True)
        ]
        lead, *others = self._searches
        yield from follow(self._run, "lead", trails[:1], alone="bisect", paired="bisect")
        if not lead.has_lost_the_good_commit:
            self._begun = len(trails)
            for each in others:
                each.try_first([span for span, size in lead.parts(cut_short=False).items() if size])
            yield from follow(self._run, "others", trails[1:], alone="bisect", paired="bisect")

    @property
    def has_confirmed_a_step(self) -> bool:
        return all(self._searches[0].parts(cut_short=False).values())

    def lead_at(self, commit: str) -> tuple[VerdictRecord, Step, CulpritSearch] | None:
        """Returns the first case that a commit is confirmed to have changed, and by how much."""
        at = self._commits.index(commit)
        for verdict, search in zip(self.verdicts[: self._begun], self._searches, strict=False):
            if len(self._commits) == 2:
                return verdict, Step((0, 1), verdict.ratio, verdict.low, verdict.high), search
            if search.parts(cut_short=True).get((at - 1, at)):
                return verdict, search.step((at - 1, at)), search
        return None

    def blame(
        self, stopped: str, about: tuple[str | None, str | None] | None = None
    ) -> Blame | None:
        """Sums up all searches, or those `about` one benchmark and metric."""
        searches = [
            search
            for verdict, search in list(zip(self.verdicts, self._searches, strict=True))[
                : self._begun
            ]
            if about in (None, (verdict.benchmark, verdict.metric))
        ]
        if not searches:
            return None
        if any(each.has_lost_the_good_commit for each in searches):
            stopped = "the good commit could not be measured"
        found = [(each, each.parts(cut_short=bool(stopped))) for each in searches]
        # A case whose search came to nothing does not undo what the others confirmed.
        found = [(each, parts) for each, parts in found if all(parts.values())] or found
        sizes: dict[Span, float] = defaultdict(float)
        for _, parts in found:
            for span, size in parts.items():
                sizes[span] += size or 0
        places = sorted({at for good, bad in sizes for at in range(good + 1, bad + 1)})
        culprits, good = [self._commits[at] for at in places], self._commits[places[0] - 1]
        if len(places) > len(sizes) or not all(sizes.values()):
            spread = "no single commit accounts for it, so it is spread over them"
            gaps = "the commits between could not be built or measured"
            return Blame(culprits, [], good, stopped or (gaps if all(sizes.values()) else spread))
        whole = sum(each.whole for each, _ in found)
        shares = [sizes[span] / whole for span in sorted(sizes)]
        steps = [
            next(each.step(at) for each, parts in found if at in parts) for at in sorted(sizes)
        ]
        own = steps if all(each.ratio for each in steps) else []
        return Blame(culprits, [] if shares[0] > 0.999 else shares, good, stopped, own)
