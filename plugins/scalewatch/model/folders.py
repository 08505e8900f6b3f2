"""The files in a run's folder and in a job's. The probe names those that it reads and writes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import overload

from scalewatch.model.errors import InputError
from scalewatch.model.home import RUN_KEYS, Home
from scalewatch.model.names import digest, file_name
from scalewatch.probe.ownership import MARK, Ours, json_with, mark


@dataclass(frozen=True)
class _Entry:
    """Gives its name on the class, for scripts, and its path on an instance."""

    name: str

    @overload
    def __get__(self, folder: None, _: type) -> str: ...
    @overload
    def __get__(self, folder: "RunFolder | JobFolder", _: type) -> Path: ...
    def __get__(self, folder: "RunFolder | JobFolder | None", _: type) -> str | Path:
        return folder.path / self.name if folder else self.name


@dataclass(frozen=True)
class JobFolder:
    """HOME/jobs/STUDY/RUN/JOB. Names that start with a dot are never sent to the cluster."""

    path: Path

    submission = _Entry("submission.json")
    order = _Entry("order.json")
    benchmarks = _Entry("benchmarks")
    script = _Entry("job.sh")
    owner = _Entry("task.json")  # The Airflow task that waits for it.
    tried = _Entry(".tried")  # From just before a submission that may get through.
    slurm_id = _Entry(".slurm-id")
    status = _Entry(".status.json")
    marks = _Entry("marks.log")
    output = _Entry("output.log")
    kubernetes_remains = _Entry(".kubernetes.json")
    nodes_busy = _Entry(".nodes-busy")
    fetch_lock = _Entry(".fetch.lock")
    missed = _Entry(".missed")  # Since when its copy on the cluster cannot be entered.
    interrupted = _Entry("interrupted")
    ending = _Entry("ending.json")

    @classmethod
    def at(cls, home: Home, reference: str) -> "JobFolder":
        """Finds the folder in this home. Release 1 wrote references as absolute paths."""
        return cls(home.jobs.joinpath(*Path(reference).parts[-3:]))

    @property
    def reference(self) -> str:
        """Names the folder wherever the home is."""
        return "/".join(self.path.parts[-3:])

    @property
    def run(self) -> "RunFolder":
        return RunFolder(self.path.parent)


@dataclass(frozen=True)
class RunFolder:
    """HOME/jobs/STUDY/RUN."""

    path: Path

    lock = _Entry(".lock")
    run = _Entry("run.json")
    benchmarks = _Entry("benchmarks")
    backfill_plan = _Entry("backfill.json")
    bisection_start = _Entry("bisection-start.json")
    bisection = _Entry("bisection.json")
    blind_spots = _Entry("blind-spots.txt")  # What an adaptive backfill could have missed.
    detected = _Entry("detected.json")
    trial = _Entry("trial")  # A home of its own, for the rows of a trial.
    not_tried = _Entry("not-tried.txt")  # The sizes that the cluster could not give.
    stopped = _Entry("stopped")  # Why the budget allowed no further job.
    finished = _Entry("finished")  # It will start no more jobs.
    telling = _Entry("telling")  # Its command has yet to send the messages and write the report.

    @classmethod
    def of(cls, home: Home, study: str, run_id: str) -> "RunFolder":
        return cls(home.jobs / file_name(study) / file_name(run_id))

    @classmethod
    def at(cls, home: Home, reference: str) -> "RunFolder":
        """Finds the folder in this home. Release 1 wrote references as absolute paths."""
        return cls(home.jobs.joinpath(*Path(reference).parts[-2:]))

    @classmethod
    def all_in(cls, home: Home) -> list["RunFolder"]:
        """Lists scalewatch's own. The home may be a folder that had a `jobs/` already."""
        paths = home.jobs.glob("*/[!.]*/")
        return [cls(path) for path in paths if _RUNS.recognises(home.jobs, path)]

    @property
    def is_removable(self) -> bool:
        return _RUNS.owns(self.path.parents[1], self.path)

    def create(self) -> None:
        """Makes the folder, unless it is there. One that is somebody else's is refused."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not any(self.path.iterdir()):
            mark(self.path)
        elif not (self.path / MARK).exists() and not _RUNS.recognises(
            self.path.parents[1], self.path
        ):
            raise InputError(f"{self.path} was not made by scalewatch; give the run another id")

    @property
    def reference(self) -> str:
        """Names the folder wherever the home is."""
        return "/".join(self.path.parts[-2:])

    @property
    def home(self) -> Home:
        return Home(self.path.absolute().parents[2])

    def job(self, name: object) -> JobFolder:
        return JobFolder(self.path / str(name))

    def jobs(self) -> list[JobFolder]:
        files = self.path.glob(f"[!.]*/{JobFolder.submission}")
        return [JobFolder(file.parent) for file in sorted(files)]

    def probe(self, version: str) -> Path:
        return self.path / f"probe-{version}.pyz"

    def build_outcome(self, build: str) -> Path:
        return self.path / "builds" / build

    def build_edition(self, commit: str, variant: str) -> Path:
        """Holds what a rebuild has added to the name of the commit's build."""
        return self.path / "builds" / f"edition-{digest(commit, variant)}"

    def revision(self, name: str) -> Path:
        return self.path / "revisions" / name

    def packages(self, key: str) -> Path:
        return self.path / "packages" / key

    def compilers_checked(self, builds: str) -> Path:
        return self.path / "builds" / f"checked-{builds}"

    def recorded(self, first_job: object) -> Path:
        """Marks that the store has all the rows of that job's order."""
        return self.path / "recorded" / str(first_job)

    def confirmed(self, placement_key: str) -> Path:
        return self.path / f"confirmed-{placement_key}.json"

    def all_confirmed(self) -> list[Path]:
        return sorted(self.path.glob(self.confirmed("*").name))

    def bisection_ends(self, generation: int) -> Path:
        return self.path / f"bisection-ends-{generation}.json"

    def backfill_stage(self, stage: str, generation: int) -> Path:
        """Keeps what a stage of a backfill read from the store, which its own launches change."""
        return self.path / f"backfill-{stage}-{generation}.json"

    def salvaged(self, job_count: int) -> Path:
        return self.path / f"salvaged-{job_count}"

    def tuning_stopped(self, job_number: int) -> Path:
        return self.path / f"stopped-after-{job_number}"


def _is_a_run(path: Path) -> bool:
    """Recognises a folder without a mark by its run, its operator's jobs or how it was begun."""
    folder = RunFolder(path)
    if run := json_with(folder.run, *RUN_KEYS):
        study = run["study"].get("name") if isinstance(run["study"], dict) else None
        return (file_name(str(study)), file_name(str(run["id"]))) == path.parts[-2:]
    if re.fullmatch(r"[a-z]+-\d{8}T\d{6}-[0-9a-f]{8}", path.name):
        return folder.telling.exists()
    if {entry.name for entry in path.iterdir()} == {RunFolder.lock, RunFolder.benchmarks}:
        return True
    return any(
        json_with(job.submission, "name", "cluster", "placement", "command")
        for job in folder.jobs()
    )


_RUNS = Ours(is_signed=_is_a_run)
