"""The identities of launches and jobs, and how they are spelled."""

import re
from dataclasses import dataclass

_LAUNCH_ID = re.compile(r"([0-9a-f]{12})-(\d+)-(\d{4,})(-unmade)?")


@dataclass(frozen=True)
class LaunchId:
    """Names a launch. It is the same in all jobs of an order, since only one finishes it."""

    order: str
    """The order's fingerprint."""
    generation: int
    index: int
    made: bool = True
    """False on the rows that stand in for a launch whose job was never made."""

    def __str__(self) -> str:
        return f"{self.order}-{self.generation}-{self.index:04}" + ("" if self.made else "-unmade")

    @classmethod
    def parse(cls, text: str) -> "LaunchId | None":
        """Reads a stored id. Returns None for one that another tool gave."""
        parts = _LAUNCH_ID.fullmatch(text)
        return cls(parts[1], int(parts[2]), int(parts[3]), not parts[4]) if parts else None
