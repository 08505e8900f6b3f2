"""The build recipe for each build system, and the program that it makes."""

import re
import shlex
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import PurePosixPath

from scalewatch.cli.first_study.makefiles import PROGRAM_NAME, Makefile, expanded, without_comments
from scalewatch.cli.first_study.project import Project

_PREFIX = '"$SCALEWATCH_PREFIX"'
# In the checkout, where a working tree's next try finds the objects.
_BUILD = "scalewatch-build"
_BIN = '"$SCALEWATCH_PREFIX/bin"'
_EXTENSIONS = re.compile(r"ext.modules|cythonize|scikit.build|mesonpy|maturin|setuptools.rust")
_SYMBOLS = 'export CFLAGS="-g $CFLAGS" CXXFLAGS="-g $CXXFLAGS" FFLAGS="-g $FFLAGS"'
# By the packaging's tool. setuptools would take CFLAGS in place of its own optimisation.
_PIP_SYMBOLS = {
    "scikit.build": f"{_SYMBOLS} SKBUILD_INSTALL_STRIP=false",
    "mesonpy": _SYMBOLS,
    "maturin|setuptools.rust": "export CARGO_PROFILE_RELEASE_DEBUG=true",
    "": 'export CPPFLAGS="-g $CPPFLAGS"',
}


@dataclass(frozen=True)
class Recipe:
    system: str
    """What was found, in words."""
    lines: tuple[str, ...] = ()
    program: str | None = None
    uses_mpi: bool | None = None
    """None leaves it to the sources."""
    advice: tuple[str, ...] = ()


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
    is_importable = (
        library and str(library.parent) in (".", "src") and not _needs_its_version(project, library)
    )
    if is_importable and not is_compiled:
        return Recipe("a Python package, which needs no build")
    # Without --ignore-installed, pip would remove the user's own installation of the package.
    flags = "--no-deps --ignore-installed"
    # An isolated build downloads its tools, which compute nodes seldom can.
    if _are_installed(settings.get("build-system", {}).get("requires", ["setuptools"])):
        flags += " --no-build-isolation"
    symbols = next(line for tool, line in _PIP_SYMBOLS.items() if re.search(tool, packaging))
    return Recipe(
        "a Python package with extensions" if is_compiled else "a Python package",
        (
            *[symbols] * is_compiled,
            f'"$SCALEWATCH_PYTHON" -m pip install {flags} --prefix {_PREFIX} .',
        ),
    )


def _needs_its_version(project: Project, library: PurePosixPath) -> bool:
    """Tells whether importing it fails without the version that its installation writes.

    Lines that are indented, as within `try`, are taken to do without.
    """
    texts = [project.text(library / f"{name}.py") for name in ("__init__", "version", "_version")]
    modules = re.findall(
        rf"(?m)^from (?:{library.name})?\.(?: import )?(_*version_*)\b", "\n".join(texts)
    )
    is_generated = any(not project.has(f"{library}/{name}.py") for name in modules)
    asks = r"(?m)^\w.*=.*\b_?(version|get_distribution)\((['\"]|__)"
    return is_generated or any(re.search(asks, text) for text in texts)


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
    text = without_comments(*project.texts("CMakeLists.txt"))
    values = dict(re.findall(r'(?i)\bset\s*\(\s*(\w+)\s+"?([^\s")]+)"?\s*\)', text))
    if name := re.search(r'(?i)\bproject\s*\(\s*"?([^\s")]+)', text):
        values |= {"PROJECT_NAME": name[1], "CMAKE_PROJECT_NAME": name[1]}
    text = expanded(text, values)
    program = _main(re.findall(rf'(?i)add_executable\s*\(\s*"?({PROGRAM_NAME})["\s)]', text))
    installed = " ".join(re.findall(r"(?i)install\s*\(\s*TARGETS([^)]*)", text)).split()
    option, ending = f"-DCMAKE_INSTALL_PREFIX={_PREFIX}", [f"cmake --install {_BUILD}"]
    if program and program not in installed:
        option, ending = "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON", _copying(program)
    configure = f"cmake -S . -B {_BUILD} -DCMAKE_BUILD_TYPE=Release {option}"
    return Recipe("CMake", (_SYMBOLS, configure, f"cmake --build {_BUILD}", *ending), program)


def _meson(project: Project) -> Recipe | None:
    if not project.has("meson.build"):
        return None
    text = without_comments(*project.texts("meson.build"))
    programs = dict(
        re.findall(rf"\bexecutable\s*\(\s*'({PROGRAM_NAME})'((?:[^()]|\([^()]*\))*)", text)
    )
    program = _main(programs)
    configure = f"meson setup -Doptimization=3 -Ddebug=true --libdir=lib {_BUILD}"
    if program and not re.search(r"install\s*:\s*true", programs[program]):
        lines = (f"meson compile -C {_BUILD}", *_copying(program))
        return Recipe("Meson", (configure, *lines), program)
    # `setup` leaves the last try's prefix in a folder that it has set up before.
    lines = (f"meson configure --prefix={_PREFIX} {_BUILD}", f"meson install -C {_BUILD}")
    return Recipe("Meson", (configure, *lines), program)


def _autotools(project: Project) -> Recipe | None:
    if not project.has("configure.ac"):
        return None
    text = without_comments(*project.texts("Makefile.am"))
    names = " ".join(re.findall(r"(?m)^bin_PROGRAMS\s*\+?=(.*)", text)).split()
    lines = ("autoreconf --install", f"./configure --prefix={_PREFIX}", "make", "make install")
    return Recipe("autotools", lines[project.has("configure") :], _main(names))


def _make(project: Project) -> Recipe | None:
    # One without a program may only hold chores, such as `make test`.
    makefiles = [each for each in Makefile.all_in(project) if each.installs or each.targets]
    if not makefiles:
        return None
    makefile, *others = makefiles
    program, folder = _main(makefile.targets), makefile.path.parent
    # Flags given to make would replace the Makefile's own, so a second makefile adds this one.
    symbols = rf"printf 'override %s += -g\n' {' '.join(makefile.compilers)}"
    make = f"{symbols} | make -f {makefile.path.name} -f -"
    lines = [f"cd {shlex.quote(str(folder))}"] if folder.name else []
    if makefile.installs:
        lines += [make, f"make install PREFIX={_PREFIX} prefix={_PREFIX}"]
    else:
        target = shlex.quote(makefile.targets[program or ""])
        lines += [f"{make} {target}", f"mkdir {_BIN}", f"cp {target} {_BIN}"]
    advice = makefile.to_fill_in()
    if folder.name and others:
        folders = ", ".join(str(each.path.parent) for each in others)
        advice.append(
            f"It builds in {folder}. For another version, change that to one of {folders}."
        )
    return Recipe("Make", tuple(lines), program, makefile.uses_mpi, tuple(advice))


def _copying(program: str) -> list[str]:
    """Returns the lines for a program that is not installed. Its libraries must stay beside it."""
    copy = '"$SCALEWATCH_PREFIX/build"'
    linking = rf"find {copy} -type f -name {program} -exec ln -sf {{}} {_BIN} \;"
    return [f"cp -a {_BUILD} {copy}", f"mkdir {_BIN}", linking]


def _main(programs: Iterable[str]) -> str | None:
    """Picks the program to measure: a benchmark if there is one, and a test last of all."""
    names = [name for name in programs if re.fullmatch(PROGRAM_NAME, name)]
    return min(names, key=lambda name: ("bench" not in name, "test" in name), default=None)
