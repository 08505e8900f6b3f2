"""What is measured: a commit's files, its submodules and its packages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scalewatch.model.names import digest

INSTALLED = "installed"
"""Names the revision of a study without a source."""

WORKING_TREE = "."
"""The ref of a local source's files as they are."""
_OF_WORKING_TREE = "+worktree"

Versions = dict[str, str]
"""Of packages, by their normalised names."""


@dataclass(frozen=True)
class Revision:
    """A commit as it stands, unless a search has exchanged a part of it.

    Orders, builds, pairs and rows carry its `name`, which for a commit as it stands is its hash.
    """

    commit: str | None
    """Whatever the mirror has a hash for. None in a study without a source."""
    submodules: tuple[tuple[str, str], ...] = ()
    """Paths, each with the commit that it has instead of the one recorded for it."""
    packages: tuple[str, ...] | None = None
    """Pins in place of the commit's own requirements."""
    is_working_tree: bool = False
    """Its commit was made of the working tree, and only the mirror has it."""

    @property
    def name(self) -> str:
        if self.is_working_tree:
            return f"{self.commit}{_OF_WORKING_TREE}"
        is_changed = self.submodules or self.packages is not None
        change = f"+{digest(self.submodules, self.packages)}" if is_changed else ""
        return (self.commit or INSTALLED) + change

    @property
    def files(self) -> "Revision":
        """Returns it without what leaves its source archive the same."""
        return Revision(self.commit, self.submodules)


def is_commit(name: str) -> bool:
    """Tells whether a revision's name is that of a commit as it stands."""
    return name != INSTALLED and "+" not in name


def is_working_tree(name: str | None) -> bool:
    return bool(name and name.endswith(_OF_WORKING_TREE))


def hash_of(name: str) -> str:
    """Returns a commit's hash, or the one that the mirror has for the working tree."""
    return name.removesuffix(_OF_WORKING_TREE)


def pins_of(versions: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{name}=={version}" for name, version in sorted(versions.items()))


def versions_in(pins: Iterable[str]) -> Versions:
    return dict(pin.partition("==")[::2] for pin in pins)
