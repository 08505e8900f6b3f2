"""What the cluster has of a job once it has ended: nothing, since its Job is deleted at once."""

from collections.abc import Collection
from pathlib import Path

from scalewatch.clusters.folders import read_from
from scalewatch.clusters.kubernetes.api import Api
from scalewatch.clusters.kubernetes.harvest import harvest
from scalewatch.clusters.kubernetes.objects import list_jobs
from scalewatch.clusters.kubernetes.remains import Remains
from scalewatch.clusters.kubernetes.settings import settings_of
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ClusterError


class PodFiles:
    def __init__(self, api: Api, state_folder: Path) -> None:
        self._api = api
        self._output_pace = Pace(state_folder / "output-pace.json", burst=2, period=10)

    def fetch(self, job: Job) -> None:
        """Fetches the results' energy. The results themselves came with the log."""
        if (prometheus := settings_of(job).prometheus) and (remains := Remains.load(job)):
            from scalewatch.clusters.kubernetes.dcgm import fill_in_energy

            fill_in_energy(job, prometheus, remains)

    def read_output(self, job: Job, offset: int) -> bytes:
        if self._output_pace.due():
            self._output_pace.spend()
            if found := list_jobs(self._api, job.home)[0].get(job.name):
                harvest(self._api, job, found)
        return read_from(job.files.output, offset)

    def remove(self, job: Job) -> None:
        self._api.delete("jobs", job.name)

    def builds_folder(self) -> str:
        raise ClusterError(
            "pods keep no builds; build an image for each commit and name it in cluster.image"
        )

    def existing_builds(self, prefixes: Collection[str]) -> set[str]:
        return set()
