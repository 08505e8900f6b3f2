"""Goes on inside a culprit, level by level, with the search that found it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from scalewatch.analysis.culprits import ALL_OF_IT, Step
from scalewatch.analysis.relative import size_of
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.model.within import Within
from scalewatch.workflow.bisect.package_ways import ways_between_commits
from scalewatch.workflow.bisect.ways import Repository, Way
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.packages import Chooser
from scalewatch.workflow.runs.run import Run


@dataclass
class Located:
    """What a search found along a line of revisions."""

    steps: list[Step] = field(default_factory=list)
    """Empty where the line's two ends do not differ as the culprit and its parent do."""
    tried: int = 0
    """Revisions measured, the two ends counting as one."""
    stopped: str = ""


Locate = Callable[[str, Sequence[str], float | None], Generator[Job, None, Located]]
"""Searches a line. It takes a name for its jobs, the revisions, and the ratio that is sought."""


def ways_into(run: Run, variant: str, old: str, new: str) -> Iterator[Way]:
    if run.study.cluster_of(variant).has_image_per_commit:
        return iter(())  # Only the branch's own commits have images.
    if run.study.installs_packages(variant):
        packages = partial(ways_between_commits, Chooser(run, variant))
        return Repository(run.mirror.insides, packages).ways(old, new)
    return Repository(run.mirror.insides).ways(old, new)


class Descent:
    def __init__(self, run: Run) -> None:
        self._run, self._searches = run, 0
        self.found: list[Within] = []
        """Outermost first."""
        self.tried = 0
        self.stopped = ""

    def enter(
        self, ways: Iterable[Way], locate: Locate, ratio: float | None, culprit: str | None
    ) -> Work:
        """Searches one culprit. If an index or a submodule is out of reach, what is found stays."""
        try:
            yield from self._follow(ways, locate, ratio, culprit)
        except (InputError, UnreachableError) as error:
            self.stopped = self._run.study.mask()(str(error))

    def _follow(
        self, ways: Iterable[Way], locate: Locate, ratio: float | None, culprit: str | None
    ) -> Work:
        """Tries the ways in turn, until those that hold a part of the change hold all of it."""
        explained, taken = 0.0, set()
        for way in ways:
            if (way.kind, way.name) in taken or len(way.labels) < 2:
                continue
            self._searches += 1
            located = yield from locate(f"within{self._searches}", way.names(self._run), ratio)
            self.tried += located.tried
            self.stopped = located.stopped
            for step in (each for each in located.steps if not way.is_excused(each.span[1])):
                taken.add((way.kind, way.name))
                explained += size_of(step.ratio)
                yield from self._take(way, step, locate, culprit)
            if self.stopped or (taken and explained >= ALL_OF_IT * size_of(ratio)):
                return

    def _take(self, way: Way, step: Step, locate: Locate, culprit: str | None) -> Work:
        old, new = step.span
        labels, subject = (way.labels[old], way.labels[new]), way.subject_at(new)
        is_known = any(
            (each.name, each.old, each.new) == (way.name, *labels) for each in self.found
        )
        if way.name and not is_known:
            entry = Within(way.kind, way.name, *labels, culprit, subject, new - old, step.ratio)
            self.found.append(entry)
        if new - old == 1 and not (self.stopped or is_known):
            yield from self._follow(way.further(new), locate, step.ratio, culprit)
