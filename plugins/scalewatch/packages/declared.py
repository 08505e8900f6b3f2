"""Reads what a commit asks for, from any of the files that Python projects use for that."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from scalewatch.model.errors import ScalewatchError

CHECKOUT = "/scalewatch-checkout"
"""Stands in a line for the folder that the commit is unpacked in."""
USUAL_FILES = ("pyproject.toml", "setup.py", "requirements.txt")

Reader = Callable[[str], str | None]
"""Gives the text of a commit's file by its path, or None if there is none."""

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_INCLUDES = {"-r": False, "--requirement": False, "-c": True, "--constraint": True}
_PYPI = "https://pypi.org/simple"


class RequirementsError(ScalewatchError):
    """What a commit asks for cannot be read or met, which is the commit's own fault."""


@dataclass(frozen=True)
class Declared:
    """Lines as a requirements.txt has them."""

    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """Where packages are looked for."""
    project: str | None = None
    """The folder whose own settings uv is to read, if it has any."""

    def __add__(self, other: "Declared") -> "Declared":
        return Declared(
            self.requirements + other.requirements,
            self.constraints + other.constraints,
            tuple(dict.fromkeys(self.options + other.options)),
            self.project or other.project,
        )

    @property
    def needs_checkout(self) -> bool:
        lines = (*self.requirements, *self.constraints, *self.options, self.project or "")
        return any(CHECKOUT in line for line in lines)

    def overridden(self, lines: Iterable[str]) -> "Declared":
        """Puts these requirements in the place of its own for the same packages."""
        lines = tuple(lines)
        names = {name_in(line) for line in lines}
        return replace(
            self,
            requirements=(*(r for r in self.requirements if name_in(r) not in names), *lines),
            constraints=tuple(each for each in self.constraints if name_in(each) not in names),
        )

    def asking_only(self, lines: Iterable[str]) -> "Declared":
        """Keeps its indexes, and asks them for something else."""
        return replace(self, requirements=tuple(lines), constraints=())

    @property
    def from_urls(self) -> list[str]:
        """Lists the requirements that no index can meet."""
        return [line for line in self.requirements if (found := _parsed(line)) and found.url]

    def unmet(self, installed: Mapping[str, str], python: str) -> list[str]:
        """Words each requirement that these versions do not meet."""
        markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
        unmet = []
        for each in filter(None, map(_parsed, self.requirements)):
            if each.marker and not each.marker.evaluate(markers | {"extra": ""}):
                continue
            version = installed.get(canonicalize_name(each.name))
            if version is None:
                unmet.append(f"{each.name}{each.specifier} (not installed)")
            elif each.specifier and not each.specifier.contains(version, prereleases=True):
                unmet.append(f"{each.name}{each.specifier} (ran on {version})")
        return unmet


def name_in(line: str) -> str | None:
    return canonicalize_name(found.name) if (found := _parsed(line)) else None


def read_declared(read: Reader, path: str) -> Declared | None:
    """Reads the file, or else a usual one beside it: a project's past may have used another."""
    beside = (posixpath.join(posixpath.dirname(path), name) for name in USUAL_FILES)
    return next(filter(None, (read_file(read, each) for each in (path, *beside))), None)


def read_file(read: Reader, path: str) -> Declared | None:
    """Returns None where the file is missing, or is not one that declares requirements."""
    try:
        return _read_by_name(read, path)
    except (ValueError, LookupError, TypeError, AttributeError, configparser.Error) as error:
        raise RequirementsError(f"cannot read {path}: {error}") from None


def _read_by_name(read: Reader, path: str) -> Declared | None:
    folder, name = posixpath.split(path)
    if (text := read(path)) is None:
        return None
    if name == "uv.lock":
        return _of_uv_lock(tomllib.loads(text), folder)
    if re.fullmatch(r"pylock\.(.+\.)?toml", name):
        return _of_pylock(tomllib.loads(text), folder)
    if name.endswith(".toml"):
        return _of_pyproject(read, tomllib.loads(text), folder)
    if name == "setup.py":
        return _of_setup(read, folder)
    return _of_lines(read, path, ())


def _of_pyproject(read: Reader, settings: dict[str, Any], folder: str) -> Declared | None:
    project, tools = settings.get("project"), settings.get("tool", {})
    own = _located(folder, ".") if "uv" in tools else None
    if project is None and "poetry" not in tools:
        return _of_setup(read, folder)
    is_listed = "dependencies" not in (project or {}).get("dynamic", ())
    if project and is_listed and "sources" not in tools.get("uv", {}):
        return Declared(tuple(project.get("dependencies", ())), project=own)
    return Declared((_located(folder, "."),), project=own)


def _of_setup(read: Reader, folder: str) -> Declared | None:
    """Takes setuptools' list where it is written out. Otherwise uv has to run the script."""
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    settings.read_string(read(posixpath.join(folder, "setup.cfg")) or "")
    listed = settings.get("options", "install_requires", fallback=None)
    if listed is not None and not listed.startswith("file:"):
        return Declared(tuple(filter(None, listed.splitlines())))
    if (script := read(posixpath.join(folder, "setup.py"))) is None:
        return None
    try:
        lines = _written_out(ast.parse(script), "install_requires")
    except (SyntaxError, ValueError):
        return Declared((_located(folder, "."),))
    return Declared(tuple(lines.splitlines() if isinstance(lines, str) else lines))


