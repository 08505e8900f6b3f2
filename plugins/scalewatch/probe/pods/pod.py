"""What a pod knows about itself and its job."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from scalewatch.probe.files import write_atomically

# The files that a pod is given, beside the probe.
SETTINGS_FILE = "settings.json"
PART_PREFIX = "part-"
# In the job's folder. The first pod runs the job; the others only set up, then start ranks.
JOB_SCRIPT = "job.sh"
SETUP_SCRIPT = "setup.sh"

FIRST_PORT = 29400


@dataclass(frozen=True)
class Pod:
    folder: str
    """Its copy of the job's folder."""
    index: int
    node: str
    address: str
    peers: list[str]
    """The host names of the job's other pods, in order, if this is the first."""
    port: int
    key: str
    environment: dict[str, str]
    """The container's own, before the set-up lines."""

    def save(self, file: Path) -> None:
        write_atomically(file, json.dumps(asdict(self)), mode=0o600)

    @classmethod
    def load(cls, file: Path) -> Pod:
        return cls(**json.loads(file.read_bytes()))
