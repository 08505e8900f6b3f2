"""The text of job.sh. It names no folder, so a copy of the job runs anywhere."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import quote_path
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import JobFolder
from scalewatch.probe.masking import MASK, ORDINARY_SETTING, SECRET_NAME

# For set-up lines, imports and a slow shared file system, on top of what the command may take.
_MARGIN_SECONDS = 120

Lines = Sequence[str] | Callable[[Job], Sequence[str]]
"""A function where they depend on the launcher or the Python, which differ from turn to turn."""

_OPENING = f"""\
# Slurm runs a copy of this file from elsewhere, and starts it in the folder.
if [ -e "$(dirname "$0")/{JobFolder.submission}" ]; then cd "$(dirname "$0")" || exit; fi
job_folder=$PWD
mark() {{ echo "$1 ${{EPOCHREALTIME:-$(date +%s)}} $2" >>"$job_folder/{JobFolder.marks}"; }}
trap 'mark ended $?' EXIT
trap 'exit 143' TERM
mark started "$SLURM_JOB_ID"\
"""
_CHECK = """\
checked() {
    # Only the first word: the rest may hold a token, and this output is published.
    [ "$1" = 0 ] && return
    show_setup
    echo "set-up failed with exit code $1: ${3%%[[:space:]=]*}, in entry $2 of SECTION" >&2
    exit "$1"
}\
"""

# Set-up may fetch a secret and print it, and may fail before there is a Python to mask it.
_HOLD_OUTPUT = f"""\
sw_held=$job_folder/.setup-$$.log
show_setup() {{
    [ -n "$sw_held" ] || return 0
    exec >&198 2>&199 198>&- 199>&-
    (
        set +eux
        shopt -s nocasematch
        sw_text=$(<"$sw_held") && rm "$sw_held"
        sw_names='{SECRET_NAME}'
        sw_ordinary='{ORDINARY_SETTING}'
        for name in $(compgen -v); do
            [[ $name =~ $sw_names && ! "$name=${{!name}}" =~ $sw_ordinary ]] &&
                sw_text=${{sw_text//"${{!name}}"/{MASK}}}
        done
        [ -z "$sw_text" ] || printf '%s\\n' "$sw_text"
    ) 2>/dev/null
    sw_held=
}}
exec 198>&1 199>&2 >"$sw_held" 2>&1
trap 'code=$?; show_setup; [ "$BASH_SUBSHELL" != 0 ] || mark ended $code' EXIT\
"""

_KEEP = "keep_variables"
_KEEPING = f"""\
{_KEEP}() {{
    local sw_each sw_name
    for sw_each; do
        sw_name=${{sw_each%%=*}}
        # What set-up has only added to, such as a search path or flags, stays as it is.
        [[ :${{!sw_name-}}: = *[:\\ ]"${{sw_each#*=}}"[:\\ ]* ]] || export "$sw_each"
    done
}}\
"""


def keeping(env: Mapping[str, str]) -> list[str]:
    """Returns a set-up entry that sets these variables again where earlier ones replaced them."""
    return [shlex.join([_KEEP, *(f"{name}={value}" for name, value in env.items())])] * bool(env)


def time_limit(job: Job) -> float | None:
    """Returns the job's time limit in seconds."""
    if job.cluster.time_limit or job.expected_seconds is None:
        return job.cluster.time_limit
    return job.expected_seconds + _MARGIN_SECONDS


def job_script(job: Job, *, header: Sequence[str] = (), after_setup: Lines = ()) -> str:
    parts = [["#!/bin/bash", *header], [_OPENING], *_work(job, after_setup)]
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _work(job: Job, after_setup: Lines) -> list[list[str]]:
    if not job.turns:
        return [*_preparation(job, after_setup), [_command(job.command)]]
    parts, calls = [], []
    clusters: list[Cluster] = []
    for turn in job.turns:
        if turn.cluster not in clusters:
            clusters.append(turn.cluster)
            own = _preparation(job.model_copy(update={"cluster": turn.cluster}), after_setup)
            # A subshell, so that nothing of one set-up reaches the next. Set-up may change "$@".
            opening = [f"with_setup_{len(clusters)}() (", 'turn=("$@")']
            parts.append([*opening, *chain(*own), 'SCALEWATCH_ELAPSED=$SECONDS "${turn[@]}"', ")"])
        number = clusters.index(turn.cluster) + 1
        calls.append(f"with_setup_{number} {_command(turn.command)} || exit")
    return [*parts, calls]


def _preparation(job: Job, after_setup: Lines) -> list[list[str]]:
    return [
        [*_own_environment(job.cluster), *_variables(job)],
        _setup(job.cluster.setup, of_variant=bool(job.placement.variant)),
        list(after_setup(job) if callable(after_setup) else after_setup),
    ]


def _command(words: Sequence[str]) -> str:
    return " ".join([quote_path(words[0]), *map(shlex.quote, words[1:]), '"$@"'])


def _own_environment(cluster: Cluster) -> list[str]:
    """Puts the programs beside the job's Python, such as mpiexec, within reach."""
    python = sys.executable if cluster.uses_own_python else cluster.python or ""
    if "/" not in python or not (
        cluster.uses_own_python or cluster.launcher or cluster.default_launcher == "mpiexec"
    ):
        return []
    folder = quote_path(str(Path(python).parent))
    # On a cluster the site's MPI comes first. On a single machine, the mpiexec of this
    # environment does, because its mpi4py loads that MPI and no other mpiexec can start it.
    path = f"{folder}:$PATH" if cluster.is_one_machine else f"$PATH:{folder}"
    adding = f"case :$PATH: in *:{folder}:*) ;; *) PATH={path} ;; esac"
    if not cluster.uses_own_python:
        adding = f"if [ -x {folder}/mpiexec ] || [ -x {folder}/torchrun ]; then {adding}; fi"
    return [adding, "export PATH"]


def _variables(job: Job) -> list[str]:
    lines = [f"export {name}={shlex.quote(value)}" for name, value in job.cluster.env.items()]
    if secrets := [name for name in job.secret_names if name.isidentifier()]:
        lines.insert(0, f"unset {' '.join(secrets)}")
    return lines


def _setup(entries: Sequence[str], *, of_variant: bool) -> list[str]:
    if not entries:
        return []
    section = "cluster.setup" + (", with the variant's counted after it" if of_variant else "")
    lines = [_CHECK.replace("SECTION", section), _HOLD_OUTPUT]
    if any(re.search(r"\b(module|ml)\s", entry) for entry in entries):
        # Only login shells define `module`, and neither SSH commands nor services get one.
        lines.append("type module >/dev/null 2>&1 || . /etc/profile")
    if any(entry.startswith(_KEEP) for entry in entries):
        lines.append(_KEEPING)
    number = 0
    for entry in map(str.strip, entries):
        if entry.startswith(_KEEP):
            lines.append(entry)
            continue
        number += 1
        checked = [entry, f"checked $? {number} {shlex.quote(entry)}"]
        # Not `set -e`: it misses `a && b`, says nothing, and breaks many functions.
        trap = f"""trap 'checked $? {number} "$BASH_COMMAND"' ERR"""
        lines += [trap, *checked, "trap - ERR"] if "\n" in entry else checked
    return [*lines, "show_setup", 'cd "$job_folder" || exit']
