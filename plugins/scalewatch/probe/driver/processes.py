"""Running programs side by side, and leaving nothing of them behind."""

from __future__ import annotations

import ctypes
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from scalewatch.probe.descendants import descendants

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_POLL = 0.1
_GRACE = 5.0
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0


class Processes:
    """Programs that run side by side.

    The driver runs one such group at a time, so its new descendants all belong to it.

    Process groups would not do: mpiexec gives each rank a session of its own.
    """

    def __init__(self, on_output: Callable[[int, bytes], None]) -> None:
        # Orphans become our children, and so stay in sight.
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # Such as a daemon that the cluster's set-up lines started.
        self._spared = descendants()
        self._on_output = on_output
        self._children: list[subprocess.Popen[bytes]] = []
        self._selector = selectors.DefaultSelector()

    def __enter__(self) -> Processes:
        return self

    def __exit__(self, *_: object) -> None:
        with signals_deferred():
            self._end()

    def start(self, arguments: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        child = subprocess.Popen(
            arguments,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0),
        )
        assert child.stdout
        self._selector.register(child.stdout, selectors.EVENT_READ, len(self._children))
        self._children.append(child)

    def wait(self, give_up: Callable[[], bool]) -> int | None:
        """Waits for the first exit code that is not 0.

        Returns 0 once all have ended well, and None on giving up.
        """
        next_look = time.monotonic() + _POLL
        while True:
            self._relay(_POLL)
            codes = [child.poll() for child in self._children]
            if any(codes) or None not in codes:
                return next((code for code in codes if code), 0)
            if time.monotonic() >= next_look:
                if give_up():
                    return None
                next_look = time.monotonic() + _POLL

    def signal_matching(self, matches: Callable[[list[str]], bool], number: int) -> None:
        """Signal the descendants whose arguments match, and relay what they answer."""
        for pid in descendants(self._spared):
            with suppress(OSError):
                if matches(os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")):
                    os.kill(pid, number)
        deadline = time.monotonic() + 5 * _POLL
        while time.monotonic() < deadline:
            self._relay(_POLL)

    def _relay(self, timeout: float) -> bool:
        if not self._selector.get_map():
            time.sleep(min(timeout, 0.001))
        events = self._selector.select(timeout) if self._selector.get_map() else []
        for key, _ in events:
            if chunk := os.read(key.fd, 1 << 16):
                self._on_output(key.data, chunk)
            else:
                self._selector.unregister(key.fileobj)
        return bool(events)

    def _end(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + _GRACE
            told: set[int] = set()
            while (living := self._living()) and time.monotonic() < deadline:
                for pid in living - told:
                    with suppress(OSError):
                        os.kill(pid, number)
                told |= living
                self._relay(0.02)
        deadline = time.monotonic() + _GRACE
        while self._relay(0) and time.monotonic() < deadline:
            pass
        self._selector.close()
        for child in self._children:
            assert child.stdout
            child.stdout.close()

    def _living(self) -> set[int]:
        running = {child.pid for child in self._children if child.poll() is None}
        if not running:
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        return running | descendants(self._spared)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Holds signals back while cleaning up, which a second Ctrl-C must not cut short."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
