"""Runs one job in the background when its turn comes, and leaves none of its processes behind.

This file is fed to the Python of the machine that runs the jobs, so it needs only the standard
library of Python 3.9. The spool folder has a file for each job, which holds its process group and
stays locked for as long as the job lives.
"""

from __future__ import annotations

import errno
import fcntl
import os
import signal
import struct
import sys
import time
from pathlib import Path
from typing import IO

GRACE_SECONDS = 5
TURNS_VARIABLE, WITHIN_HOME = "SCALEWATCH_TURNS", "home"
_SET_CHILD_SUBREAPER = 36
_F_OFD_SETLK, _F_OFD_SETLKW = 37, 38
_NO_FLOCK = (524, errno.ENOSYS, errno.EOPNOTSUPP)


class StoppedError(Exception):
    """Ends the job. Its argument is the reason."""


def lock_file(file: int | IO[str], operation: int) -> None:
    """Does what flock does, also on Cray's DVS, which has only fcntl's locks."""
    try:
        fcntl.flock(file, operation)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        kinds = {fcntl.LOCK_SH: fcntl.F_RDLCK, fcntl.LOCK_EX: fcntl.F_WRLCK}
        kind = kinds.get(operation & ~fcntl.LOCK_NB, fcntl.F_UNLCK)
        command = _F_OFD_SETLK if operation & fcntl.LOCK_NB else _F_OFD_SETLKW
        fcntl.fcntl(file, command, struct.pack("hhqqi4x", kind, os.SEEK_SET, 0, 0, 0))


def start(spool: Path, name: str, folder: Path, limit: float, background: bool, shared: str) -> str:
    """Starts the job unless it was started earlier, and returns its process id."""
    spool.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    with Path(".supervisor").open("a+") as claim:
        lock_file(claim, fcntl.LOCK_EX)
        claim.seek(0)
        if earlier := claim.read():
            return earlier
        # It gets its name only once it is locked and filled in, or it would look dead.
        draft = spool / f".{name}"
        entry = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        lock_file(entry, fcntl.LOCK_EX)
        output = os.open("output.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        ready, announce = os.pipe()
        if pid := os.fork():
            os.close(announce)
            if not os.read(ready, 1):
                sys.exit(f"cannot write to {folder} or {spool}")
            return str(pid)
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.write(entry, str(os.getpid()).encode())
        claim.write(str(os.getpid()))
        claim.flush()
        draft.rename(spool / name)
        lock_file(claim, fcntl.LOCK_UN)
    try:
        supervise(spool, entry, announce, limit, background, shared)
    finally:
        (spool / name).unlink(missing_ok=True)
    os._exit(0)


def supervise(
    spool: Path, entry: int, announce: int, limit: float, background: bool, shared: str
) -> None:
    code = 128 + signal.SIGTERM
    try:
        signal.signal(signal.SIGTERM, interrupt)
        signal.signal(signal.SIGALRM, interrupt)
        for lock in [entry, *wait_for_turn(spool, announce, background), *wait_for_homes(shared)]:
            os.set_inheritable(lock, True)  # The job keeps its turn even if we are killed.
        os.environ[TURNS_VARIABLE] = WITHIN_HOME  # A scalewatch in the job would wait for it.
        adopt_orphans()
        signal.setitimer(signal.ITIMER_REAL, limit)
        # Python ignores these two, and the job would inherit that.
        restored = [signal.SIGPIPE, signal.SIGXFSZ]
        script = os.posix_spawnp("bash", ["bash", "job.sh"], os.environ, setsigdef=restored)
        code = wait_for_script(script)
        ignore_interruptions()
    except StoppedError as stop:
        try:
            mark("stopping", stop)
        except OSError:
            print(f"stopping: {stop}", file=sys.stderr)
    finally:
        end_descendants()
    mark("ended", code)


def interrupt(number: int, _frame: object) -> None:
    ignore_interruptions()
    raise StoppedError("timeout" if number == signal.SIGALRM else "cancelled")


def ignore_interruptions() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)


