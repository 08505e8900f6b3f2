"""Pointing a start of the ranks at the commit's own code, and reading what its children found."""

from __future__ import annotations

import marshal
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from scalewatch.probe.commit_imports import SETTINGS_FILE, STUDY_NAMES, unisolated
from scalewatch.probe.driver.code import Installation
from scalewatch.probe.driver.layout import Layout
from scalewatch.probe.task import IMPORTS_FOLDER, Task


def own_command(words: Sequence[str], installation: Installation, layout: Layout) -> list[str]:
    """Has a command name the commit's program, and the commit's scripts within its packages."""
    if not layout.root:
        return list(words)
    first, *others = unisolated(words)
    named = [file for file in layout.programs if Path(file).name == first]
    in_bin = [file for file in named if Path(file).parent.name == "bin"]
    # Where the build's bin has it, PATH finds it, and messages keep the study's own word.
    is_on_path = in_bin and str(Path(in_bin[0]).parent) in installation.variables.get("PATH", "")
    if named and not is_on_path:
        first = (in_bin or named)[0]
    return [
        first,
        *(_own_script(word, [layout.root, *installation.python_paths]) for word in others),
    ]


def _own_script(word: str, folders: Sequence[str]) -> str:
    script = Path(word)
    if script.suffix != ".py" or script.is_absolute() or not STUDY_NAMES.isdisjoint(script.parts):
        return word
    for folder in folders:
        own = Path(folder, script)
        if len(script.parts) > 1 and own.is_file() and own.with_name("__init__.py").exists():
            return str(own)
    return word


def write_imports(
    scratch: Path, task: Task, installation: Installation, layout: Layout, study: Path
) -> None:
    """Writes the folder that tells a start's Pythons where the commit's modules are."""
    if "SCALEWATCH_COMMIT" not in installation.variables:
        return
    # A Python benchmark's file is imported by name, by its neighbours and by spawned workers.
    scripts = [word for word in task.target if word.endswith(".py")][:1]
    files = [Path(folder, script) for folder in task.directories for script in scripts]
    settings = {
        "paths": installation.python_paths,
        "root": layout.root,
        "elsewhere": layout.elsewhere,
        "renamed": layout.renamed,
        "unbuilt": layout.unbuilt,
        "study": str(study),
        "beside": [*task.directories, *(str(file.parent) for file in files)],
        "own_module": files[0].stem if files and task.kind != "command" else "",
    }
    folder = scratch / IMPORTS_FOLDER
    (folder / "__pycache__").mkdir(parents=True)
    (folder / SETTINGS_FILE).write_bytes(marshal.dumps(settings, 2))
    # With the archive's bytecode, which spares a timed child from compiling it.
    compiled = f"__pycache__/sitecustomize.{sys.implementation.cache_tag}.pyc"
    for name, ending in (("sitecustomize.py", "py"), (compiled, "pyc")):
        content = pkgutil.get_data("scalewatch.probe", f"commit_imports.{ending}")
        (folder / name).write_bytes(content or b"")
