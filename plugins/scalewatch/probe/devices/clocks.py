"""Locking GPU clocks and limiting power, and putting both back however the launch ends.

A process of its own holds the settings, because a rank can die without a word. It restores them
when the rank's end of a pipe closes, or on a signal. Should it be killed too, its journal stays
behind, and the driver has `restore_left` run on each node.
"""

from __future__ import annotations

import json
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scalewatch.probe.errors import SensorError, UnfitClusterError
from scalewatch.probe.host import node_name
from scalewatch.probe.task import list_notes, read_note, write_note

JOURNAL_PREFIX = "clocks-"
_APPLIED = "applied"
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)


@contextmanager
def held(
    probe: str, scratch: Path, boards: Sequence[str], clock: int | None, watts: float | None
) -> Iterator[None]:
    """Applies the settings within the block, in a rank."""
    with subprocess.Popen(
        [sys.executable, probe, "clocks", "hold", str(scratch)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as holder:
        assert holder.stdin and holder.stdout
        print(json.dumps([boards, clock, watts]), file=holder.stdin, flush=True)
        answer = holder.stdout.readline().strip()
        if answer != _APPLIED:
            raise UnfitClusterError(answer or "the process that sets the GPU's clocks died")
        try:
            yield
        finally:
            # Closing is not enough: children that the benchmark forked hold the pipe too.
            with suppress(BrokenPipeError):
                print(file=holder.stdin, flush=True)
        if holder.wait() != 0:
            raise UnfitClusterError(
                "the GPU's clock or power limit did not stay applied, or was not reset"
            )


def hold(scratch: Path) -> int:
    """Runs the holder's process."""
    boards, clock, watts = json.loads(sys.stdin.readline())
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        for board in boards:
            _apply(scratch, board, clock, watts)
        print(_APPLIED, flush=True)
        sys.stdin.readline()
    except UnfitClusterError as error:
        print(error, flush=True)
    finally:
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        failures = sum(not _restore(scratch, _journal_name(board)) for board in boards)
    return failures


def restore_left(scratch: Path) -> int:
    """Undo what this node's holders could not."""
    names = [name for name in list_notes(scratch) if name.startswith(_journal_name(""))]
    return sum(not _restore(scratch, name) for name in names)


def _journal_name(board: str) -> str:
    return f"{JOURNAL_PREFIX}{node_name()}@{board}"


def _apply(scratch: Path, board: str, clock: int | None, watts: float | None) -> None:
    from scalewatch.probe.devices.nvidia import nvml

    # Each change is journalled before it is made, and struck out if it is refused.
    journal: dict[str, Any] = {}

    def change(entry: dict[str, Any], function: str, *arguments: int) -> None:
        write_note(scratch, _journal_name(board), {**journal, **entry})
        try:
            nvml(function, handle, *arguments)
        except SensorError:
            write_note(scratch, _journal_name(board), journal)
            raise
        journal.update(entry)

    setting = f"the power limit of {watts:g} W" if watts else f"the clock of {clock} MHz"
    try:
        handle = _handle(board)
        if watts:
            before = nvml("nvmlDeviceGetPowerManagementLimit", handle)
            change({"milliwatts": before}, "nvmlDeviceSetPowerManagementLimit", round(watts * 1e3))
            after = nvml("nvmlDeviceGetPowerManagementLimit", handle) / 1e3
            if abs(after - watts) >= 1:
                raise UnfitClusterError(f"{setting} was not applied: {board} stayed at {after:g} W")
        if clock:
            setting = f"the clock of {clock} MHz"
            change({"locked": True}, "nvmlDeviceSetGpuLockedClocks", clock, clock)
    except SensorError as error:
        raise UnfitClusterError(
            f"{setting} was not applied to {board} ({error}). Setting it takes root and a value "
            "that the GPU supports; on Slurm, srun can set clocks with --gpu-freq"
        ) from None


def _restore(scratch: Path, name: str) -> bool:
    from scalewatch.probe.devices.nvidia import nvml

    try:
        journal = read_note(scratch, name)
    except FileNotFoundError:
        return True  # another rank of this node was quicker
    board = name.rpartition("@")[2]
    calls: list[tuple[Any, ...]] = []
    if journal and journal.get("locked"):
        calls.append(("nvmlDeviceResetGpuLockedClocks",))
    if journal and "milliwatts" in journal:
        calls.append(("nvmlDeviceSetPowerManagementLimit", journal["milliwatts"]))
    restored = True
    for function, *arguments in calls:
        try:
            nvml(function, _handle(board), *arguments)
        except SensorError as error:
            print(f"{board} on {node_name()} was not restored: {error}", file=sys.stderr)
            restored = False
    if restored:
        (scratch / name).unlink(missing_ok=True)
    return restored


def _handle(board: str) -> Any:
    from scalewatch.probe.devices.nvidia import whole_gpus

    for gpu in whole_gpus():
        if gpu.id == board:
            return gpu.handle
    raise SensorError(f"NVML does not list {board}")
