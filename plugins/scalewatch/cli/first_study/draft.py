"""The text of a first study, and of its benchmark, from what the repository holds."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from scalewatch.cli.first_study.project import Project
from scalewatch.cli.first_study.recipes import Recipe, recipe_for
from scalewatch.cli.first_study.slurm import Slurm, slurm_here
from scalewatch.packages.declared import USUAL_FILES, RequirementsError, read_file

_PYTEST_SETTINGS = ("conftest.py", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_SUITE = '''\
"""Each function here is started on every rank. It needs no import from scalewatch."""
{imports}

def example(benchmark, size):
    comm = benchmark.comm
    own = range(comm.rank, size, comm.size)  # Set-up is not timed.
    benchmark(sum, own)  # Timed, by the slowest rank. Put your own function in place of sum.
'''


@dataclass(frozen=True)
class Draft:
    keys: str
    """The study's YAML, but for its name."""
    suite: str | None
    """The text of suite.py, where the repository has nothing to measure yet."""
    found: list[str]
    advice: str


def scalar(text: str) -> str:
    """Returns text as a YAML value, in quotes only where it needs them."""
    is_plain = re.fullmatch(r"(\.\.?/|[^\W\d])[\w./+-]*|\.\.?", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def draft_for(project: Project, folder: Path) -> Draft | None:
    """Drafts the study that will lie in `folder`, unless the project shows nothing to go by."""
    recipe, suites, library = recipe_for(project), project.suites(), project.library()
    if not (recipe or suites or library):
        return None
    top = PurePosixPath(os.path.relpath(project.top, folder.resolve()))
    uses_mpi, slurm = project.uses_mpi(), slurm_here()
    uses_torchrun = not uses_mpi and project.uses_torch_ranks()
    found = [recipe.system if recipe else "Python code"]
    found += ["MPI"] * uses_mpi + ["torch.distributed"] * uses_torchrun
    found += [f"the pytest-benchmark suite {suite}" for suite in suites]

    suite, advice = None, ""
    if suites:
        benchmarks = _pytest_benchmarks(project, suites, top, folder.resolve())
    elif recipe and recipe.program:
        benchmarks = _command_benchmark(recipe.program)
        found.append(f"the program {recipe.program}")
        advice = f"The study starts {recipe.program} without arguments. Add those that it needs."
    else:
        benchmarks = _example_benchmark()
        suite = _SUITE.format(imports=f"\nimport {library.name}\n" if library else "")
        advice = "The benchmark in suite.py is a placeholder. Have it call your own code."
    if folder.resolve() == project.top and not suites:
        benchmarks += ["", "# Globs of what else the jobs need from this folder.", "files: []"]
    found += [f"Slurm with the partition {slurm.partition}"] if slurm else []
    sections = [
        _source(top, recipe, _requirements_file(project, recipe)),
        _cluster(slurm, uses_torchrun),
        _matrix(slurm, is_parallel=uses_mpi or uses_torchrun),
        benchmarks,
    ]
    return Draft(
        "".join("\n" + "\n".join(lines) + "\n" for lines in sections), suite, found, advice
    )


def _requirements_file(project: Project, recipe: Recipe | None) -> str | None:
    """Names the file that says which packages a Python project needs, a lock before all."""
    if recipe and "Python" not in recipe.system:
        return None

    def read(path: str) -> str | None:
        return project.text(path) if project.has(path) else None

    for name in filter(project.has, ("uv.lock", "pylock.toml", *USUAL_FILES)):
        with suppress(RequirementsError):
            if (found := read_file(read, name)) and found.requirements:
                return name
    return "pyproject.toml" if "[project]" in project.text("pyproject.toml") else None


def _source(top: PurePosixPath, recipe: Recipe | None, requirements: str | None) -> list[str]:
    lines = [
        "# The code under test. Commits are measured, so what is not committed is not seen.",
        "source:",
        f"  repository: {scalar(str(top))}",
    ]
    if requirements:
        lines.append(f"  requirements: {requirements}   # each commit gets its own packages")
    if recipe and recipe.lines:
        lines += ["  build: |", *(f"    {line}" for line in recipe.lines)]
    return lines


def _cluster(slurm: Slurm | None, uses_torchrun: bool) -> list[str]:
    lines = ["# Where jobs run. `scalewatch doctor` checks it.", "cluster:"]
    if slurm:
        lines += ["  scheduler: slurm", f"  partition: {scalar(slurm.partition)}"]
        if len(slurm.accounts) == 1:
            lines.append(f"  account: {scalar(slurm.accounts[0])}")
        elif slurm.accounts:
            lines.append(f"  # account: one of {', '.join(slurm.accounts)}")
        lines.append("  # setup: [module load gcc openmpi]   # before each build and job")
    else:
        lines.append("  scheduler: local   # or slurm, with `partition`, and `ssh` from elsewhere")
    return lines + ["  launcher: torchrun"] * uses_torchrun


def _matrix(slurm: Slurm | None, *, is_parallel: bool) -> list[str]:
    if not is_parallel:
        axis = "threads: [1]   # No use of MPI was found. For OpenMP or BLAS, try [1, 2, 4]."
    else:
        axis = "nodes: [1, 2]" if slurm and slurm.nodes > 1 else "ranks_per_node: [1, 2]"
    return ["# One job for each combination.", "matrix:", f"  {axis}", "  # device: [cpu, cuda]"]


def _pytest_benchmarks(
    project: Project, suites: list[PurePosixPath], top: PurePosixPath, folder: Path
) -> list[str]:
    lines, stems = ["benchmarks:"], [suite.stem for suite in suites]
    for suite in suites:
        name = suite.stem if stems.count(suite.stem) == 1 else str(suite.with_suffix(""))
        name = re.sub(r"\W+", "_", name)
        path = os.path.relpath(project.top / suite, folder)
        lines += [f"  - name: {scalar(name)}", f"    pytest: {scalar(path)}"]
    needed = [name for name in _PYTEST_SETTINGS if (project.top / name).is_file()]
    needed += sorted({f"{suite.parts[0]}/**/*.py" for suite in suites if len(suite.parts) > 1})
    files = ", ".join(scalar(str(top / name)) for name in needed)
    return [*lines, "", "# What else the tests need in a job.", f"files: [{files}]"]


def _command_benchmark(program: str) -> list[str]:
    return [
        "benchmarks:",
        f"  - name: {scalar(re.sub(r'[^A-Za-z0-9_]+', '_', program))}",
        f'    command: [{scalar(program)}]   # with arguments: [{program}, "{{cells}}"]',
        "    rounds: 3",
        "    # strong: {cells: 1_000_000}   # the same total at every placement",
        "    # weak: {cells: 500_000}       # this many for each rank",
    ]


def _example_benchmark() -> list[str]:
    return [
        "benchmarks:",
        "  - name: example",
        '    python: suite.py:example   # or  command: [solver, "{size}"]',
        "    strong: {size: 1_000_000}  # the same total at every placement",
        "    max_time: 2s",
    ]
