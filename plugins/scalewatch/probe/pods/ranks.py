"""Starting one pod's ranks of a launch, with the variables that torch.distributed reads."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from scalewatch.probe.pods.pod import Pod
from scalewatch.probe.task import RENDEZVOUS
from scalewatch.probe.torch_variables import torch_variables


@dataclass(frozen=True)
class Request:
    command: list[str]
    directory: str
    variables: dict[str, str]
    """Those that the job has set or changed. The rest, such as the devices, are each pod's own."""
    pods: list[int]
    """The index of each rank's pod."""
    master: str
    torch_port: int
    comm_port: int


class PodRanks:
    """One pod's ranks of a launch.

    With `output`, each rank writes there and leads a process group that `stop` ends.
    """

    def __init__(
        self, request: Request, pod: Pod, on_exit: Callable[[int], None], output: int | None = None
    ) -> None:
        self._own_groups = output is not None
        self._processes: list[subprocess.Popen[bytes]] = []
        for rank in (rank for rank, index in enumerate(request.pods) if index == pod.index):
            try:
                process = subprocess.Popen(
                    request.command,
                    cwd=request.directory,
                    env=_environment(request, pod, rank),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=self._own_groups,
                )
            except OSError as error:
                os.write(output or 2, f"podrun: {error}\n".encode())
                on_exit(127)
            else:
                self._processes.append(process)
                threading.Thread(target=_report, args=(process, on_exit), daemon=True).start()

    def stop(self) -> None:
        for process in self._processes:
            if self._own_groups:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()


def _report(process: subprocess.Popen[bytes], on_exit: Callable[[int], None]) -> None:
    code = process.wait()
    on_exit(128 - code if code < 0 else code)


def _environment(request: Request, pod: Pod, rank: int) -> dict[str, str]:
    own = {
        **torch_variables(rank, request.pods, request.master, request.torch_port),
        "SCALEWATCH_NODE": pod.node,
        RENDEZVOUS: json.dumps([request.master, request.comm_port, pod.key]),
    }
    inherited = {**pod.environment, **request.variables} if pod.index else os.environ
    return {**inherited, **own}
