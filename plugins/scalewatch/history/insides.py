"""The commits that one step of a history brings in: by a merge, or by moving a submodule."""

from collections.abc import Iterator
from dataclasses import dataclass

from scalewatch.history.clone import Clone
from scalewatch.history.submodules import submodules

_LINK_MODE = "160000"


@dataclass(frozen=True)
class Insides:
    """Answers for one repository: the study's own, or a submodule's."""

    clone: Clone

    def has_any(self, old: str, new: str) -> bool:
        """Tells whether the step is a merge or moves a submodule. It fetches nothing."""
        return len(self._parents(new)) > 1 or bool(self._moved(old, new))

    def line(self, old: str, new: str) -> list[str]:
        """Lists the steps from one commit to another, with both. They may also lead backwards."""
        if not (after := self._first_parents(new, old)):
            return self.line(new, old)[::-1] if old != new else [old]
        # Commits from beside `old` lack its changes, and would get the blame for that.
        descendants = set(self.clone.git("rev-list", "--ancestry-path", new, f"^{old}").split())
        return [old, *([each for each in after if each in descendants] or after)]

    def merged_lines(self, old: str, merge: str) -> Iterator[list[str]]:
        """Yields the commits of each branch that is new in a merge, after the one it began at."""
        parents = self._parents(merge)
        for parent in parents if len(parents) > 1 else ():
            if own := self._first_parents(parent, old):
                yield [*self._parents(own[0])[:1], *own]

    def only_catches_up(self, merge: str, old: str) -> bool:
        """Tells whether a merge brings into a branch only what `old` has already."""
        merged = self._parents(merge)[1:]
        return bool(merged) and not any(self._first_parents(each, old) for each in merged)

    def moved_submodules(self, old: str, new: str) -> Iterator[tuple[str, "Insides", list[str]]]:
        """Yields each one's path, its repository, and the line of commits that it moved along."""
        if moved := self._moved(old, new):
            for path, clone, pinned in submodules(self.clone, new):
                if path in moved and clone.commit(moved[path]):
                    yield path, Insides(clone), Insides(clone).line(moved[path], pinned)

    def subject(self, commit: str) -> str:
        text = self.clone.git("show", "-s", "--encoding=UTF-8", "--format=%s", commit).strip()
        return text.encode(errors="surrogateescape").decode(errors="replace")

    def _moved(self, old: str, new: str) -> dict[str, str]:
        """Returns the old commit of each submodule that has another in the new one."""
        fields = self.clone.git("diff-tree", "-r", "-z", "--no-renames", old, new).split("\0")
        changes = zip((each[1:].split() for each in fields[::2]), fields[1::2], strict=False)
        return {path: change[2] for change, path in changes if change[:2] == [_LINK_MODE] * 2}

    def _parents(self, commit: str) -> list[str]:
        return self.clone.git("rev-parse", f"{commit}^@").split()

    def _first_parents(self, tip: str, stop: str) -> list[str]:
        return self.clone.git("rev-list", "--first-parent", "--reverse", tip, f"^{stop}").split()
