"""The rounds of a command."""

from __future__ import annotations

import re
import time
from dataclasses import replace
from pathlib import Path

from scalewatch.probe.capped_output import CappedOutput
from scalewatch.probe.driver.log import announce
from scalewatch.probe.driver.starts import NO_RESULT, Starter
from scalewatch.probe.errors import describe_exit
from scalewatch.probe.masking import Mask
from scalewatch.probe.mpi_worlds import SPLIT_EXIT_CODE, Doubt
from scalewatch.probe.results import (
    RANKS_SEPARATOR,
    RANKS_SUFFIX,
    CaseResult,
    add_case,
    masked_twin,
)
from scalewatch.probe.samples import has_enough
from scalewatch.probe.tally import Tally
from scalewatch.probe.task import DOUBTFUL_MPI, ROUND, Stop, Task, output_prefix, printed_prefix

_ASKING_SECONDS = 60
_MISSED_GPU = re.compile(
    r"invalid ?device(?! (function|pointer|symbol))|device ordinal"
    r"|(number of|enough|too few|more) (\w+ )?(GPU|device)s",
    re.IGNORECASE,
)


def measure_command(starter: Starter, task: Task) -> None:
    for call in task.calls:
        starter.rewinder.rewind()
        add_case(Path(task.results), _command_case(starter, task, call[0]))
    starter.rewinder.release()


def _command_case(starter: Starter, task: Task, call: int) -> CaseResult:
    """Measures a command with a start for each round, as a program can start MPI only once."""
    began, timeout = time.monotonic(), starter.timeout
    rounds: list[Tally] = []
    outputs: list[str] = []
    number = -(task.warmup or 0)
    while not (
        rounds and _is_done(task, Tally.of_rounds(rounds), time.monotonic() - began, timeout)
    ):
        (starter.rewinder.rewind if rounds else starter.rewinder.mark)()
        names = [f"round-{call}-{number}-{copy}.log" for copy in range(task.copies)]
        files = [Path(task.results, name) for name in names] if number >= 0 else []
        printed = [CappedOutput(file, task.max_output) for file in files]
        left = max(timeout - (time.monotonic() - began), 0.001)
        is_first = number == -(task.warmup or 0)
        ending = starter.start(
            replace(task, describe_program=is_first), timeout=left, outputs=printed
        )
        for each in printed:
            each.close()
        began += ending.delay
        measured, doubt = ending.note(ROUND), ending.note(DOUBTFUL_MPI)
        if ending.stop and is_first and _picks_its_gpu(task, ending.stop):
            announce("starting again, with all of a node's GPUs in sight of each rank")
            starter.rewinder.rewind()
            return _command_case(starter, replace(task, sees_all_gpus=True), call)
        if ending.stop or measured is None:
            return (ending.stop or NO_RESULT).result(call)
        if files:
            rounds.append(Tally.parse(measured))
        for copy, file in enumerate(files):
            written = _take_files(ending.scratch, copy, file)
            if task.output and not written:
                wanted = " or ".join(f'"{glob}"' for glob in task.output)
                missing = f"{task.target[0]} wrote no file {wanted} in the folder it started in"
                return Stop("failed", missing).result(call)
            outputs += [file.name, *written]
            for name in (file.name, *written, *_take_printed(ending.scratch, copy, file)):
                _add_masked_twin(file.with_name(name), starter.mask)
        if doubt and (refusal := _split_worlds(starter, task, Doubt(*doubt))):
            return refusal.result(call)
        number += 1
    tally = Tally.of_rounds(rounds)
    tally = replace(tally, samples=tally.samples[: task.rounds])
    return replace(tally.result(call), outputs=outputs)


def _picks_its_gpu(task: Task, stop: Stop) -> bool:
    """Recognises a program that missed the GPU of its rank's number, as it saw only its own.

    Others must not see all, or each of their ranks would take the first.
    """
    has_several = task.ranks_per_node > 1 and task.devices_per_node > 1
    return has_several and not task.sees_all_gpus and bool(_MISSED_GPU.search(stop.error))


def _split_worlds(starter: Starter, task: Task, doubt: Doubt) -> Stop | None:
    """Asks the program's MPI how large its world is under this launcher."""
    refusal = Stop("failed", doubt.refusal(task.ranks), cause="cluster")
    if doubt.is_static:
        return refusal
    question = replace(task, target=doubt.question(task.ranks), output=[], copies=1)
    stop = starter.start(question, timeout=_ASKING_SECONDS).stop
    if stop and (doubt.has_other_launcher or describe_exit(SPLIT_EXIT_CODE) in stop.error):
        return refusal
    return None


def _take_printed(scratch: Path, copy: int, log: Path) -> list[str]:
    """Keeps what each rank printed beside the round's log, if several did."""
    files = sorted(scratch.glob(f"{printed_prefix(copy)}*"))
    if len(files) < 2:
        return []
    with log.with_suffix(RANKS_SUFFIX).open("wb") as joined:
        joined.writelines(file.read_bytes() + RANKS_SEPARATOR.encode() for file in files)
    return [log.with_suffix(RANKS_SUFFIX).name]


def _take_files(scratch: Path, copy: int, log: Path) -> list[str]:
    """Moves the files that a copy's ranks handed in beside its round's log, named like it."""
    names = []
    for number, file in enumerate(sorted(scratch.glob(f"{output_prefix(copy)}*")), start=1):
        names.append(file.replace(log.with_suffix(f".file{number}")).name)
    return names


def _add_masked_twin(output: Path, mask: Mask) -> None:
    """Keeps a masked copy for errors to quote. Figures are read from the output as it is."""
    content = output.read_bytes()
    if (masked := mask.bytes(content)) != content:
        masked_twin(output).write_bytes(masked)


def _is_done(task: Task, tally: Tally, elapsed: float, timeout: float) -> bool:
    count = len(tally.samples)
    time_for_another = elapsed * (count + 2) / count < timeout
    if not has_enough(tally.samples, elapsed, rounds=task.rounds, max_time=task.max_time):
        return task.rounds is None and not time_for_another
    return not (tally.window.fills_with_more_stretches(tally.tick) and time_for_another)
