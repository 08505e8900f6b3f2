"""The build recipe for each build system, and the program that it makes."""

import re
import shlex
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata

from scalewatch.cli.first_study.project import Project

_PREFIX = '"$SCALEWATCH_PREFIX"'
_BUILD = '"$SCALEWATCH_PREFIX/build"'
_BIN = '"$SCALEWATCH_PREFIX/bin"'
_NAME = r"[\w+][\w+-]*(?:\.(?:x|exe|out))?"
_EXTENSIONS = re.compile(r"ext.modules|cythonize|scikit.build|mesonpy|maturin|setuptools.rust")
# Such a package cannot be imported from its checkout: its version is written when it is installed.
_GENERATED_VERSION = re.compile(r"setuptools.scm|hatch.vcs|versioningit|metadata")


@dataclass(frozen=True)
class Recipe:
    system: str
    """What was found, in words."""
    lines: tuple[str, ...] = ()
    program: str | None = None


def recipe_for(project: Project) -> Recipe | None:
    """Returns the recipe of the outermost build system: pip may call CMake, and CMake make."""
    systems = (_python_package, _cmake, _meson, _autotools, _make)
    return next(filter(None, (system(project) for system in systems)), None)


def _python_package(project: Project) -> Recipe | None:
    try:
        settings = tomllib.loads(project.text("pyproject.toml"))
    except tomllib.TOMLDecodeError:
        settings = {}
    if not (project.has("setup.py") or settings.keys() & {"project", "build-system"}):
        return None
    packaging = project.text("pyproject.toml") + project.text("setup.py")
    is_compiled = bool(_EXTENSIONS.search(packaging))
    library = project.library()
    if not is_compiled and library and str(library.parent) in (".", "src"):
        on_import = project.text(library / "__init__.py")
        if not _GENERATED_VERSION.search(packaging + on_import):
            return Recipe("a Python package, which needs no build")
    # Without --ignore-installed, pip would remove the user's own installation of the package.
    flags = "--no-deps --ignore-installed"
    # An isolated build downloads its tools, which compute nodes seldom can.
    if _are_installed(settings.get("build-system", {}).get("requires", ["setuptools"])):
        flags += " --no-build-isolation"
    return Recipe(
        "a Python package with extensions" if is_compiled else "a Python package",
        (f'"$SCALEWATCH_PYTHON" -m pip install {flags} --prefix {_PREFIX} .',),
    )


def _are_installed(requirements: list[str]) -> bool:
    names = [re.split(r"[^\w.-]", each.strip())[0] for each in requirements]
    try:
        versions = {name.lower(): metadata.version(name) for name in names}
        if int(versions.get("setuptools", "71").split(".")[0]) < 71:  # It cannot make wheels yet.
            metadata.version("wheel")
    except (metadata.PackageNotFoundError, ValueError):
        return False
    return True


def _cmake(project: Project) -> Recipe | None:
    if not project.has("CMakeLists.txt"):
        return None
    text = _without_comments(project.texts("CMakeLists.txt"))
    values = dict(re.findall(r'(?i)\bset\s*\(\s*(\w+)\s+"?([^\s")]+)"?\s*\)', text))
    if name := re.search(r'(?i)\bproject\s*\(\s*"?([^\s")]+)', text):
        values |= {"PROJECT_NAME": name[1], "CMAKE_PROJECT_NAME": name[1]}
    text = _expanded(text, values)
    program = _main(re.findall(rf'(?i)add_executable\s*\(\s*"?({_NAME})["\s)]', text))
    installed = " ".join(re.findall(r"(?i)install\s*\(\s*TARGETS([^)]*)", text)).split()
    configure = f"cmake -S . -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX={_PREFIX} -B"
    if program and program not in installed:
        lines = (f"{configure} {_BUILD}", f"cmake --build {_BUILD}", *_linking(program))
        return Recipe("CMake", lines, program)
    build = "scalewatch-build"
    installing = (f"{configure} {build}", f"cmake --build {build}", f"cmake --install {build}")
    return Recipe("CMake", installing, program)


def _meson(project: Project) -> Recipe | None:
    if not project.has("meson.build"):
        return None
    text = _without_comments(project.texts("meson.build"))
    programs = dict(re.findall(rf"\bexecutable\s*\(\s*'({_NAME})'((?:[^()]|\([^()]*\))*)", text))
    program = _main(programs)
    configure = f"meson setup --buildtype=release --libdir=lib --prefix={_PREFIX}"
    if program and not re.search(r"install\s*:\s*true", programs[program]):
        lines = (f"{configure} {_BUILD}", f"meson compile -C {_BUILD}", *_linking(program))
        return Recipe("Meson", lines, program)
    build = "scalewatch-build"
    return Recipe("Meson", (f"{configure} {build}", f"meson install -C {build}"), program)


def _autotools(project: Project) -> Recipe | None:
    if not project.has("configure.ac"):
        return None
    text = _without_comments(project.texts("Makefile.am"))
    names = " ".join(re.findall(r"(?m)^bin_PROGRAMS\s*\+?=(.*)", text)).split()
    lines = ("autoreconf --install", f"./configure --prefix={_PREFIX}", "make", "make install")
    return Recipe("autotools", lines[project.has("configure") :], _main(names))


def _make(project: Project) -> Recipe | None:
    makefile = next(filter(project.has, ("GNUmakefile", "makefile", "Makefile")), None)
    if not makefile:
        return None
    text = _without_comments([project.text(makefile)])
    installs = re.search(r"(?m)^install\s*:", text) and re.search(r"(?i)\$[({]prefix[)}]", text)
    text = _expanded(text, dict(re.findall(r"(?m)^(\w+)\s*[:?]?=[ \t]*(\S+)[ \t]*$", text)))
    rules = re.findall(rf"(?m)^((?:\S*/)?({_NAME}))\s*:(?!=).*((?:\n+\t.*)+)", text)
    targets = {
        name: target
        for target, name, commands in rules
        if re.search(rf"\s-o\s*(\$@|{re.escape(target)})(\s|$)", commands)
    }
    program = _main(targets)
    if installs:
        return Recipe("Make", ("make", f"make install PREFIX={_PREFIX} prefix={_PREFIX}"), program)
    if not program:  # It may only hold chores, such as `make test`.
        return None
    target = shlex.quote(targets[program])
    return Recipe("Make", (f"make {target}", f"mkdir {_BIN}", f"cp {target} {_BIN}"), program)


def _linking(program: str) -> tuple[str, str]:
    """Returns the lines for a program that is not installed. In place, it finds its libraries."""
    return f"mkdir {_BIN}", rf"find {_BUILD} -type f -name {program} -exec ln -sf {{}} {_BIN} \;"


def _main(programs: Iterable[str]) -> str | None:
    """Picks the program to measure: a benchmark if there is one, and a test last of all."""
    names = [name for name in programs if re.fullmatch(_NAME, name)]
    return min(names, key=lambda name: ("bench" not in name, "test" in name), default=None)


def _without_comments(texts: Iterable[str]) -> str:
    return re.sub(r"#.*", "", "\n".join(texts)).replace("\\\n", " ")


def _expanded(text: str, values: dict[str, str]) -> str:
    return re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]), text)
