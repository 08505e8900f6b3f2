"""Has uv choose and fetch packages on this machine, for a Python that may be elsewhere."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from uv import find_uv_bin

from scalewatch.clusters.environment import job_environment
from scalewatch.history.git import without_credentials
from scalewatch.model.errors import ClusterError, UnreachableError
from scalewatch.model.revision import Versions
from scalewatch.packages.declared import CHECKOUT, Declared, RequirementsError, name_in
from scalewatch.packages.pip_settings import pips_variables, with_pips_options
from scalewatch.packages.releases import LOCK_HEADER, PackageSet, Release
from scalewatch.probe.installed import Python

_COMMITS_FAULT = re.compile(
    r"No solution found|Couldn't parse|Failed to parse|Unexpected '|conflicting URLs"
    r"|Failed to build|build backend returned|Distribution not found"
)
_OUTAGE = re.compile(
    r"Failed to fetch|error sending request|Request failed|could not be queried|timed out"
    r"|network was disabled|No space left|Git operation failed|\b40[13] (Unauthorized|Forbidden)",
    re.IGNORECASE,
)
_UNBUILT = re.compile(r"building (from source|source distributions.*) is disabled", re.IGNORECASE)
_NO_BUILDS = (
    "That would run other people's code where scalewatch runs. Name a requirements.txt or a lock "
    "in source.requirements, or put the package's wheel on your index or list it in source.provided"
)
_TO_REACH_INDEXES = ("UV_*", "NETRC", "SSL_*", "SSH_AUTH_SOCK", "GIT_SS[HL]*", "*_proxy", "*_PROXY")
_GLIBCS = (17, 28, *range(31, 41))
"""The minor versions that uv can choose wheels for."""
_LOCK = "pylock.scalewatch.toml"


class _NotBuiltError(RequirementsError):
    """Only a build script, which may not run here, could meet the requirements."""


def _stand_in(folder: Path, name: str, version: str) -> Path:
    """Writes an empty wheel, which tells uv the version of a package that is there already."""
    stem = f"{name.replace('-', '_')}-{version}"
    file = folder / f"{stem}-py3-none-any.whl"
    with ZipFile(file, "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return file


@dataclass(frozen=True)
class Uv:
    python: Python
    is_own_python: bool
    provided: Sequence[str]
    unpack: Callable[[Path], None]
    """Puts the commit's files into a folder, for requirements that name some of them."""
    secret_names: Sequence[str]
    timeout: float
    may_build: bool = True
    """Whether build scripts may run here. A stranger's commit chooses which those are."""

    @property
    def provided_versions(self) -> Versions:
        installed = self.python.installed
        return {name: installed[name] for name in self.provided if name in installed}

    def resolve(
        self,
        declared: Declared,
        preferred: Mapping[str, str],
        as_of: Mapping[str, datetime],
        options: Sequence[str],
    ) -> PackageSet:
        """Chooses the preferred versions where they are allowed, and otherwise the newest.

        Raises RequirementsError where none fit, and UnreachableError in an outage.
        """
        # What builds on a provided package, as torchvision does on torch, should fit the cluster's.
        own = tuple(each for each in declared.requirements if name_in(each) not in self.provided)
        limits = tuple(each for each in declared.constraints if name_in(each) not in self.provided)
        declared = replace(declared, requirements=own, constraints=limits)
        if self.provided_versions:
            with suppress(RequirementsError):
                return self._compile(declared, preferred, as_of, options, self.provided_versions)
        try:
            return self._compile(declared, preferred, as_of, options, {})
        except _NotBuiltError as error:
            if as_of or options:  # Those only try for other versions than the usual ones.
                raise
            raise UnreachableError(str(error)) from None  # The commit is not to blame.

    def _compile(
        self,
        declared: Declared,
        preferred: Mapping[str, str],
        as_of: Mapping[str, datetime],
        options: Sequence[str],
        fitting: Versions,
    ) -> PackageSet:
        pins = (f'[[packages]]\nname = "{n}"\nversion = "{v}"\n' for n, v in preferred.items())
        files = {
            "requirements.in": [*with_pips_options(declared.options), *declared.requirements],
            "constraints.in": declared.constraints,
            "provided.in": [name for name in self.provided if name not in fitting],
        }
        lock = LOCK_HEADER + ("".join(pins) or "packages = []\n")
        with self._workplace(declared, files, lock) as folder:
            arguments = ["compile", "../requirements.in", "-c", "../constraints.in", *options]
            stand_ins = [
                f"{n} @ {_stand_in(folder.parent, n, v).as_uri()}" for n, v in fitting.items()
            ]
            folder.with_name("fitting.in").write_text("\n".join(stand_ins))
            arguments += ["-c", "../fitting.in", *(f"--no-emit-package={name}" for name in fitting)]
            arguments += ["--excludes", "../provided.in", "-o", _LOCK, "--no-header"]
            for name, moment in as_of.items():
                # A release from before this Python has no wheel for it, and would not compile.
                arguments += [f"--only-binary={name}"]
                arguments += [f"--exclude-newer-package={name}={moment.isoformat()}"]
            self._run(arguments, declared, folder)
            text = (folder / _LOCK).read_text().replace(str(folder), CHECKOUT)
        return PackageSet.of_lock(text, self.python.tag)

    def install(self, release: Release, declared: Declared, target: Path) -> None:
        """Puts one release's files into a folder."""
        with self._workplace(declared, {}, LOCK_HEADER + release.entry) as folder:
            # The indexes are named for the credentials in their URLs, which a lock leaves out.
            variables = self._variables(declared)
            urls = [
                Template(line.replace("=", " ", 1).split()[-1]).safe_substitute(variables)
                for line in with_pips_options(declared.options)
                if line.startswith(("-i ", "--index-url", "--extra-index-url"))
            ]
            indexes = [f"--index={url}" for url in urls]
            arguments = ["install", "--no-cache", "-r", _LOCK, f"--target={target}", *indexes]
            self._run(arguments, declared, folder)

    @contextmanager
    def _workplace(
        self, declared: Declared, files: Mapping[str, Sequence[str]], lock: str
    ) -> Iterator[Path]:
        with TemporaryDirectory(prefix="scalewatch-") as scratch:
            folder = Path(scratch).resolve() / "checkout"
            folder.mkdir()
            if declared.needs_checkout:
                self.unpack(folder)
            for name, lines in files.items():
                folder.with_name(name).write_text("\n".join(lines).replace(CHECKOUT, str(folder)))
            (folder / _LOCK).unlink(missing_ok=True)  # The commit may have a link of that name.
            (folder / _LOCK).write_text(lock.replace(CHECKOUT, str(folder)))
            yield folder

    def _run(self, arguments: list[str], declared: Declared, folder: Path) -> None:
        command = [find_uv_bin(), "pip", *arguments, "--quiet", "--color=never", *self._target()]
        if not self.may_build:
            command.append("--only-binary=:all:")
        if declared.project:
            command.append(f"--project={declared.project.replace(CHECKOUT, str(folder))}")
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=self._variables(declared),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=self.timeout,
            )
        except subprocess.TimeoutExpired:
            raise UnreachableError(f"uv gave no answer in {self.timeout:g} s") from None
        if done.returncode:
            complaint = without_credentials(done.stderr.replace(f"{folder}/", "")).strip()
            complaint = re.sub(r"(?m)^error: ", "", complaint)
            if not self.may_build and _UNBUILT.search(" ".join(complaint.split())):
                raise _NotBuiltError(f"{complaint}\n{_NO_BUILDS}")
            is_own = _COMMITS_FAULT.search(complaint) and not _OUTAGE.search(complaint)
            raise (RequirementsError if is_own else UnreachableError)(complaint)

    def _target(self) -> list[str]:
        own = [f"--python={sys.executable}"]
        if self.is_own_python:
            return own
        version, machine, system = self.python.tag.split()
        glibc = re.fullmatch(r"glibc-2\.(\d+)", system)
        if machine not in ("x86_64", "aarch64", "arm64") or not version.replace(".", "").isdigit():
            raise ClusterError(
                f"uv cannot choose packages here for the cluster's Python ({self.python.tag}); "
                "run scalewatch on that Python, or install them in source.build"
            )
        if glibc:
            platform = f"manylinux_2_{max(each for each in _GLIBCS if each <= int(glibc[1]))}"
        else:
            platform = "apple-darwin" if system == "darwin" else "unknown-linux-musl"
        platform = f"{machine.replace('arm64', 'aarch64')}-{platform}"
        return [*own, f"--python-version={version}", f"--python-platform={platform}"]

    def _variables(self, declared: Declared) -> dict[str, str]:
        """Leaves out our secrets, which a build script could read, or a URL name as `${TOKEN}`."""
        defaults = pips_variables() | {"SETUPTOOLS_SCM_PRETEND_VERSION": "0"}
        if any(each.startswith("--extra-index") for each in with_pips_options(declared.options)):
            defaults["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # What that option means to pip.
        return defaults | job_environment(secret_names=self.secret_names, passed=_TO_REACH_INDEXES)
