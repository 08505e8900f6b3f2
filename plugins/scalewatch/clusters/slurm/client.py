"""Slurm's commands, with their answers parsed and their failures sorted."""

import re
import shlex
from collections.abc import Collection, Sequence

from scalewatch.clusters.folders import shell_of
from scalewatch.clusters.shell import Reply, quote_path
from scalewatch.clusters.slurm import states
from scalewatch.clusters.slurm.own_options import inherited, own_option
from scalewatch.clusters.slurm.partitions import SINFO_FORMAT
from scalewatch.clusters.slurm.policy import POLICY_SCRIPT
from scalewatch.clusters.slurm.settings import SlurmCluster
from scalewatch.clusters.slurm.states import SlurmJob
from scalewatch.model.errors import ClusterError, UnreachableError
from scalewatch.model.folders import JobFolder

_PRELUDE = """\
command -v sbatch >/dev/null || . /etc/profile >/dev/null 2>&1 </dev/null
unset "${!SQUEUE_@}" "${!SACCT_@}" "${!SCANCEL_@}" "${!SINFO_@}"
"""
_NOT_FOUND = 127
_NO_CONFIGURATION = re.compile("Could not establish a configuration source|Unable to process conf")
# Any other complaint of sbatch is a refusal.
_PASSING = re.compile(
    r"Unable to contact|timed out|Zero Bytes|Connection re(fused|set)|temporarily|try again"
    r"|standby mode|[Cc]ommunication.*(failure|error)|Transport endpoint|Unexpected message"
    r"|submissions disabled|[Mm]unge|authentication error|I/O error writing script"
)
# Slurm would fill in a `%j` even in the name of the folder.
_OUTPUT = f'--output="${{PWD//\\%/%%}}/{JobFolder.output}"'
# An sbatch may outlive the process that ran it. Some shared file systems have no flock.
_LOCK = "exec 9>>.sbatch.lock; flock 9 2>/dev/null"


class RefusalError(Exception):
    """sbatch said no."""


class Client:
    def __init__(self, cluster: SlurmCluster) -> None:
        self._shell = shell_of(cluster)
        self._where = "on the login node" if cluster.ssh else "here"
        self.federated = own_option(cluster, "--clusters", "-M") or inherited(
            cluster, "SLURM_CLUSTERS"
        )
        self._scope = f"--clusters={shlex.quote(self.federated)}" if self.federated else ""

    def submit(self, folder: str, options: Sequence[str], secret_names: Collection[str]) -> str:
        """Submits a job and returns its id. Options repeat the script's, to beat SBATCH_*."""
        reply = self._run(
            f"cd {quote_path(folder)} || exit; {_LOCK}\n"
            f"[ -s {JobFolder.slurm_id} ] && exec cat {JobFolder.slurm_id}\n"
            f"answer=$(sbatch --parsable {shlex.join(options)} {_OUTPUT} {JobFolder.script} 9>&-)\n"
            # A bad option exits with 255, which would pass for a failure of SSH.
            "code=$?; [ $code = 0 ] || exit $((code == 255 ? 1 : code))\n"
            f'echo "$answer" | tee {JobFolder.slurm_id}',
            secret_names,
        )
        if number := states.parse_job_id(reply.text):
            return number
        raise _sbatch_failure(reply)

    def test_submit(self, options: Sequence[str]) -> None:
        reply = self._run(f"sbatch --test-only {shlex.join(options)} --wrap=true || exit 1")
        if reply.code:
            raise _sbatch_failure(reply)

    def noted_id(self, folder: str) -> str | None:
        """Returns the id that an sbatch noted in the folder, waiting for one under way."""
        script = f"cd {quote_path(folder)} || exit 0; {_LOCK}; cat {JobFolder.slurm_id}"
        return states.parse_job_id(self._run(script).text)

    def queue(self) -> tuple[list[SlurmJob], int]:
        """The user's jobs, with those that ended in the last minutes, and the cluster's clock."""
        # Not by id: `squeue --jobs` fails if its only id has been purged.
        text = self._checked(
            f'SLURM_TIME_FORMAT=%s squeue {self._scope} --noheader --all --user="$UID" '
            f"--states=all --format='{states.SQUEUE_FORMAT}' && date +%s"
        )
        return states.parse_squeue(text), int(text.split()[-1])

    def accounted(self, selection: str) -> list[SlurmJob] | None:
        """Asks sacct for jobs. Returns None where accounting is off or down."""
        reply = self._run(
            f"SLURM_TIME_FORMAT=%s sacct {self._scope} --noheader --parsable2 --allocations "
            f"--format={states.SACCT_FORMAT} {selection}"
        )
        return None if reply.code else states.parse_sacct(reply.text)

    def partitions(self) -> str:
        return self._checked(
            f"sinfo {self._scope} --noheader --all --exact --format='{SINFO_FORMAT}'"
        )

    def policy(self) -> str | None:
        """Asks for the user's accounts and QOS. Returns None where accounting is off or down."""
        reply = self._shell.run(_PRELUDE + POLICY_SCRIPT.format(scope=self._scope))
        return None if reply.code else reply.text

    def cancel_named(self, names: Collection[str]) -> None:
        # Older releases take one name at a time.
        self._checked(
            " &&\n".join(
                f'scancel {self._scope} --quiet --user="$UID" --name={shlex.quote(name)}'
                for name in names
            )
        )

    def shorten(self, id: str, minutes: int) -> bool:
        """Lowers a waiting job's time limit. False if Slurm will not."""
        update = f"scontrol {self._scope} update JobId={shlex.quote(id)} TimeLimit={minutes}"
        return not self._run(update).code

    def cancel_ids(self, ids: Collection[str]) -> None:
        self._checked(f"scancel {self._scope} --quiet {shlex.join(ids)}")

    def _checked(self, script: str) -> str:
        reply = self._run(script)
        if reply.code:
            raise UnreachableError(f"Slurm does not answer: {reply.complaint}")
        return reply.text

    def _run(self, script: str, secret_names: Collection[str] = ()) -> Reply:
        reply = self._shell.run(_PRELUDE + script, secret_names=secret_names)
        missing = reply.code == _NOT_FOUND and "sacct:" not in reply.errors
        if missing or _NO_CONFIGURATION.search(reply.errors):
            raise ClusterError(
                f"Slurm is not set up {self._where} ({reply.complaint}); run scalewatch on a login "
                "node, or name one in cluster.ssh"
            )
        return reply


def _sbatch_failure(reply: Reply) -> Exception:
    # Unless sbatch itself said no, the job may have got through.
    if not 0 < reply.code < _NOT_FOUND or _PASSING.search(reply.errors):
        return UnreachableError(f"Slurm does not answer: {reply.complaint}")
    return RefusalError(re.sub(r"sbatch: (error: )?", "", reply.complaint))
