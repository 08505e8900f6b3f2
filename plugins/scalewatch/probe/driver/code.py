"""Making the code under test visible to a launch: its checkout, or its build."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from scalewatch.probe.description import PLACES, Code, Packages
from scalewatch.probe.driver.checkouts import unpack
from scalewatch.probe.driver.packages import check_fit, with_packages
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.toolchain import describe_build


@dataclass(frozen=True)
class Installation:
    python_paths: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    """What launches record of the build."""

    def located(self, text: str) -> str:
        """Replaces the marks for the checkout and the prefix with their paths on this cluster."""
        for name, mark in PLACES.items():
            text = text.replace(mark, self.variables.get(f"SCALEWATCH_{name.upper()}", ""))
        return text


class Installations:
    """The checkouts and builds that a job has open. An open build cannot be evicted."""

    def __init__(self, job_folder: Path) -> None:
        self._job_folder = job_folder
        self._open: dict[Code, tuple[Installation, ExitStack]] = {}
        self._sets: dict[Packages, Path] = {}
        self._held_sets = ExitStack()

    def open(self, code: Code | None, packages: Packages | None = None) -> Installation:
        installation = self._open_code(code)
        if packages is None:
            return installation
        from scalewatch.probe.driver.builds import in_use

        check_fit(packages)
        if packages not in self._sets:
            self._sets[packages] = self._held_sets.enter_context(in_use(packages))
        variables = with_packages(installation.variables, self._sets[packages])
        return replace(installation, variables=variables)

    def _open_code(self, code: Code | None) -> Installation:
        if code is None:
            return Installation()
        if code not in self._open:
            with ExitStack() as stack:
                installation = self._install(code, stack)
                installation.variables["SCALEWATCH_COMMIT"] = code.commit
                self._open[code] = installation, stack.pop_all()
        return self._open[code][0]

    def _install(self, code: Code, stack: ExitStack) -> Installation:
        if not code.prefix:
            # Without an archive, the commit is in the pod's image.
            return _of_checkout(self._unpack(code, stack)) if code.archive else Installation()
        from scalewatch.probe.driver.builds import in_use

        prefix = stack.enter_context(in_use(code))
        installation = _of_prefix(prefix)
        installation.variables["SCALEWATCH_PREFIX"] = str(prefix)
        if code.archive:
            installation.variables["SCALEWATCH_CHECKOUT"] = str(self._unpack(code, stack))
        return installation

    def _unpack(self, code: Code, stack: ExitStack) -> Path:
        # Several builds of one commit can be open at a time.
        checkout = (
            self._job_folder
            / "checkouts"
            / Path(code.prefix or code.archive or "").name.removesuffix(".tar.gz")
        )
        stack.callback(remove_tree, checkout)
        unpack(self._job_folder, code, checkout)
        return checkout

    def close(self) -> None:
        self.keep_only([])
        self._held_sets.close()

    def keep_only(self, wanted: Iterable[Code | None]) -> None:
        for code in self._open.keys() - set(wanted):
            self._open.pop(code)[1].close()
        if not self._open:
            remove_tree(self._job_folder / "checkouts")


def _of_checkout(checkout: Path) -> Installation:
    source = checkout / "src"
    has_src_layout = source.is_dir() and not (source / "__init__.py").exists()
    paths = [source, checkout] if has_src_layout else [checkout]
    variables = {"SCALEWATCH_CHECKOUT": str(checkout), **_prepended("PYTHONPATH", paths)}
    return Installation(list(map(str, paths)), variables)


def _of_prefix(prefix: Path) -> Installation:
    version = "python{}.{}".format(*sys.version_info)
    # Debian's pip puts `local` in between.
    roots = [prefix, prefix / "local"]
    libraries = [root / name for root in roots for name in ("lib", "lib64")]
    # Another Python's packages come last. Left out, an installed copy might be measured instead.
    sites = sorted(
        (site for library in libraries for site in library.glob("python*/*-packages")),
        key=lambda site: (site.parent.name != version, site),
    )
    # `pip install --target` fills the prefix itself, and `--home` fills lib/python.
    paths = [path for path in (*sites, prefix / "lib/python", prefix) if path.is_dir()]
    variables = {
        **_prepended("PYTHONPATH", paths),
        **_prepended("PATH", [root / "bin" for root in roots]),
        **_prepended(
            "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH", libraries
        ),
    }
    return Installation(list(map(str, paths)), variables, describe_build(prefix))


def _prepended(name: str, folders: Iterable[Path]) -> dict[str, str]:
    entries = [str(folder) for folder in folders if folder.is_dir()]
    if not entries:
        return {}
    return {name: os.pathsep.join(filter(None, [*entries, os.environ.get(name)]))}
