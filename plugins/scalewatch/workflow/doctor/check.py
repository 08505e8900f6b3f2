"""What `doctor` says about one thing that it has tried."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    subject: str
    outcome: Literal["ok", "warning", "failed"]
    finding: str
    remedy: str = ""
    variant: str = ""
    """Where it is about one variant's jobs."""
