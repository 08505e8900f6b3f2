"""Lets the preloaded library see this interpreter's frames.

A copy is the `sitecustomize` of each Python that a rank starts, so it imports nothing of the probe.
"""

import atexit
import contextlib
import ctypes
import faulthandler
import os
import signal
import sys


def show_python_frames(library: ctypes.CDLL) -> None:
    descriptor = os.open(os.devnull, os.O_WRONLY)
    faulthandler.register(signal.SIGURG, descriptor, all_threads=False)
    library.scalewatch_follow_python(descriptor)

    @atexit.register
    def let_go() -> None:
        faulthandler.unregister(signal.SIGURG)
        library.scalewatch_follow_python(-1)


def _count_calls(folder: str) -> None:
    counter = __import__("scalewatch_call_counter").CallCounter()

    @atexit.register
    def write() -> None:
        import json

        counter.enter(0)
        with open(f"{folder}/{os.getpid()}.json", "w") as file:  # noqa: PTH123
            json.dump(counter.counts(), file)

    counter.enter(1)


if __name__ == "sitecustomize":
    if "SCALEWATCH_COUNTS" in os.environ:
        _count_calls(os.environ["SCALEWATCH_COUNTS"])
    else:
        with contextlib.suppress(AttributeError, OSError):
            show_python_frames(ctypes.CDLL(None))
    # The site's own module of this name must still run.
    sys.path.remove(os.path.dirname(__file__))  # noqa: PTH120
    _own = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        __import__(__name__)
    sys.modules.setdefault(__name__, _own)