def wait_for_turn(spool: Path, announce: int, background: bool) -> list[int]:
    """Waits until the machine is free.

    Locks are not granted in order, so a background job first waits until no other job does.
    """
    if not background:
        waiting = wait_for(spool / ".foreground", fcntl.LOCK_SH)
        os.write(announce, b".")
        return [waiting, wait_for(spool / ".machine")]
    os.write(announce, b".")
    first = wait_for(spool / ".background")
    nobody_else = wait_for(spool / ".foreground")
    machine = wait_for(spool / ".machine")
    os.close(nobody_else)
    return [first, machine]


def wait_for_homes(shared: str) -> list[int]:
    """Waits until no job of another home runs, by the lock in the folder that they share."""
    if not shared:
        return []
    try:
        Path(shared).mkdir(parents=True, exist_ok=True)
        try:
            return [wait_for(Path(shared, ".machine"), fcntl.LOCK_EX | fcntl.LOCK_NB)]
        except BlockingIOError:
            mark("waiting", "")
            return [wait_for(Path(shared, ".machine"))]
    except OSError as error:
        print(
            f"warning: cannot take turns with other homes: {error}; set {TURNS_VARIABLE}",
            file=sys.stderr,
        )
        return []


def wait_for(file: Path, kind: int = fcntl.LOCK_EX) -> int:
    lock = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
    lock_file(lock, kind)
    return lock


def wait_for_script(script: int) -> int:
    while True:
        pid, status = os.wait()
        if pid == script:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def mark(kind: str, detail: object) -> None:
    with Path("marks.log").open("a") as marks:
        marks.write(f"{kind} {time.time()} {detail}\n")


def adopt_orphans() -> None:
    """Makes this process the parent of the job's orphans.

    Launchers start sessions of their own, so the process group is not the whole job.
    """
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants() -> None:
    deadline, warned = time.monotonic() + GRACE_SECONDS, set()
    while has_children():
        late = time.monotonic() > deadline
        for pid in descendants():
            if late or pid not in warned:
                warned.add(pid)
                send(pid, signal.SIGKILL if late else signal.SIGTERM)
        time.sleep(0.05)


def has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in parents().items():
        children.setdefault(parent, []).append(pid)
    family = [os.getpid()]
    for pid in family:
        family += children.get(pid, [])
    return family[1:]


def parents() -> dict[int, int]:
    if sys.platform != "linux":
        with os.popen("ps -A -o pid= -o ppid=") as listing:
            return {int(pid): int(parent) for pid, parent in map(str.split, listing)}
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            found[int(folder.name)] = int((folder / "stat").read_bytes().split(b")")[-1].split()[1])
        except (OSError, IndexError):
            continue
    return found


def send(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return


def group_of(entry: Path) -> int | None:
    """Returns a job's process group while it lives, so that a reused number is never signalled."""
    try:
        with entry.open() as file:
            try:
                lock_file(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read())
        entry.unlink()
    except FileNotFoundError:
        pass
    return None


def living(spool: Path) -> list[str]:
    return [entry.name for entry in spool.glob("[!.]*") if group_of(entry)]


def cancel(spool: Path, names: list[str]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        for name in names:
            if group := group_of(spool / name):
                send(-group, number)
        deadline = time.monotonic() + 3 * GRACE_SECONDS
        while time.monotonic() < deadline and any(group_of(spool / name) for name in names):
            time.sleep(0.02)


def main(action: str, spool: str, *rest: str) -> None:
    if action == "start":
        name, folder, limit, kind, shared = rest
        print(start(Path(spool), name, Path(folder), float(limit), kind == "background", shared))
    elif action == "cancel":
        cancel(Path(spool), list(rest))
    else:
        print(*living(Path(spool)))


if __name__ == "__main__":
    main(*sys.argv[1:])
