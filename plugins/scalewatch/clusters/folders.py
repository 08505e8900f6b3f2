"""Job folders and builds on a cluster that is reached through a shell.

Without `ssh` or `workdir` a job runs in its own folder. Otherwise it runs in a copy.
"""

import io
import os
import shlex
import shutil
import time
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from scalewatch.clusters.marks import Marks
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import LocalShell, Reply, Shell, quote_path
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ClusterError, UnreachableError
from scalewatch.model.folders import JobFolder
from scalewatch.model.home import Home
from scalewatch.model.names import file_name
from scalewatch.probe.files import write_atomically
from scalewatch.probe.results import RESULTS_FOLDER

DEFAULT_WORKDIR = "~/scalewatch-work"
_COMPLETE_FILE = ".complete"
_FETCHED = (RESULTS_FOLDER, JobFolder.output, JobFolder.marks)
_OF_THE_HOME = (JobFolder.submission, JobFolder.ending, JobFolder.owner, JobFolder.script)
_TRANSFER_SECONDS = 1800
_TAIL_BYTES = 4096
_MOST_READ = 8 * 10**6
_MISSED = "missed"
_REMOUNT_SECONDS = 1800


def shell_of(cluster: Cluster) -> Shell:
    if not cluster.ssh:
        return LocalShell(cluster.pass_env)
    from scalewatch.clusters.ssh import SshShell

    return SshShell(cluster.ssh)


def working_folder(job: Job) -> str:
    workdir = _workdir(job.cluster)
    return f"{workdir}/jobs/{job.name}" if workdir else str(job.folder)


def needs_the_homes_path(job: Job) -> bool:
    """Says whether the job runs in the home itself, where its builds are too."""
    return job.cluster.runs_in_folders and not _workdir(job.cluster)


def read_from(file: Path, offset: int = 0) -> bytes:
    """Reads a bounded part of a file.

    A negative offset counts from the end. A job may print more than fits in memory.
    """
    try:
        with file.open("rb") as opened:
            opened.seek(offset if offset >= 0 else max(0, file.stat().st_size + offset))
            return opened.read(_MOST_READ)
    except FileNotFoundError:
        return b""


def _workdir(cluster: Cluster) -> str | None:
    workdir = cluster.workdir or (DEFAULT_WORKDIR if cluster.ssh else None)
    if workdir is None:
        return None
    return str(PurePosixPath("~", workdir.removeprefix("~/") if workdir != "~" else ""))


