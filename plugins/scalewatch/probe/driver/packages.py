"""Unpacking a set of packages, and showing it to builds and launches.

A set is kept like a build. Sets that have a release in common share its files, by hard links.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from scalewatch.probe.description import Code, Packages
from scalewatch.probe.driver.checkouts import unpack
from scalewatch.probe.errors import UnfitClusterError
from scalewatch.probe.installed import python_tag
from scalewatch.probe.ownership import remove_tree

OTHER_PYTHON = "other_python"
"""The key of a launch's environment that names its Python, where its packages are for another."""
_RELEASES = ".releases"
"""Has a list of each release's files."""


def fits(packages: Packages) -> bool:
    """Tells whether they are for this Python, and for a C library that is no newer than this."""
    (wanted, needs), (own, has) = (
        (re.sub(r"-2\.\d+$", "", tag), [int(minor) for minor in re.findall(r"-2\.(\d+)$", tag)])
        for tag in (packages.python, python_tag())
    )
    return wanted == own and needs <= has


def check_fit(packages: Packages) -> None:
    if not fits(packages):
        raise UnfitClusterError(
            f"the packages were chosen for Python {packages.python}, but this is {python_tag()}. "
            "If the cluster has changed, run again. Builds and launches need the same Python"
        )


def fill(prefix: Path, packages: Packages, job_folder: Path) -> None:
    check_fit(packages)
    if not packages.archives:
        raise UnfitClusterError(f"{prefix} was evicted while this job waited; run again")
    (prefix / _RELEASES).mkdir()
    for archive in packages.archives:
        listing = Path(_RELEASES, Path(archive).name)
        others = (each.parents[1] for each in prefix.parent.glob(f"*/{listing}"))
        if not any(_linked(other, listing, prefix) for other in others):
            _unpack_release(archive, listing, prefix, job_folder)


def with_packages(variables: Mapping[str, str], prefix: Path) -> dict[str, str]:
    """Puts a set on the search paths: after the code under test, before the cluster's own."""
    added = {}
    for name, folder in (("PYTHONPATH", prefix), ("PATH", prefix / "bin")):
        inherited = os.environ.get(name, "")
        own = variables.get(name, inherited).removesuffix(inherited).rstrip(os.pathsep)
        added[name] = os.pathsep.join(filter(None, [own, str(folder), inherited]))
    return {**variables, **added}


def _linked(source: Path, listing: Path, prefix: Path) -> bool:
    """Links a release's files from another set, which may be evicted meanwhile."""
    with suppress(OSError):
        for name in [*os.fsdecode((source / listing).read_bytes()).split("\0"), str(listing)]:
            _clear_place(prefix / name)
            os.link(source / name, prefix / name)
        return True
    return False


def _unpack_release(archive: str, listing: Path, prefix: Path, job_folder: Path) -> None:
    import compileall

    draft = prefix / ".unpacking"
    unpack(job_folder, Code("", archive), draft)
    for script in draft.glob("bin/*"):
        _point_at_this_python(script)
    # Otherwise the first launch would pay for it, or each where Python may not write bytecode.
    compileall.compile_dir(draft, ddir=str(prefix), rx=re.compile(r"/tests?/"), quiet=2)
    names = [str(file.relative_to(draft)) for file in draft.rglob("*") if not file.is_dir()]
    for name in names:
        _clear_place(prefix / name)
        (draft / name).rename(prefix / name)
    remove_tree(draft)
    (prefix / f"{listing}.new").write_bytes(os.fsencode("\0".join(names)))
    (prefix / f"{listing}.new").rename(prefix / listing)


def _clear_place(file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)


def _point_at_this_python(script: Path) -> None:
    """Replaces the interpreter of the machine that fetched the package."""
    opening = re.compile(rb"#!(/bin/sh\n'''exec' .*\n' '''|.*python.*)\n")
    if script.is_file() and (found := opening.match(text := script.read_bytes())):
        own = f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} \"$0\" \"$@\"\n' '''\n"
        script.write_bytes(os.fsencode(own) + text[found.end() :])
