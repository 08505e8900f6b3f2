"""The ways into a culprit: lines of revisions that each divide its change into smaller steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from scalewatch.history.insides import Insides
from scalewatch.model.revision import Revision
from scalewatch.model.within import WithinKind
from scalewatch.workflow.jobs.revisions import named
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Way:
    """Leads from a good revision to a bad one, if the change lies along it at all."""

    kind: WithinKind
    name: str
    """Empty where its steps only choose among further ways."""
    labels: Sequence[str]
    """The commit or version at each place."""
    revision_at: Callable[[int], Revision]
    further: Callable[[int], Iterator["Way"]] = lambda _: iter(())
    """Gives the ways into the step that ends at a place."""
    subject_at: Callable[[int], str] = lambda _: ""
    is_excused: Callable[[int], bool] = lambda _: False
    """Tells whether the step that ends at a place only repeats what lies outside the culprit."""

    def names(self, run: Run) -> Sequence[str]:
        return _Names(len(self.labels), cache(lambda at: named(run, self.revision_at(at))))


class _Names(Sequence[str]):
    """Makes only the revisions that a search asks for."""

    def __init__(self, count: int, name_at: Callable[[int], str]) -> None:
        self._places, self._name_at = range(count), name_at

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, at: int) -> str:  # type: ignore[override]
        return self._name_at(self._places[at])


@dataclass(frozen=True)
class Repository:
    """The study's repository, or a submodule's within one revision of it."""

    insides: Insides
    package_ways: Callable[[str, str], Iterator[Way]] = lambda _old, _new: iter(())
    path: str = ""
    host: Revision | None = None

    def ways(self, old: str, new: str) -> Iterator[Way]:
        """Yields the ways into the step between two of its commits, in the order to try them."""
        for line in self.insides.merged_lines(old, new):
            is_excused = partial(self._catches_up, line, old)
            yield replace(self._along("merge", new, line), is_excused=is_excused)
        for own, insides, line in self.insides.moved_submodules(old, new):
            path = f"{self.path}/{own}".lstrip("/")
            # Either commit's code may work only with its own side of the submodule's range.
            for host in (new, old):
                inner = Repository(insides, path=path, host=self._revision(host))
                yield inner._along("submodule", path, line)
        yield from self.package_ways(old, new)

    def _along(self, kind: WithinKind, name: str, line: Sequence[str]) -> Way:
        return Way(
            kind,
            name,
            line,
            revision_at=lambda at: self._revision(line[at]),
            further=lambda at: self.ways(line[at - 1], line[at]),
            subject_at=lambda at: self.insides.subject(line[at]),
        )

    def _catches_up(self, line: Sequence[str], old: str, at: int) -> bool:
        return self.insides.only_catches_up(line[at], old)

    def _revision(self, commit: str) -> Revision:
        if self.host is None:
            return Revision(commit)
        return replace(self.host, submodules=(*self.host.submodules, (self.path, commit)))
