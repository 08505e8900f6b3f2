"""The ways into a change of packages: first to the package, then along its releases."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from packaging.version import Version

from scalewatch.model.names import digest
from scalewatch.model.revision import Revision, Versions, pins_of
from scalewatch.packages.declared import RequirementsError
from scalewatch.probe.files import write_atomically
from scalewatch.workflow.bisect.ways import Way
from scalewatch.workflow.jobs.packages import Chooser


def ways_between_commits(chooser: Chooser, old: str, new: str) -> Iterator[Way]:
    try:
        before, after = (chooser.choose(Revision(each)).versions for each in (old, new))
    except RequirementsError:
        return
    # Either commit's code may work only with its own side's versions.
    for host in (new, old):
        yield from ways_between_versions(chooser, host, before, after)


def ways_between_versions(
    chooser: Chooser, host: str, old: Versions, new: Versions
) -> Iterator[Way]:
    """Yields a way on which the host commit's code stays the same, if any version differs."""
    change = _Change(chooser, host, new | old, new)
    moved = sorted(name for name in old if new.get(name, old[name]) != old[name])
    if len(moved) == 1:
        yield change.along_releases(moved[0], {})
    elif moved:
        yield change.package_by_package(moved)


@dataclass(frozen=True)
class _Change:
    chooser: Chooser
    host: str
    start: Versions
    """Has the packages that only one side has too, so that versions are all that changes."""
    end: Versions

    def package_by_package(self, moved: list[str]) -> Way:
        def dragged(name: str) -> int:
            return len(self._with({name: self.end[name]}).items() - self.start.items())

        # One that needs another's new version comes after that, or it would get its blame.
        order = self._remembered(moved, lambda: sorted(moved, key=dragged))

        def updated(count: int) -> Versions:
            return {name: self.end[name] for name in order[:count]}

        return Way(
            "package",
            "",
            ["", *order],
            revision_at=lambda at: self._revision(updated(at)),
            further=lambda at: iter([self.along_releases(order[at - 1], updated(at - 1))]),
        )

    def along_releases(self, name: str, updated: Versions) -> Way:
        line = self._remembered(name, partial(self._releases, name))
        return Way("package", name, line, lambda at: self._revision(updated | {name: line[at]}))

    def _revision(self, forced: Versions) -> Revision:
        pins = self._remembered(forced, lambda: list(pins_of(self._with(forced))))
        return Revision(self.host, packages=tuple(pins))

    def _with(self, forced: Versions) -> Versions:
        """Moves the other packages only as far as these versions require."""
        lines = [*pins_of(forced), *sorted(self.start.keys() - forced.keys())]
        with suppress(RequirementsError):
            found = self.chooser.resolve_instead(self.host, lines, self.start).versions
            # One that has to leave its old version goes to its new one, not to the newest.
            left = {n: new for n, new in self.end.items() if found.get(n) != self.start[n]}
            if left.keys() - forced.keys():
                found = self.chooser.resolve_instead(self.host, lines, self.start | left).versions
            return found
        return self.start | forced  # Its build fails, and the search steps round it.

    def _releases(self, name: str) -> list[str]:
        """Lists them by asking uv for the next, so that each is one that it would install."""
        low, high = sorted((self.start[name], self.end[name]), key=Version)
        line = [high]
        # A release without a wheel for this Python would have to be compiled even to be listed.
        for options in (["--only-binary", name], []):
            with suppress(RequirementsError):
                self._newest(f"{name}=={high}", options, name)
                break
        with suppress(RequirementsError):
            while True:
                bounds = f"{name}>{Version(low).public},<{Version(line[0]).public}"
                line.insert(0, self._newest(bounds, [*options, "--prerelease=disallow"], name))
        return [low, *line] if low == self.start[name] else [*reversed(line), low]

    def _newest(self, line: str, options: list[str], name: str) -> str:
        found = self.chooser.resolve_instead(self.host, [line], options=["--no-deps", *options])
        return found.versions[name]

    def _remembered(self, question: object, answer: Callable[[], list[str]]) -> list[str]:
        """Keeps an answer with the run, so that a restarted stage takes the same way."""
        key = digest(self.chooser.variant, self.host, self.start, self.end, question)
        file = self.chooser.run.files.packages(f"way-{key}")
        if not file.exists():
            write_atomically(file, json.dumps(answer()))
        return list(json.loads(file.read_bytes()))
