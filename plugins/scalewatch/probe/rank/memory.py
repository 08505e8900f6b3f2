"""Peak memory of this process, its descendants and its GPUs."""

from __future__ import annotations

import _thread
import functools
import re
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path

from scalewatch.probe.clock import Clock
from scalewatch.probe.descendants import descendants
from scalewatch.probe.devices.through_torch import reset_peak_torch_memory

_LOOK_SECONDS = 0.05
# Looking at descendants takes at most this share of the time.
_LOOKING_SHARE = 0.02


class _Family:
    """The peak of this process together with its descendants."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seen = 0.0
        self._ended_before = _largest_ended()

    def peak(self) -> float:
        self.look()
        ended = _largest_ended()
        return max(self._seen, ended if ended > self._ended_before else 0)

    def look(self) -> None:
        if not (pids := descendants()):
            return
        own = _sizes("self", "status")
        total = own.get("VmRSS", 0)
        for pid in pids:
            status = _sizes(pid, "status")
            # Between vfork and exec, a child shows our own pages as private.
            if any(status.get(name) != own.get(name) for name in ("VmSize", "VmRSS")):
                pages = _sizes(pid, "smaps_rollup")
                total += pages.get("Private_Clean", 0) + pages.get("Private_Dirty", 0)
                self._seen = max(self._seen, status.get("VmHWM", 0))
        self._seen = max(self._seen, total)

    def keep_looking(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while True:
            began = Clock.seconds()
            with suppress(Exception):  # The benchmark may have mocked what we call.
                self.look()
            Clock.sleep(max(_LOOK_SECONDS, (Clock.seconds() - began) / _LOOKING_SHARE))


def _largest_ended() -> float:
    return in_bytes(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def _sizes(pid: int | str, file: str) -> dict[str, float]:
    with suppress(OSError):
        text = Path("/proc", str(pid), file).read_text(errors="replace")
        return {name: float(size) * 1024 for name, size in re.findall(r"(\w+):\s*(\d+) kB", text)}
    return {}


@functools.cache
def _family() -> _Family:
    return _Family()


@functools.cache
def watch_descendants() -> None:
    """Starts looking at descendants, whose joint peak the kernel does not keep."""
    # Not a threading.Thread, which suites that check for leaked threads would find.
    _thread.start_new_thread(_family().keep_looking, ())


def peak_memory() -> float:
    # ru_maxrss starts at the size of the launcher that forked us, and cannot be reset.
    own = _sizes("self", "status").get("VmHWM")
    own = own or in_bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return max(own, _family().peak())


def in_bytes(maxrss: int) -> float:
    return float(maxrss if sys.platform == "darwin" else maxrss * 1024)


def reset_peaks() -> None:
    """Resets the peaks, for cases that share their processes."""
    _family().reset()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    reset_peak_torch_memory()
