"""Where a bisection went on inside a culprit."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

WithinKind = Literal["merge", "submodule", "package"]


@dataclass(frozen=True)
class Within:
    kind: WithinKind
    name: str
    """The merge's hash, the submodule's path or the package's name."""
    old: str
    new: str
    """The last good and the first bad commit or version."""
    culprit: str | None = None
    """The branch's commit that it lies in. None where no commit changed."""
    subject: str = ""
    """That of the first bad commit."""
    candidates: int = 1
    """More than one where those between `old` and `new` could not be told apart."""
    ratio: float | None = None
    """From `old` to `new`."""

    @property
    def public(self) -> dict[str, str]:
        """Returns what `--json` shows."""
        return {"kind": self.kind, "name": self.name, "old": self.old, "new": self.new}


def within_as_json(entries: Iterable[Within]) -> str:
    return json.dumps([asdict(each) for each in entries])


def within_from_json(text: str) -> list[Within]:
    return [Within(**each) for each in json.loads(text)]