class Folders:
    def __init__(self, home: Home, cluster: Cluster, state_folder: Path) -> None:
        self._home, self._cluster = home, cluster
        self._shell = shell_of(cluster)
        self._output_pace = Pace(state_folder / "output-pace.json", burst=10, period=1, shortest=0)
        self.file_pace = (
            Pace(state_folder / "file-pace.json", burst=20, period=5, shortest=0.25)
            if cluster.ssh
            else None
        )

    def send(self, job: Job, script: str) -> None:
        write_atomically(job.files.script, script, mode=0o777)
        if not _workdir(job.cluster):
            return
        import tarfile

        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1, dereference=True) as tar:
            for entry in sorted(job.folder.iterdir()):
                if not entry.name.startswith("."):
                    tar.add(entry, entry.name)
        folder = quote_path(working_folder(job))
        self._run(
            f"mkdir -p {folder} && cd {folder} && tar -xzmof -",
            f"cannot copy the job to {working_folder(job)}; check cluster.workdir",
            packed.getvalue(),
        )

    def fetch(self, job: Job) -> None:
        if not _workdir(job.cluster):
            return
        import tarfile

        # tar also fails for one unreadable or growing file, which must not cost the others.
        reply = self._run(
            f"cd {quote_path(working_folder(job))} || {{ printf {_MISSED}; exit 0; }}\n"
            f"set --; for f in {' '.join([*_FETCHED, *map(_quoted_glob, job.output_files)])}; do\n"
            '[ ! -e "$f" ] || set -- "$@" "$f"; done\n'
            '[ $# = 0 ] || tar -czf - -- "$@" || true',
            f"cannot read the results in {working_folder(job)}",
        )
        if reply.output == _MISSED.encode():
            _wait_for_remount(job)
            return
        if not reply.output:
            return
        try:
            with tarfile.open(fileobj=io.BytesIO(reply.output)) as tar:
                # By hand, and only plain files: Debian 12's Python has no extraction filters.
                for member in tar:
                    parts = member.name.split("/")
                    wanted = member.isfile() and _is_fetched(job, parts)
                    if wanted and (content := tar.extractfile(member)):
                        file = job.folder.joinpath(*parts)
                        file.parent.mkdir(parents=True, exist_ok=True)
                        with file.open("wb") as copy:
                            shutil.copyfileobj(content, copy)
        except (tarfile.TarError, EOFError) as error:
            raise UnreachableError(f"the results of {job.name} arrived damaged: {error}") from None

    def read_marks(self, jobs: Sequence[Job]) -> dict[str, Marks]:
        return {name: Marks.parse(text) for name, text in self.tails(jobs, JobFolder.marks).items()}

    def tails(self, jobs: Sequence[Job], name: str) -> dict[str, str]:
        """The end of one file of each job, by the job's name. It is empty for a missing file."""
        files = [f"{working_folder(job)}/{name}" for job in jobs]
        if self._cluster.ssh and jobs:
            script = "\n".join(
                f"f={quote_path(file)}\n"
                f"[ -e \"$f\" ] && tail -c {_TAIL_BYTES} \"$f\" | tr -d '\\0'; printf '\\0'"
                for file in files
            )
            contents = self._run(script, "cannot read the jobs' files").output.split(b"\0")
        else:
            contents = [read_from(Path(file).expanduser(), -_TAIL_BYTES) for file in files]
        return {
            job.name: content.decode(errors="replace")
            for job, content in zip(jobs, contents, strict=False)
        }

    def read_output(self, job: Job, offset: int) -> bytes:
        file = f"{working_folder(job)}/{JobFolder.output}"
        if not self._cluster.ssh:
            return read_from(Path(file).expanduser(), offset)
        if not self._output_pace.due():
            return b""
        self._output_pace.spend()
        script = f"tail -c +{offset + 1} {quote_path(file)} | head -c {_MOST_READ}"
        return self._shell.run(script).output

    def remove(self, job: Job) -> None:
        if _workdir(job.cluster):
            folder = working_folder(job)
            self._run(f"rm -rf {quote_path(folder)}", f"cannot remove {folder}")

    def builds_folder(self) -> str:
        root = _workdir(self._cluster) or self._home.path
        # Clusters that share a file system may not share an architecture.
        folder = f"{root}/builds/{file_name(self._cluster.name)}"
        return folder if self._cluster.ssh else str(Path(folder).expanduser())

    def existing_builds(self, prefixes: Collection[str]) -> set[str]:
        if not self._cluster.ssh:
            return {prefix for prefix in prefixes if _touch_if_complete(prefix)}
        listed = list(prefixes)
        script = "\n".join(
            f"f={quote_path(f'{prefix}/{_COMPLETE_FILE}')}\n"
            f'if [ -e "$f" ]; then touch -c "$f"; echo {number}; fi'
            for number, prefix in enumerate(listed)
        )
        found = self._run(script, "cannot list the builds").text.split() if listed else []
        return {listed[int(number)] for number in found}

    def _run(self, script: str, failure: str, data: bytes = b"") -> Reply:
        reply = self._shell.run(script, data=data, timeout=_TRANSFER_SECONDS)
        if reply.code:
            raise ClusterError(f"{failure}: {reply.complaint}")
        return reply


def _quoted_glob(glob: str) -> str:
    return "".join(sign if sign in "*?" else shlex.quote(sign) for sign in glob)


def _is_fetched(job: Job, parts: Sequence[str]) -> bool:
    """Tells whether a file was asked for. None may replace the files that hold the job's state."""
    if ".." in parts or parts[0] in _FETCHED:
        return ".." not in parts
    if not parts[0] or parts[0].startswith(".") or parts[0] in _OF_THE_HOME:
        return False
    globs = (PurePosixPath(glob.replace("[", "[[]")).parts for glob in job.output_files)
    return any(len(glob) <= len(parts) and all(map(fnmatchcase, parts, glob)) for glob in globs)


def _wait_for_remount(job: Job) -> None:
    """Treats a missing file system as an outage.

    Login nodes lose a scratch file system now and then, while the results lie safe on it.
    """
    first_missed = job.files.missed
    if not first_missed.exists():
        first_missed.touch()
    if time.time() - first_missed.stat().st_mtime < _REMOUNT_SECONDS:
        raise UnreachableError(f"cannot enter {working_folder(job)}")


def _touch_if_complete(prefix: str) -> bool:
    try:
        os.utime(Path(prefix, _COMPLETE_FILE).expanduser())
    except FileNotFoundError:
        return False
    return True
