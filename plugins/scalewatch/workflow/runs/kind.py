"""Defines a kind of run: what it takes, which stages it goes through, and how it ends.

A command loops over the stages, and a DAG has a task for each. Functions are named by their
import path, because some take a second to import and most tasks need only one.
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Self

from pydantic import BaseModel, ConfigDict, field_validator

from scalewatch.history.mirror import ONLY_FOR_TRIES
from scalewatch.model.errors import InputError
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.revision import is_working_tree
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.runs.checks import check_placements
from scalewatch.workflow.runs.ending import Line
from scalewatch.workflow.runs.run import Run, create_run, resolve_commits
from scalewatch.workflow.runs.traits import KINDS, Traits


class Request(BaseModel):
    """What somebody asks of a run. Fields that `Run` has too become the run's."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")

    commit: str | None = None
    base: str | None = None
    benchmarks: tuple[str, ...] = ()
    nodes: tuple[int, ...] = ()
    variants: tuple[str, ...] = ()

    @field_validator("variants")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        """Refuses what cannot be run, and turns refs into hashes.

        The result is what an interrupted run is known by.
        """
        self.check_placements(study_file)
        commit, base = resolve_commits(home, study_file.study, self.commit, self.base)
        return self.but(commit=commit, base=base)

    def check_placements(self, study_file: StudyFile) -> None:
        check_placements(study_file.under(self.variants), self.benchmarks, self.nodes)

    def but(self, **changes: object) -> Self:
        return self.model_validate(dict(self) | changes)

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls.model_validate(run.request)


@dataclass(frozen=True)
class Split:
    """Divides a stage: `function(run)` lists its parts, each with a `key` and a `label`."""

    name: str
    function: str
    is_fixed: bool = False
    """The parts are known once the run is open, whatever the earlier stages find."""


@dataclass(frozen=True)
class JobStage:
    """Works on the cluster: `function(run)` yields jobs, or `function(run, key)` for each part."""

    name: str
    function: str
    split: Split | None = None
    is_one_order: bool = False
    """It has nothing left to do once the order of its first job is finished."""


@dataclass(frozen=True)
class StoreStage:
    """Stores what the jobs before it found, even if some were given up.

    `function(run)` may return the ids of findings to bisect.
    """

    name: str
    function: str


Stage = JobStage | StoreStage


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    """Its key in `KINDS`."""
    id_prefix: str = ""
    """Starts the ids of a command's runs, where the name does not."""
    request: type[Request]
    stages: Callable[[Study], Sequence[Stage]]
    ending: str
    """A function of the run that returns its `Ending`."""
    traits: Traits
    prepare: str | None = None
    """A function of the run that is called whenever it is opened, and may refuse it.

    It may return lines that say what lies ahead.
    """
    dry_run: str | None = None
    """A function of the home, the study file and a request, whose lines say what that takes."""

    def open(
        self, home: Home, study_file: StudyFile, run_id: str, request: Request
    ) -> tuple[Run, Sequence[Line]]:
        """Opens the run with that id, or finds it open. The lines say what lies ahead."""
        if not RunFolder.of(home, study_file.study.name, run_id).run.exists():
            request = request.resolved(home, study_file)
        return self.open_resolved(home, study_file, run_id, request)

    def open_resolved(
        self, home: Home, study_file: StudyFile, run_id: str, request: Request
    ) -> tuple[Run, Sequence[Line]]:
        is_a_try = is_working_tree(request.commit) or is_working_tree(request.base)
        if is_a_try and not self.traits.takes_working_tree:
            raise InputError(ONLY_FOR_TRIES)
        asked = request.model_dump(mode="json")
        shared = {name: value for name, value in request if name in Run.model_fields}
        run = create_run(home, study_file, run_id, kind=self.name, request=asked, **shared)
        try:
            outlook = resolve_name(self.prepare)(run) if self.prepare else None
        except InputError:
            if not run.files.jobs():  # It would show as unfinished for ever.
                shutil.rmtree(run.folder)
            raise
        return run, outlook or ()


def kind_of(run: Run) -> Kind:
    kind: Kind = resolve_name(KINDS[run.kind])
    return kind
