"""The text of a first study, and of its benchmark, from what the repository holds."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from scalewatch.cli.first_study.entries import EXAMPLE, command_entry, scalar, suite_entries
from scalewatch.cli.first_study.project import Project
from scalewatch.cli.first_study.recipes import Recipe, recipe_for
from scalewatch.cli.first_study.slurm import Slurm, slurm_here
from scalewatch.packages.declared import USUAL_FILES, RequirementsError, read_file

_SHARE_OF_A_RANK = "own = range(benchmark.comm.rank, size, benchmark.comm.size)"
_SUITE = '''\
"""Each function here is started on every rank. It needs no import from scalewatch."""
{imports}

def example(benchmark, size):
    {share}  # Set-up is not timed.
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


def draft_for(project: Project, folder: Path) -> Draft | None:
    """Drafts the study that will lie in `folder`, unless the project shows nothing to go by."""
    recipe, library = recipe_for(project), project.library()
    top = PurePosixPath(os.path.relpath(project.top, folder.resolve()))
    entries = suite_entries(project, folder.resolve())
    if not (recipe or entries.lines or library):
        return None
    program = recipe.program if recipe and not entries.lines else None
    uses_mpi = project.uses_mpi() if not recipe or recipe.uses_mpi is None else recipe.uses_mpi
    uses_torchrun = not (uses_mpi or program) and project.uses_torch_ranks()
    slurm, suite = slurm_here(), None
    if program:
        entries = command_entry(project, program, folder.resolve())
    elif not entries.lines:
        entries = EXAMPLE
        share = _SHARE_OF_A_RANK if uses_mpi else "own = range(size)"
        suite = _SUITE.format(imports=f"\nimport {library.name}\n" if library else "", share=share)
    found = [recipe.system if recipe else "Python code"]
    found += ["MPI"] * uses_mpi + ["torch.distributed"] * uses_torchrun + entries.found
    benchmarks = ["benchmarks:", *entries.lines]
    if entries.files or folder.resolve() == project.top:
        files = ", ".join(map(scalar, entries.files))
        benchmarks += ["", "# Globs of what else the jobs need.", f"files: [{files}]"]
    advice = "\n".join([*(recipe.advice if recipe else ()), *entries.advice])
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
        "# The code under test. The history is of commits; `run --trial` takes the working tree.",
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
