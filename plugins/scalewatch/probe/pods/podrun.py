"""`podrun`, the launcher in pods. It runs in the first pod; the others `serve` it.

A launch goes: the other pod lists its folder; podrun sends the request and the files that differ;
the pod sends output, exit codes and at last its ranks' notes. One rank's failure ends all ranks.
"""

from __future__ import annotations

import os
import queue
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from scalewatch.probe import wire
from scalewatch.probe.driver.starts import SCRATCH_FOLDER
from scalewatch.probe.driver.workspace import WORK_FOLDER
from scalewatch.probe.files import listing
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.pods import mirror
from scalewatch.probe.pods.pod import Pod
from scalewatch.probe.pods.ranks import PodRanks, Request
from scalewatch.probe.torch_variables import LOOPBACK

_LAST_OUTPUT_SECONDS = 5


def launch(pod: Pod, ranks_by_node: list[int], command: list[str]) -> int:
    """Runs the ranks in all pods, and returns the exit code of the first that failed."""
    nodes = len(ranks_by_node)
    if nodes > len(pod.peers) + 1:
        sys.exit(f"podrun: {nodes} nodes were asked for, but the job has {len(pod.peers) + 1}")
    master = pod.address if nodes > 1 else LOOPBACK
    variables = {k: v for k, v in os.environ.items() if pod.environment.get(k) != v}
    pods = [index for index, count in enumerate(ranks_by_node) for _ in range(count)]
    request = Request(command, str(Path.cwd()), variables, pods, master, *wire.free_ports(master))
    exits: queue.SimpleQueue[int] = queue.SimpleQueue()
    links = [wire.dial(host, pod.port, pod.key) for host in pod.peers[: nodes - 1]]
    followers = []
    in_use = {folder.name for folder in Path(pod.folder, WORK_FOLDER).glob("*")}
    for link in links:
        with _unless_the_pod_is_gone():
            link.send((request, mirror.changes(Path(pod.folder), link.recv()), in_use))
        followers.append(threading.Thread(target=_follow, args=(link, pod, exits), daemon=True))
    for follower in followers:
        follower.start()
    signal.signal(signal.SIGTERM, lambda number, _: exits.put(128 + number))
    ranks = PodRanks(request, pod, exits.put)
    code = next(filter(None, (exits.get() for _ in pods)), 0)
    ranks.stop()
    for link in links:
        with _unless_the_pod_is_gone():
            link.send("stop")
    for follower in followers:
        follower.join()
    return code


def _follow(link: Connection, pod: Pod, exits: queue.SimpleQueue[int]) -> None:
    with _unless_the_pod_is_gone():
        while True:
            kind, content = link.recv()
            if kind == "output":
                sys.stdout.buffer.write(content)
                sys.stdout.buffer.flush()
            elif kind == "exit":
                exits.put(content)
            else:
                mirror.apply(Path(pod.folder, SCRATCH_FOLDER), content)
                return


@contextmanager
def _unless_the_pod_is_gone() -> Iterator[None]:
    """Waits for the job's end if a pod has gone, since exiting would blame the benchmark."""
    try:
        yield
    except (EOFError, ConnectionError, TimeoutError):
        while True:
            time.sleep(60)


def serve(pod: Pod, listener: socket.socket) -> None:
    """Serves one launch after another, for ever."""
    while True:
        # A launch that ran out of time ends with podrun being killed.
        with wire.accept(listener, pod.key) as link, suppress(EOFError, ConnectionError):
            _serve_launch(pod, link)


def _serve_launch(pod: Pod, link: Connection) -> None:
    folder = Path(pod.folder)
    link.send(listing(folder))
    request, changes, in_use = link.recv()
    for stale in (each for each in (folder / WORK_FOLDER).glob("*") if each.name not in in_use):
        remove_tree(stale)
    mirror.apply(folder, changes)
    earlier = listing(folder / SCRATCH_FOLDER)
    lock = threading.Lock()

    def send(kind: str, content: Any) -> None:
        with lock, suppress(OSError):
            link.send((kind, content))

    def relay(descriptor: int) -> None:
        with os.fdopen(descriptor, "rb") as output:
            for line in output:
                send("output", line)

    reading, writing = os.pipe()
    relaying = threading.Thread(target=relay, args=(reading,), daemon=True)
    relaying.start()
    ranks = PodRanks(request, pod, lambda code: send("exit", code), writing)
    os.close(writing)
    try:
        link.recv()
    finally:
        ranks.stop()
        relaying.join(_LAST_OUTPUT_SECONDS)
    send("notes", mirror.changes(folder / SCRATCH_FOLDER, earlier))
