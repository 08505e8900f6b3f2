"""A container's first process: it unpacks the job, runs it, and sends results through the log."""

from __future__ import annotations

import io
import json
import os
import queue
import shlex
import signal
import subprocess
import sys
import tarfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from scalewatch.probe import wire
from scalewatch.probe.description import DESCRIPTION_FILE
from scalewatch.probe.files import write_atomically
from scalewatch.probe.pods import podrun
from scalewatch.probe.pods.log import LARGEST_FILE, LogWriter
from scalewatch.probe.pods.pod import (
    FIRST_PORT,
    JOB_SCRIPT,
    PART_PREFIX,
    SETTINGS_FILE,
    SETUP_SCRIPT,
    Pod,
)
from scalewatch.probe.results import LOG_FILE, RESULTS_FOLDER, read_launch
from scalewatch.probe.zipapp import ARCHIVE_FILE

_LOOK_SECONDS = 2
_STOP_SECONDS = 10
_LONGEST_LINE = 2**16
_LAUNCH_LOG_BYTES = 2**16


def run_container(given: Path, work: Path, stage: int) -> int:
    """Runs one stage of a job: a stretch of launches that share an image, and so a container."""
    settings = json.loads((given / SETTINGS_FILE).read_bytes())
    pod = _prepare(given, work, stage, settings)
    # Process 1 ignores signals for which it has no handler.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if pod.index:
        return _follow(pod)
    links = [wire.dial(host, pod.port, pod.key) for host in pod.peers]
    began = work / "began"
    if not began.exists():
        began.touch()
    limit = settings["time_limit"]
    return _lead(pod, links, began.stat().st_mtime + limit if limit else float("inf"))


def _prepare(given: Path, work: Path, stage: int, settings: dict[str, Any]) -> Pod:
    folder = work / "job"
    packed = b"".join(part.read_bytes() for part in sorted(given.glob(f"{PART_PREFIX}*")))
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extraction_filter = lambda member, _: member  # We made it ourselves.
        archive.extractall(folder)
    if launches := settings["stages"][stage]:
        description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        description["launches"] = description["launches"][slice(*launches)]
        write_atomically(folder / DESCRIPTION_FILE, json.dumps(description))

    # OpenShift picks a user that the image has never heard of.
    if not os.access(os.environ.get("HOME", "/"), os.W_OK):
        (work / "home").mkdir(exist_ok=True)
        os.environ["HOME"] = str(work / "home")
    os.environ.setdefault("USER", "scalewatch")

    index = int(os.environ["JOB_COMPLETION_INDEX"])
    pod = Pod(
        folder=str(folder),
        index=index,
        node=os.environ["SCALEWATCH_NODE"],
        address=os.environ["SCALEWATCH_POD_IP"],
        peers=[] if index else os.environ["SCALEWATCH_PEERS"].split(),
        port=FIRST_PORT + stage,
        key=settings["key"],
        environment=dict(os.environ),
    )
    pod.save(work / "pod.json")
    launcher = [sys.executable, str(given / ARCHIVE_FILE), "pods", "podrun", str(work / "pod.json")]
    script = f'#!/bin/sh\nexec {shlex.join(launcher)} "$@"\n'
    write_atomically(work / "bin" / "podrun", script, mode=0o777)
    return pod


def _follow(pod: Pod) -> int:
    """Serves launches for as long as the first pod keeps its first connection open."""
    if code := subprocess.call(["bash", SETUP_SCRIPT], cwd=pod.folder):
        return code
    listener = wire.listen(pod.address, pod.port)
    _when_closed(wire.accept(listener, pod.key), lambda: os._exit(0))
    podrun.serve(pod, listener)
    return 0


def _lead(pod: Pod, links: list[Connection], deadline: float) -> int:
    log = LogWriter(sys.stdout.buffer)
    results = _Results(Path(pod.folder), log)
    events: queue.SimpleQueue[int | str] = queue.SimpleQueue()
    signal.signal(signal.SIGTERM, lambda *_: events.put("signal"))
    for link in links:
        _when_closed(link, lambda: events.put("peer"))

    log.begin(time.time())
    job = subprocess.Popen(
        ["bash", JOB_SCRIPT],
        cwd=pod.folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    relay = _in_background(_relay, job.stdout, log)
    reaper = _in_background(_reap, job.pid, events.put)
    outcome = None
    while outcome is None:
        try:
            outcome = events.get(timeout=max(0, min(_LOOK_SECONDS, deadline - time.time())))
        except queue.Empty:
            outcome = "timeout" if time.time() >= deadline else None
        results.send(finished_only=True)

    with suppress(ProcessLookupError):
        os.killpg(job.pid, signal.SIGTERM)
    reaper.join(_STOP_SECONDS)
    relay.join(1)
    results.send(finished_only=False)
    log.finish(time.time(), outcome if isinstance(outcome, str) else None)
    return outcome if isinstance(outcome, int) else 128 + signal.SIGTERM


class _Results:
    """Sends finished launches at once, so that they outlive a pod that is killed."""

    def __init__(self, folder: Path, log: LogWriter) -> None:
        self._folder, self._log = folder, log
        self._done = set(self._entries())  # By earlier stages.

    def send(self, *, finished_only: bool) -> None:
        for entry in self._entries():
            if entry not in self._done and (not finished_only or read_launch(entry)):
                self._done.add(entry)
                self._send([entry, *entry.rglob("*")])

    def _entries(self) -> list[Path]:
        return sorted((self._folder / RESULTS_FOLDER).glob("*"))

    def _send(self, paths: Iterable[Path]) -> None:
        # In order of writing, so that a launch arrives whole before it counts as finished.
        files = [path for path in paths if path.is_file()]
        for file in sorted(files, key=lambda file: (file.stat().st_mtime_ns, file.name)):
            with file.open("rb") as opened:
                if file.name == LOG_FILE:
                    opened.seek(max(0, file.stat().st_size - _LAUNCH_LOG_BYTES))
                self._log.file(str(file.relative_to(self._folder)), opened.read(LARGEST_FILE + 1))


def _relay(output: IO[bytes], log: LogWriter) -> None:
    while line := output.readline(_LONGEST_LINE):
        log.output(line)


def _reap(job: int, on_exit: Callable[[int], None]) -> None:
    """Reaps children, since process 1 inherits every orphan in the container."""
    while (ended := os.wait())[0] != job:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    on_exit(128 - code if code < 0 else code)


def _when_closed(link: Connection, action: Callable[[], None]) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            link.recv()
        action()

    _in_background(watch)


def _in_background(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
