"""A job's folder on its way into the pods: one archive, cut into Secrets that the Job owns."""

import gzip
import io
import json
import secrets
import tarfile
from dataclasses import dataclass
from itertools import groupby

from scalewatch.clusters.kubernetes.settings import settings_of
from scalewatch.clusters.script import job_script, time_limit
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ClusterError
from scalewatch.probe.description import DESCRIPTION_FILE, JobDescription
from scalewatch.probe.pods.pod import PART_PREFIX, SETTINGS_FILE, SETUP_SCRIPT
from scalewatch.probe.zipapp import ARCHIVE_FILE, probe_archive

LARGEST_BUNDLE = 32 * 10**6
FEWEST_PARTS = 3
"""The unpacker, and a folder that holds little but the probe."""
_LARGEST_FOLDER = 10 * LARGEST_BUNDLE
_PART_BYTES = 10**6  # A Secret holds 1 MiB.
_FINDS_PODRUN = ["PATH=$PATH:${job_folder%/*}/bin"]


@dataclass(frozen=True)
class Stage:
    """One container. Those of a pod run in turn, on the same node and the same devices."""

    image: str
    launches: tuple[int, int] | None = None
    """From and up to which of the job's launches. Default: all."""


def script_of(job: Job) -> str:
    return job_script(job, after_setup=_FINDS_PODRUN)


def stages_of(job: Job) -> list[Stage]:
    """Lists a job's containers: several where it interleaves commits that each have an image."""
    template = settings_of(job).image or ""
    if "{commit}" not in template:
        return [Stage(template)]
    commits = []
    if (job.folder / DESCRIPTION_FILE).exists():
        launches = JobDescription.read(job.folder).launches
        commits = [launch.code.commit if launch.code else job.commit for launch in launches]
    stages, start = [], 0
    for commit, stretch in groupby(commits or [job.commit]):
        if commit is None:
            raise ClusterError(f"the image {template} needs a commit; give the study a `source`")
        stop = start + len(list(stretch))
        stages.append(
            Stage(template.replace("{commit}", commit), (start, stop) if commits else None)
        )
        start = stop
    return stages


def parts_of(job: Job) -> list[dict[str, bytes]]:
    """The files of each Secret."""
    settings = {
        "key": secrets.token_hex(16),
        "time_limit": time_limit(job),
        "stages": [stage.launches for stage in stages_of(job)],
    }
    packed = _pack(job)
    # It unpacks the other parts, so it must fit in one Secret. The ranks run the folder's copy.
    unpacker = probe_archive(with_bytecode=False)
    return [
        {ARCHIVE_FILE: unpacker, SETTINGS_FILE: json.dumps(settings).encode()},
        *(
            {f"{PART_PREFIX}{start // _PART_BYTES:03}": packed[start : start + _PART_BYTES]}
            for start in range(0, len(packed), _PART_BYTES)
        ),
    ]


def _pack(job: Job) -> bytes:
    """Packs the job's files.

    The same bytes each time, since a retry may add the parts that a first try left out.
    """
    entries = [entry for entry in sorted(job.folder.iterdir()) if not entry.name.startswith(".")]
    plain = io.BytesIO()

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if plain.tell() + member.size > _LARGEST_FOLDER:
            raise _too_large(f"more than {_LARGEST_FOLDER / 1e6:.0f} MB before compression")
        # Debian 12's Python 3.11.2 has no TarInfo.replace.
        member.mtime, member.mode = 10**9, member.mode | 0o600
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(fileobj=plain, mode="w", dereference=True) as archive:
        for entry in entries:
            archive.add(entry, entry.name, filter=anonymous)
        setup = script_of(job.model_copy(update={"command": ("true",)})).encode()
        member = tarfile.TarInfo(SETUP_SCRIPT)
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup))
    packed = gzip.compress(plain.getbuffer(), compresslevel=6, mtime=0)
    if len(packed) > LARGEST_BUNDLE:
        raise _too_large(f"{len(packed) / 1e6:.0f} MB")
    return packed


def _too_large(size: str) -> ClusterError:
    return ClusterError(
        f"the job's files take {size}, and at most {LARGEST_BUNDLE / 1e6:.0f} MB can be sent to a "
        "pod; put data on a volume claim, name fewer `files`, or build an image for each commit"
    )
