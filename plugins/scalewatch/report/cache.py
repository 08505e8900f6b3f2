"""What one writing of a study's pages leaves for the next, in the home and never in the site.

Each entry is filed under a fingerprint of all that it was made from, so none can be out of date.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import scalewatch
from scalewatch.analysis.changes import edges_in_window
from scalewatch.analysis.relative import Floats
from scalewatch.model.home import Home
from scalewatch.model.names import digest, file_name
from scalewatch.probe.files import listing, write_atomically


class PageCache:
    """Starts empty if its file is lost, damaged or from other code."""

    def __init__(self, home: Home, study: str) -> None:
        self._file = home.cache / "report" / file_name(study)
        self._code = digest(listing(Path(scalewatch.__file__).parent)).encode()
        self._earlier: dict[str, Any] = {}
        self._kept: dict[str, Any] = {}
        with suppress(OSError):
            checksum, _, entries = self._file.read_bytes().partition(b"\n")
            if checksum == self._checksum(entries):
                self._earlier = json.loads(entries)

    def get(self, key: str) -> Any:
        return self._earlier.get(key)

    def keep(self, key: str, entry: Any) -> None:
        """Notes an entry for the next time. Those that are not kept again are forgotten."""
        self._kept[key] = entry

    def search(self, window: Floats) -> list[int]:
        """Searches a window of a series for changes, unless the last writing did."""
        key = hashlib.sha256(window.tobytes()).hexdigest()[:32]
        edges: list[int] = self.get(key) or edges_in_window(window)
        self.keep(key, edges)
        return edges

    def save(self) -> None:
        entries = json.dumps(self._kept).encode()
        with suppress(OSError):  # Someone who may only read the home can still write its site.
            write_atomically(self._file, self._checksum(entries) + b"\n" + entries, sync=False)

    def _checksum(self, entries: bytes) -> bytes:
        return hashlib.sha256(self._code + entries).hexdigest().encode()
