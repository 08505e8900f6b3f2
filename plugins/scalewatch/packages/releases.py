"""The packages that a revision gets, as uv has chosen them."""

import re
import tomllib
from dataclasses import dataclass

from scalewatch.model.names import digest
from scalewatch.model.revision import Versions
from scalewatch.packages.declared import CHECKOUT

LOCK_HEADER = 'lock-version = "1.0"\ncreated-by = "scalewatch"\n'
_ENTRY = "[[packages]]"


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    is_from_index: bool
    content: str
    """A digest of its files for one Python, wherever they were found."""
    entry: str
    """Its part of a pylock.toml, which says where those are."""


@dataclass(frozen=True)
class PackageSet:
    python: str
    """The interpreter and platform that it is for, as the probe names them."""
    releases: tuple[Release, ...]

    @classmethod
    def of_lock(cls, text: str, python: str) -> "PackageSet":
        """Reads a pylock.toml. The repository's own folders are left to the commit's build."""
        releases = []
        for part in text.split(_ENTRY)[1:]:
            entry = _ENTRY + part
            (package,) = tomllib.loads(entry)["packages"]
            folder = package.get("directory", {}).get("path")
            if folder and (folder.startswith(CHECKOUT) or not folder.startswith(("/", "../"))):
                continue
            version = package.get("version") or package.get("vcs", {}).get("commit-id", "")
            files = sorted(re.findall(r'sha256 = "(\w+)"', entry)) or entry
            content = digest(package["name"], version, files, python, length=64)
            is_from_index = "wheels" in package or "sdist" in package
            releases.append(Release(package["name"], version, is_from_index, content, entry))
        return cls(python, tuple(releases))

    @property
    def versions(self) -> Versions:
        """Returns those of the releases that can be asked for by their version."""
        return {each.name: each.version for each in self.releases if each.is_from_index}

    @property
    def content(self) -> str:
        return digest([each.content for each in self.releases], length=16)
