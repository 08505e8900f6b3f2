"""Building a commit into its prefix, once, whichever jobs ask for it.

Beside each prefix lies a lock file. Building and evicting hold it exclusively, launches share it,
and the kernel frees it when a job dies.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from scalewatch.probe.description import Build, Code, Packages
from scalewatch.probe.driver.checkouts import unpack
from scalewatch.probe.driver.git_folder import add_git_folder
from scalewatch.probe.driver.layout import note_packages
from scalewatch.probe.driver.lfs import missing_files, unfetched
from scalewatch.probe.driver.log import Log, announce
from scalewatch.probe.driver.packages import fill, with_packages
from scalewatch.probe.driver.processes import Processes
from scalewatch.probe.driver.recipes import recipe_shell
from scalewatch.probe.driver.workshop import Workshop
from scalewatch.probe.errors import FaultError, ProbeError, UnfitClusterError, describe_exit
from scalewatch.probe.faults import reports_fault
from scalewatch.probe.files import write_atomically
from scalewatch.probe.installed import PYTHON_FILE, Python
from scalewatch.probe.locks import locked
from scalewatch.probe.masking import assignments
from scalewatch.probe.ownership import Ours, remove_tree
from scalewatch.probe.results import FROM_NOTHING, BuildResult, build_folder, write_build
from scalewatch.probe.toolchain import note_compilers

COMPLETE_FILE = ".complete"
"""Holds the build's size in bytes. Its modification time is the build's last use."""
_LOCK_SUFFIX = ".lock"
# A program that fills a disk may remove its own half-written file.
_NEARLY_FULL = 2**20
# A recipe that ended in another way was killed, and may have left half an object.
_ORDERLY_CODES = range(128)


def _is_a_build(prefix: Path) -> bool:
    """Goes by the size that a finished build notes, or else by the two hashes in its name."""
    if re.match(r"[0-9a-f]{16}-[0-9a-f]{10}", prefix.name):
        return True
    return (prefix / COMPLETE_FILE).read_bytes().isdigit()


_BUILDS = Ours(is_signed=_is_a_build)


def perform_build(build: Build, job_folder: Path) -> None:
    began = time.monotonic()
    folder = build_folder(job_folder, build.name)
    remove_tree(folder)
    log = Log(folder, assignments(build.recipe))
    announce(f"build of {build.code.commit[:12]}")
    try:
        write_atomically(folder / PYTHON_FILE, Python.running().to_json())
        status = _ensure_all(build, job_folder, log)
        cause = "build" if status == "timeout" else None
    except (ProbeError, OSError) as error:
        log.say(str(error))
        status = "failed"
        cause = "cluster" if isinstance(error, (UnfitClusterError, OSError)) else "build"
    seconds = time.monotonic() - began
    cached = status == "cached"
    write_build(folder, BuildResult("ok" if cached else status, seconds, cached, cause))
    announce(f"build of {build.code.commit[:12]}: {status} in {seconds:.1f} s")


@contextmanager
def in_use(built: Code | Packages) -> Iterator[Path]:
    prefix = _prefix(built)
    missing = UnfitClusterError(
        f"the build is missing from {prefix}: it failed, or was evicted "
        "while this job waited. Run again to build it, or raise cluster.max_builds_size"
    )
    if not (prefix / COMPLETE_FILE).exists():
        raise missing
    with _locked(prefix, shared=True, wait=True):
        if not _mark_used(prefix):
            raise missing
        yield prefix


def _ensure_all(build: Build, job_folder: Path, log: Log) -> str:
    """Unpacks the packages, and then runs the recipe with them."""
    status, variables = "ok", dict(os.environ)
    with ExitStack() as held:
        if packages := build.packages:
            unpacking = partial(_unpack_packages, packages, job_folder)
            status = _ensure(_prefix(packages), unpacking, build.max_size, log)
            variables = with_packages(variables, held.enter_context(in_use(packages)))
        if build.recipe:
            building = partial(_build, build, job_folder, variables, log)
            status = _ensure(_prefix(build.code), building, build.max_size, log)
    return status


def _unpack_packages(packages: Packages, job_folder: Path, prefix: Path) -> str:
    try:
        remove_tree(prefix)
        prefix.mkdir()
        fill(prefix, packages, job_folder)
        write_atomically(prefix / COMPLETE_FILE, str(_measure(prefix)))
        return "ok"
    finally:
        _remove_if_incomplete(prefix)


def _ensure(prefix: Path, make: Callable[[Path], str], max_size: int, log: Log) -> str:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    # Blocking on the lock would also wait for every launch that uses the finished build.
    while not _mark_used(prefix):
        with _locked(prefix, shared=False, wait=False) as ours:
            if ours and not _mark_used(prefix):
                status = make(prefix)
                if (prefix / COMPLETE_FILE).exists():
                    # Another build's lock or files are no reason to fail this one.
                    try:
                        _evict(prefix, max_size, log)
                    except (FaultError, OSError) as error:
                        log.say(f"warning: old builds were not evicted: {error}")
                return status
        time.sleep(0.2)
    return "cached"


def _build(
    build: Build, job_folder: Path, inherited: dict[str, str], log: Log, prefix: Path
) -> str:
    # The recipe installs into the final place, because programs remember their prefix.
    variables = {
        **inherited,
        "SCALEWATCH_PREFIX": str(prefix),
        "SCALEWATCH_COMMIT": build.code.commit,
        "SCALEWATCH_PYTHON": sys.executable,
    }

    def run_recipe(checkout: Path) -> int | None:
        remove_tree(prefix)
        prefix.mkdir()
        add_git_folder(job_folder, build.code.commit, checkout)
        deadline = time.monotonic() + build.timeout
        recipe = recipe_shell(build.recipe, log)
        with recipe as (shell, on_output), Processes(on_output) as processes:
            processes.start(shell, checkout, variables)
            return processes.wait(lambda: time.monotonic() > deadline)

    with ExitStack() as cleaning:
        cleaning.callback(_remove_if_incomplete, prefix)
        if workshop := cleaning.enter_context(_workshop(build, prefix, variables)):
            checkout = workshop.checkout
            code = _build_edits(workshop, build, job_folder, run_recipe, log)
            if code is not None and code in _ORDERLY_CODES:
                cleaning.callback(workshop.park)
        else:
            checkout = job_folder / "checkouts" / f"build-{build.code.commit}"
            cleaning.callback(remove_tree, checkout)
            unpack(job_folder, build.code, checkout)
            code = run_recipe(checkout)
        if code is None:
            log.say(f"the build timed out after {build.timeout:g} s; raise source.build_timeout")
            return "timeout"
        if code != 0:
            disk_is_full = shutil.disk_usage(prefix.parent).free < _NEARLY_FULL
            kind = FaultError if disk_is_full or reports_fault(log.take_tail()) else ProbeError
            if missing := unfetched(checkout):
                log.say(missing_files(missing))
            raise kind(f"the build ended with {describe_exit(code)}")
        if not any(prefix.iterdir()):
            # Launches would find another installation.
            raise ProbeError(
                "the build installed nothing; source.build must fill $SCALEWATCH_PREFIX"
            )
        if not build.is_kept:
            return "ok"
        note_compilers(prefix)
        note_packages(checkout, prefix)
        write_atomically(prefix / COMPLETE_FILE, str(_measure(prefix)))
        return "ok"


def _remove_if_incomplete(prefix: Path) -> None:
    if not (prefix / COMPLETE_FILE).exists():
        remove_tree(prefix)


@contextmanager
def _workshop(build: Build, prefix: Path, variables: dict[str, str]) -> Iterator[Workshop | None]:
    """Gives the build's workshop, unless another job has it. It is evicted as builds are."""
    if not build.workshop:
        yield None
        return
    folder = prefix.with_name(build.workshop)
    with _locked(folder, shared=False, wait=False) as ours:
        try:
            yield Workshop(folder, prefix, variables) if ours else None
        finally:
            if ours:
                remove_tree(folder / "checkout")
                with suppress(OSError):
                    write_atomically(folder / COMPLETE_FILE, str(_measure(folder)))


