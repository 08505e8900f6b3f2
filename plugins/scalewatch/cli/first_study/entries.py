"""The entries of a first study's `benchmarks`, and what the user must add to them."""

import json
import os
import re
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from scalewatch.cli.first_study.project import Project

_PYTEST_SETTINGS = ("conftest.py", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


@dataclass
class Entries:
    lines: list[str] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


EXAMPLE = Entries(
    [
        "  - name: example",
        '    python: suite.py:example   # or  command: [solver, "{size}"]',
        "    strong: {size: 1_000_000}  # the same total at every placement",
        "    max_time: 2s",
    ],
    advice=["The benchmark in suite.py is a placeholder. Have it call your own code."],
)


def scalar(text: str) -> str:
    """Returns text as a YAML value, in quotes only where it needs them."""
    is_plain = re.fullmatch(r"(\.\.?/|[^\W\d])[\w./+-]*|\.\.?", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def suite_entries(project: Project, folder: Path) -> Entries:
    """Returns the project's suites of all kinds, for a study that lies in `folder`."""
    entries = Entries()
    for add in (_add_asv, _add_perun, _add_pytest):
        add(entries, project, folder)
    return entries


def _add_asv(entries: Entries, project: Project, folder: Path) -> None:
    if not (conf := project.asv_conf()):
        return
    entries.found.append(f"the asv suite {conf}")
    entries.lines += [
        "  - name: asv",
        f"    asv: {scalar(os.path.relpath(project.top / conf, folder))}",
        "    # cases: [MODULE, CLASS.time_NAME]   # without it, all are measured",
    ]
    entries.advice.append("To try a part of the suite first, add --benchmark MODULE or CLASS.")
    if lacking := [name for name in _asv_packages(project.text(conf)) if not _is_installed(name)]:
        entries.advice.append(
            f"asv's matrix has {', '.join(lacking)}, which this Python lacks. Install those that "
            "the suite imports, or name a Python that has them in cluster.python."
        )


def _asv_packages(conf: str) -> list[str]:
    import json5

    try:
        matrix = json5.loads(conf).get("matrix") or {}
        names = matrix.get("req", matrix.keys() - {"env", "env_nobuild"})
    except (ValueError, AttributeError):
        return []  # Reading the study says what is wrong with it.
    return sorted(name.removeprefix("pip+") for name in names)


def _is_installed(name: str) -> bool:
    return any(metadata.distributions(name=name))


def _add_perun(entries: Entries, project: Project, folder: Path) -> None:
    for script in project.perun_scripts():
        path = os.path.relpath(project.top / script, folder)
        entries.found.append(f"the perun script {script}")
        name = re.sub(r"\W+", "_", str(script.with_suffix("")))
        entries.lines += [f"  - name: {scalar(name)}", f"    perun: {scalar(path)}"]
        entries.files.append(str(Path(path).with_name("*.py")))
        needed = set(re.findall(r"""environ\[["'](\w+)["']\](?!\s*=[^=])""", project.text(script)))
        if values := {name: "{device}" if "DEVICE" in name else "" for name in sorted(needed)}:
            entries.lines.append(f"    env: {json.dumps(values)}")
        if empty := [name for name, value in values.items() if not value]:
            entries.advice.append(
                f"{script} reads {', '.join(empty)}. Fill in the values under env."
            )


def _add_pytest(entries: Entries, project: Project, folder: Path) -> None:
    suites = project.suites()
    stems = [suite.stem for suite in suites]
    for suite in suites:
        name = suite.stem if stems.count(suite.stem) == 1 else str(suite.with_suffix(""))
        name = re.sub(r"\W+", "_", name)
        path = os.path.relpath(project.top / suite, folder)
        entries.found.append(f"the pytest-benchmark suite {suite}")
        entries.lines += [f"  - name: {scalar(name)}", f"    pytest: {scalar(path)}"]
    needed = [name for name in _PYTEST_SETTINGS if suites and (project.top / name).is_file()]
    needed += sorted({f"{suite.parts[0]}/**/*.py" for suite in suites if len(suite.parts) > 1})
    entries.files += [os.path.relpath(project.top / name, folder) for name in needed]


def command_entry(project: Project, program: str, folder: Path) -> Entries:
    lines = [
        f"  - name: {scalar(re.sub(r'[^A-Za-z0-9_]+', '_', program))}",
        f'    command: [{scalar(program)}]   # with arguments: [{program}, "{{cells}}"]',
        "    rounds: 3",
        "    # strong: {cells: 1_000_000}   # the same total at every placement",
        "    # weak: {cells: 500_000}       # this many for each rank",
    ]
    usage = f": {found}" if (found := project.usage(program)) else "."
    advice = [
        f"The study starts {program} without arguments. Add those that it needs to command{usage}"
    ]
    decks = project.inputs()
    here = [deck.name for deck in decks if (project.top / deck).parent == folder]
    advice += [
        f"The sources open {deck.name}. If {program} needs it, copy {deck} beside the study."
        for deck in decks
        if deck.name not in here
    ]
    return Entries(lines, [f"the program {program}"], here, advice)
