"""The identities of launches and jobs, and how they are spelled."""

import re
from dataclasses import dataclass

LAUNCH_ID = re.compile(r"([0-9a-f]{12})-(\d+)-(\d{4,})(-unmade)?")
_JOB_NAME = re.compile(r"sw-([^-]+)-([a-z-]+)-([0-9a-f]{12})-(\d+)-(\d+)")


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
        parts = LAUNCH_ID.fullmatch(text)
        return cls(parts[1], int(parts[2]), int(parts[3]), not parts[4]) if parts else None


@dataclass(frozen=True)
class JobName:
    """Names a job: one attempt at an order."""

    home: str
    """The id of the home that made it."""
    purpose: str
    order: str
    """The order's fingerprint."""
    generation: int
    attempt: int

    def __str__(self) -> str:
        purpose = self.purpose.replace("_", "-")
        return f"sw-{self.home}-{purpose}-{self.order}-{self.generation}-{self.attempt}"

    @classmethod
    def parse(cls, text: str) -> "JobName | None":
        """Reads a folder's name. Returns None for one that is no attempt at an order."""
        if not (parts := _JOB_NAME.fullmatch(text)):
            return None
        return cls(parts[1], parts[2].replace("-", "_"), parts[3], int(parts[4]), int(parts[5]))
