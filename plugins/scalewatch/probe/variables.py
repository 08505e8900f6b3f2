"""The one list of variables that a rank gets, and how it gets past launchers and wrappers.

The driver puts its own settings on each rank's command line. The job's variables may hold
secrets, so launchers get only their names. A container round a command is given both again.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_OF_ONE_NODE = re.compile(
    r"""_|PWD|OLDPWD|SHLVL|HOST|HOSTNAME|DISPLAY|TMPDIR|XDG_(RUNTIME_DIR|SESSION_.*)|KRB5CCNAME
    |(SSH|SLURM|SLURMD|PBS|LSB|FLUX|PMI|PMIX|PRTE|OMPI)_.*""",
    re.VERBOSE,
)
_OF_THE_RANK = re.compile(
    r"(LOCAL_|GROUP_|NODE_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|SCALEWATCH_.*|LD_PRELOAD"
    r"|\w+_VISIBLE_DEVICES|CUDA_DEVICE_ORDER"
)


def for_all_nodes(names: Iterable[str]) -> list[str]:
    """Leaves out the variables that describe the first node, or that the launcher owns."""
    return [name for name in names if name.isidentifier() and not _OF_ONE_NODE.fullmatch(name)]


def for_containers(names: Iterable[str], own_folders: Iterable[str]) -> dict[str, str]:
    """Gives what has Apptainer or Singularity set these variables of ours within their image.

    Of a search path, the image gets only the entries within `own_folders`, before its own.
    """
    given: Mapping[str, str] = os.environ
    ours, variables = tuple(filter(None, own_folders)), {}
    for name in given.keys() & {*names, *SEARCH_PATHS, *filter(_OF_THE_RANK.fullmatch, given)}:
        value, inner = given[name], "PREPEND_PATH" if name == "PATH" else name
        chosen = given.get(f"APPTAINERENV_{inner}") or given.get(f"SINGULARITYENV_{inner}")
        if name in SEARCH_PATHS:
            entries = [each for each in value.split(":") if each.startswith(ours)]
            behind = chosen or ("" if name == "PATH" else f"${name}")
            if entries:
                variables[inner] = ":".join(filter(None, [*entries, behind]))
        elif not (chosen or re.search(r"[$`\\]", value)):  # They would be read as by a shell.
            variables[inner] = value
    prefixes = ("APPTAINERENV_", "SINGULARITYENV_")
    return {prefix + name: value for prefix in prefixes for name, value in variables.items()}