def _written_out(script: ast.Module, keyword: str) -> Any:
    """Returns an argument's literal, also through a variable that is used for nothing else."""
    nodes = list(ast.walk(script))
    (value,) = (n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == keyword)
    if isinstance(value, ast.Name):
        (other,) = (n for n in nodes if getattr(n, "id", "") == value.id and n is not value)
        (value,) = (
            n.value for n in script.body if isinstance(n, ast.Assign) and n.targets == [other]
        )
    return ast.literal_eval(value)


def _of_lines(read: Reader, path: str, including: tuple[str, ...]) -> Declared:
    if path in including:
        return Declared()
    if (text := read(path)) is None:
        raise ValueError(f"it includes {path}, which the commit does not have")
    folder, found = posixpath.dirname(path), Declared()
    for whole in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[=\s]\S+", "", whole).strip()
        option, value = parts.groups() if (parts := _OPTION.fullmatch(line)) else ("", line)
        if option in _INCLUDES and "://" not in value:
            inner = posixpath.normpath(posixpath.join(folder, value))
            own = _of_lines(read, inner, (*including, path))
            limits = Declared((), own.requirements + own.constraints, own.options)
            found += limits if _INCLUDES[option] else own
        elif option in ("-f", "--find-links"):
            found += Declared(options=(f"--find-links {_located(folder, value)}",))
        elif option not in ("", "-e", "--editable"):
            found += Declared(options=(line,))
        elif value:
            # As in pip, a requirement's path starts where it is run, which is the checkout.
            is_path = re.match(r"\.|[\w./-]+(/|\.whl$|\.tar\.gz$)", value)
            found += Declared((_located("", value) if is_path else value,))
    return found


def _of_uv_lock(lock: dict[str, Any], folder: str) -> Declared:
    """Asks for what the project itself depends on, and holds everything to the lock's versions."""
    found, packages = Declared(), lock.get("package", [])
    own = {p["name"] for p in packages if p["source"].keys() & {"editable", "virtual", "directory"}}
    for package in packages:
        name, source = package["name"], package["source"]
        markers = " or ".join(f"({each})" for each in package.get("resolution-markers", ()))
        if name in own:
            needs = (each for each in package.get("dependencies", ()) if each["name"] not in own)
            found += Declared(tuple(map(_locked_dependency, needs)))
        elif "registry" in source:
            pin = _marked(f"{name}=={package['version']}", markers)
            found += Declared(constraints=(pin,), options=_index(source["registry"], folder))
        else:
            url = source.get("url") or _located(folder, source.get("path", ""))
            if git := re.fullmatch(r"([^?#]+)[^#]*#(.+)", source.get("git", "")):
                url = f"git+{git[1]}@{git[2]}"
            found += Declared(constraints=(_marked(f"{name} @ {url}", markers),))
    return found


def _locked_dependency(entry: dict[str, Any]) -> str:
    extras = f"[{','.join(entry['extra'])}]" if entry.get("extra") else ""
    version = f"=={entry['version']}" if "version" in entry else ""
    return _marked(entry["name"] + extras + version, entry.get("marker"))


def _of_pylock(lock: dict[str, Any], folder: str) -> Declared:
    found = Declared()
    for package in lock.get("packages", []):
        name = package["name"]
        options: list[str] = []
        if vcs := package.get("vcs"):
            line = f"{name} @ {vcs['type']}+{vcs['url']}@{vcs['commit-id']}"
        elif file := package.get("archive") or package.get("directory"):
            line = f"{name} @ {file.get('url') or _located(folder, file['path'])}"
        else:
            line = f"{name}=={package['version']}"
            options += _index(package.get("index", _PYPI), folder)
            for wheel in package.get("wheels", ()):
                place = wheel.get("path") or wheel["url"].removeprefix("file://")
                options += _index(posixpath.dirname(place), folder) if "://" not in place else ()
        found += Declared((_marked(line, package.get("marker")),), options=tuple(options))
    return found


def _index(place: str, folder: str) -> tuple[str, ...]:
    """Adds where a lock found a package. PyPI is left to the user's settings, as for a mirror."""
    if place.rstrip("/") == _PYPI:
        return ()
    option = "--extra-index-url" if "://" in place else "--find-links"
    return (f"{option} {_located(folder, place)}",)


def _marked(line: str, marker: str | None) -> str:
    return f"{line} ; {marker}" if marker else line


def _located(folder: str, place: str) -> str:
    if "://" in place or place.startswith(("$", "~")):
        return place
    path, bracket, extras = place.removeprefix("file:").partition("[")
    return posixpath.normpath(posixpath.join(CHECKOUT, folder, path)) + bracket + extras


def _parsed(line: str) -> Requirement | None:
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None
