"""Which of our environment variables a job gets.

A measured commit is other people's code, and a deployment keeps passwords in its environment
under names that cannot be foreseen. So only what is known to be needed passes.
"""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from scalewatch.probe.masking import has_secret_name

_NEEDED = re.compile(
    r"""
    # The session
    HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_.*|TMP|TEMP|TMPDIR|XDG_.*_(HOME|DIRS?)
    |SCRATCH.*|WORK|PROJECT.*|SYSTEMNAME|NERSC_HOST|KRB5(CCNAME|_CONFIG)
    # Where things are installed
    |.*PATH|.*_(HOME|ROOT|DIR|PREFIX|VERSION|LIB|LIBS|LIBDIR|INC|INCLUDE)|.*ROOT|LD_.*|DYLD_.*
    # Modules
    |MODULE.*|LOADEDMODULES.*|_LMFILES_.*|_*LMOD_.*|_ModuleTable.*|__MODULES_.*|BASH_ENV
    |BASH_FUNC_(_?module.*|ml|spack|_spack_.*)(%%|\(\))|EB(ROOT|VERSION|DEVEL|EXTS|PYTHON|VAR).*
    |SPACK_.*|CRAY.*|PE_.*|TACC_.*|.*_LICENSE_FILE|(APPTAINER|SINGULARITY)(ENV)?_.*
    # Slurm. The rest of SLURM_* describes an enclosing job, and would break a new one.
    |SLURM_(CONF|CONF_SERVER|MPI_TYPE|CLUSTERS|HINT)
    |SBATCH_(ACCOUNT|PARTITION|QOS|RESERVATION|CONSTRAINT|HINT)
    # MPI and networks, without the variables of an enclosing launch
    |MPI(CH|R|4PY|CC|CXX|EXEC)?(_.*)?|OMPI_(MCA_.*|ALLOW_.*|CC|CXX|FC)|(PRTE|PMIX)_MCA_.*|OPAL_.*
    |(HYDRA|I_MPI|MV2|MVP|PSP|PSM2|PSM3|UCX|UCC|FI|HWLOC|NCCL|RCCL|GLOO)_.*
    # Devices and numerical libraries
    |(CUDA|CUDNN|CUBLAS|NVIDIA|NVCC|NVHPC|ROCM|ROCR|HIP|HSA|MIOPEN|GPU|TORCH|PYTORCH)_.*
    |(OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|NUMEXPR|VECLIB|MALLOC)_.*
    # Compilers
    |CC|CXX|CPP|FC|F77|F90|AR|LD|CUDACXX|.*FLAGS|(CMAKE|CCACHE|PKG_CONFIG)_.*
    |MACOSX_DEPLOYMENT_TARGET
    # Python and package managers
    |PYTHON.*|VIRTUAL_ENV|(PIP|UV|CONDA|MAMBA|PYENV|CARGO|RUSTUP|JULIA)_.*
    |(?i:(https?|ftp|all|no)_proxy)|SSL_CERT_FILE|(REQUESTS|CURL)_CA_BUNDLE
    """,
    re.VERBOSE,
)
_OURS = re.compile(r"_*(AIRFLOW|SCALEWATCH)")
_PASSWORD_IN_URL = re.compile(r"://[^/\s]*@")
# In Lua and in Tcl, where options such as `-d ,` may come first.
_SET_BY_A_MODULE = re.compile(
    r"""\b(?:setenv|pushenv|(?:prepend|append)[-_]path)(?:\s+-\S+(?:\s+\W+(?=\s))?)*[\s({"']+(\w+)"""
)


def job_environment(
    *,
    secret_names: Collection[str] = (),
    passed: Collection[str] = (),
    source: Mapping[str, str] = os.environ,
) -> dict[str, str]:
    """Picks the variables that a job inherits.

    `passed` adds names or globs, but never Airflow's, scalewatch's or the named secrets.
    """
    of_modules = _set_by_modules(source.get("_LMFILES_", ""))
    return {
        name: value
        for name, value in without_our_secrets(source).items()
        if name not in secret_names
        and (_is_needed(name, value, of_modules) or any(fnmatchcase(name, glob) for glob in passed))
    }


def without_our_secrets(source: Mapping[str, str] = os.environ) -> dict[str, str]:
    return {name: value for name, value in source.items() if not _OURS.match(name)}


def _is_needed(name: str, value: str, of_modules: Collection[str]) -> bool:
    return bool(name in of_modules or _NEEDED.fullmatch(name)) and not (
        has_secret_name(name) or _PASSWORD_IN_URL.search(value)
    )


@cache
def _set_by_modules(files: str) -> frozenset[str]:
    """Names the variables that the loaded modules set.

    The job sees those modules as loaded, so its own `module load` may not set them again.
    """
    names: set[str] = set()
    for file in filter(None, files.split(":")):
        with suppress(OSError):
            names.update(_SET_BY_A_MODULE.findall(Path(file).read_text(errors="replace")))
    return frozenset(names)