def _build_edits(
    workshop: Workshop,
    build: Build,
    job_folder: Path,
    run_recipe: Callable[[Path], int | None],
    log: Log,
) -> int | None:
    """Runs the recipe among the last try's objects, and from nothing if that leaves a doubt."""
    unpack(job_folder, build.code, workshop.incoming)
    if workshop.set_out(afresh=False):
        log.say("[scalewatch] building the edits, beside the last try's objects")
        code = run_recipe(workshop.checkout)
        if workshop.can_be_trusted(code, log.text()):
            return code
        log.say(FROM_NOTHING)
        unpack(job_folder, build.code, workshop.incoming)
        workshop.set_out(afresh=True)
    return run_recipe(workshop.checkout)


def _evict(newest: Path, max_size: int, log: Log) -> None:
    """Removes old builds to fit the size."""
    others = []
    for lock in newest.parent.glob(f"*{_LOCK_SUFFIX}"):
        prefix = lock.with_suffix("")
        if prefix != newest and prefix.is_dir() and _BUILDS.owns(newest.parent, prefix):
            others.append((*_last_use_and_size(prefix), prefix))
    total = _last_use_and_size(newest)[1] + sum(size for _, size, _ in others)
    for _, size, prefix in sorted(others):
        if total <= max_size:
            return
        with _locked(prefix, shared=False, wait=False) as unused:
            if unused:
                (prefix / COMPLETE_FILE).unlink(missing_ok=True)
                remove_tree(prefix)
                total -= size
                log.say(f"evicted {prefix}")


def _last_use_and_size(prefix: Path) -> tuple[float, int]:
    """Returns a build's last use and size. What a killed one left counts as the oldest."""
    try:
        marker = prefix / COMPLETE_FILE
        return marker.stat().st_mtime, int(marker.read_text())
    except (OSError, ValueError):
        return 0.0, _measure(prefix)


def _measure(prefix: Path) -> int:
    size = 0
    for parent, _, names in os.walk(prefix):
        for name in names:
            with suppress(OSError):
                size += Path(parent, name).lstat().st_size
    return size


def _mark_used(prefix: Path) -> bool:
    """Marks a build as just used. Returns False if there is no such build."""
    with suppress(OSError):
        os.utime(prefix / COMPLETE_FILE)
    return (prefix / COMPLETE_FILE).exists()


def _prefix(built: Code | Packages) -> Path:
    if not built.prefix:
        raise UnfitClusterError("the job names no prefix for its build")
    return Path(built.prefix).expanduser().absolute()


@contextmanager
def _locked(prefix: Path, *, shared: bool, wait: bool) -> Iterator[bool]:
    """Locks a build, or gives False if another job has."""
    file = prefix.with_name(prefix.name + _LOCK_SUFFIX)
    with ExitStack() as held:
        try:
            ours = held.enter_context(locked(file, shared=shared, wait=wait))
        except OSError as error:
            raise FaultError(
                f"cannot lock {prefix}: {error.strerror}. Builds need a file system with "
                "locks; choose another cluster.workdir"
            ) from None
        yield ours
