"""The versions of the distributions that this process has imported."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def imported_versions(leave_out: Sequence[str]) -> dict[str, str]:
    """Reads versions from folder names: importlib.metadata takes longer than most benchmarks."""
    versions = {}
    for site, modules in _modules_by_site().items():
        if site in leave_out:
            continue
        with suppress(OSError):
            versions.update(_versions_in(Path(site), modules))
    return versions


def _modules_by_site() -> dict[str, set[str]]:
    standard = str(Path(os.__file__).parent)
    by_site: dict[str, set[str]] = {}
    for name, module in list(sys.modules.items()):
        file = (
            vars(module).get("__file__")
            if "." not in name and hasattr(module, "__dict__")
            else None
        )
        if isinstance(file, str) and not name.startswith("_"):
            site = str(Path(file).parents[Path(file).stem == "__init__"])
            if site != standard:
                by_site.setdefault(site, set()).add(name)
    return by_site


def _versions_in(site: Path, modules: set[str]) -> dict[str, str]:
    folders = {
        found[1]: (found[2], entry)
        for entry in site.iterdir()
        if (found := re.fullmatch(r"([^-]+)-([^-]+)(-.*)?\.(dist|egg)-info", entry.name))
    }
    by_lower_name = {name.lower(): name for name in folders}
    used = {by_lower_name[name.lower()] for name in modules if name.lower() in by_lower_name}
    # Only for the likes of yaml and sklearn must the folders be opened.
    if unnamed := {name for name in modules if name.lower() not in by_lower_name}:
        used.update(name for name, (_, folder) in folders.items() if _provides(folder, unnamed))
    return {name.lower().replace("_", "-"): folders[name][0] for name in used}


def _provides(folder: Path, modules: set[str]) -> bool:
    with suppress(OSError):
        return not modules.isdisjoint((folder / "top_level.txt").read_text().split())
    with suppress(OSError):
        files = b"\n" + (folder / "RECORD").read_bytes()
        return any(
            f"\n{name}{ending}".encode() in files
            for name in modules
            for ending in ("/__init__.py,", ".py,")
        )
    return False
