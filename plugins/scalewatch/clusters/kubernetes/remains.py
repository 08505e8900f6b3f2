"""What is kept of a Job that has been deleted."""

from pydantic import BaseModel

from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.probe.files import write_atomically


class Remains(BaseModel):
    """Saved before the Job is deleted, so that a crash in between loses nothing."""

    status: JobStatus
    namespace: str
    pods: list[str]

    def save(self, job: Job) -> None:
        write_atomically(job.files.kubernetes_remains, self.model_dump_json())

    @classmethod
    def load(cls, job: Job) -> "Remains | None":
        file = job.files.kubernetes_remains
        return cls.model_validate_json(file.read_bytes()) if file.exists() else None
