"""How often a cluster may be called, agreed between processes through a small file."""

import json
import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class _Use:
    credit: float
    called_at: float = 0
    hurried_at: float = 0


@dataclass(frozen=True)
class Pace:
    """Spaces out calls to a cluster.

    After news, waits double from `shortest` to `period` seconds.

    Whatever the news, a stretch of time holds at most `burst` calls plus one for each period.
    """

    file: Path
    burst: int = 4
    period: float = 10
    shortest: float = 1

    def due(self) -> bool:
        use, now = self._read(), time.time()
        waited = now - use.called_at
        if waited < 0:  # The clock was set back.
            return True
        wait = min(max(use.called_at - use.hurried_at, self.shortest), self.period)
        return waited >= wait and self._credit(use, now) >= 1

    def spend(self) -> None:
        """Note one call."""
        use, now = self._read(), time.time()
        # A call that could not wait delays the next ones, but only so far.
        self._write(replace(use, credit=max(self._credit(use, now) - 1, -1), called_at=now))

    def hurry(self) -> None:
        """Note that there will soon be something to learn."""
        self._write(replace(self._read(), hurried_at=time.time()))

    def _credit(self, use: _Use, now: float) -> float:
        return min(self.burst, use.credit + max(0, now - use.called_at) / self.period)

    def _read(self) -> _Use:
        try:
            return _Use(**json.loads(self.file.read_bytes()))
        except (FileNotFoundError, ValueError):
            return _Use(self.burst)

    def _write(self, use: _Use) -> None:
        # Not synced: it is written often, and losing it costs one more burst.
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_suffix(f".{os.urandom(4).hex()}.tmp")
        draft.write_text(json.dumps(asdict(use)))
        draft.replace(self.file)
