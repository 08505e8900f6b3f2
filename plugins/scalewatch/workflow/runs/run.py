"""Opens a run: one pass of a study at one commit. Its folder keeps what later steps need."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.records import HeadRecord
from scalewatch.model.revision import WORKING_TREE, hash_of, is_working_tree
from scalewatch.model.wording import short
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.study.benchmark import Occasion
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.runs import shipped_files
from scalewatch.workflow.runs.traits import KINDS, Traits


class Run(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    home: Home = Field(exclude=True)
    study: Study
    """As it stood when the run began, so that editing the file disturbs no running study."""
    id: str
    kind: str
    """A key of `KINDS`. What depends on it asks the `traits`."""
    request: dict[str, Any] = {}
    """What its kind's `Request` is read back from."""
    study_path: str = "STUDY"
    """As it was given, for the commands that its ending suggests."""
    commit: str | None
    base: str | None = None
    pull_request: int | None = None
    pull_request_head: str | None = None
    occasion: Occasion | None = None
    benchmarks: tuple[str, ...] = ()
    nodes: tuple[int, ...] = ()
    variants: tuple[str, ...] = ()
    """All three narrow the plan. Empty means all."""
    cases: tuple[str, ...] = ()
    """Where it repeats what failed, the `case_id` of each."""
    base_variant: str | None = None
    """What the only one of `variants` is judged against, where the run compares variants."""
    started_at: datetime
    directory: str = "."
    """The study's folder within the copy of the benchmark files."""
    generation: int = 0
    """Part of each job's name. Raising it measures afresh."""

    @classmethod
    def load(cls, folder: Path | str) -> "Run":
        """Reads the run in a folder, which also decides its home."""
        files = RunFolder(Path(folder))
        stored = json.loads(files.run.read_bytes()) | {"home": {"path": str(files.home.path)}}
        if stored.get("trial"):  # Before trials were a kind. Its rows must not reach the store.
            stored["kind"] = "trial"
        return cls.model_validate_json(json.dumps(stored))

    @classmethod
    def find(cls, reference: str) -> "Run":
        """Reads the run that one task has passed to another."""
        folder = RunFolder.at(Home.find(), reference)
        if not folder.run.exists():
            raise InputError(
                f"the folder of run {reference} has been pruned, so its tasks cannot be repeated; "
                "trigger a new run"
            )
        return cls.load(folder.path)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def files(self) -> RunFolder:
        return RunFolder.of(self.home, self.study.name, self.id)

    @property
    def folder(self) -> Path:
        return self.files.path

    @property
    def rows_home(self) -> Home:
        """Returns the home whose store gets its rows. A run that is not stored has its own."""
        return self.home if self.traits.is_stored else Home(self.files.trial)

    @property
    def traits(self) -> Traits:
        traits: Traits = resolve_name(KINDS[self.kind]).traits
        return replace(traits, is_stored=False, notifies=False) if self.has_working_tree else traits

    @property
    def has_working_tree(self) -> bool:
        return is_working_tree(self.commit) or is_working_tree(self.base)

    @property
    def mirror(self) -> Mirror:
        return mirror_of(self.home, self.study)

    def mark_finished(self) -> None:
        self.files.finished.touch()

    def titled(self, commit: str | None) -> str:
        """Returns a commit's short hash and its subject."""
        if commit is None:
            return "none"
        for name in filter(None, (self.commit, self.base)):
            if is_working_tree(name) and hash_of(name) == hash_of(commit):
                return short(name)
        return f"{short(commit)} {self.mirror.commit(commit).subject}"

    def at_generation(self, generation: int) -> "Run":
        return self.model_copy(update={"generation": generation})


def mirror_of(home: Home, study: Study) -> Mirror:
    if study.source is None:
        raise InputError(
            f"study {study.name} has no commits, since it measures what is installed; "
            "add `source: {repository: ...}` to its file"
        )
    return Mirror(home, study.source, partial(_last_followed, home, study.name))


def _last_followed(home: Home, study: str) -> HeadRecord | None:
    from scalewatch.results.ancestry import last_followed  # Most runs are spared these imports.
    from scalewatch.store.store import Store

    return last_followed(Store(home), study)


def create_run(home: Home, study_file: StudyFile, run_id: str, **fields: Any) -> Run:
    """Keeps the study and its files as they are now. A second call finds the run."""
    study = study_file.study
    folder = RunFolder.of(home, study.name, run_id)
    folder.create()
    with locked(folder.lock):
        if not folder.run.exists():
            run = Run(
                home=home,
                study=study,
                study_path=str(study_file.document.path),
                id=run_id,
                started_at=datetime.now(UTC),
                directory=shipped_files.copy_files(study_file, home, folder.benchmarks),
                **fields,
            )
            write_atomically(folder.run, run.model_dump_json(indent=1))
    return Run.load(folder.path)


def resolve_commits(
    home: Home,
    study: Study,
    commit: str | None,
    base: str | None,
    pull_request: int | None = None,
    as_of: datetime | None = None,
    *,
    untrusted: bool = False,
) -> tuple[str | None, str | None]:
    """Returns the hashes of the commit to measure, and of the one to judge it against."""
    if not (study.source or commit or base):
        return None, None
    mirror = mirror_of(home, study)
    mirror.update()
    if pull_request is not None:
        # A CI job brings both ends. Otherwise the forge has to have the approved head still.
        head = commit if commit and base else _approved_commit(mirror, pull_request, commit)
        base = base or mirror.head()
        if study.pull_requests == "merged":
            return mirror.merged(head, base), base
        return head, mirror.merge_base(head, base)
    if untrusted:
        _check_on_branch(mirror, commit)

    @cache
    def resolve(ref: str) -> str:
        if ref.strip() == WORKING_TREE:
            return mirror.working_tree(is_built=study.is_built, even_if_clean=True)
        return ref if is_working_tree(ref) and mirror.has(hash_of(ref)) else mirror.resolve(ref)

    return resolve(commit) if commit else mirror.head(as_of), resolve(base) if base else None


def _full_hash(commit: str | None) -> str:
    if not commit or not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        raise InputError(f"a webhook must name its commit by the full hash, not {commit!r}")
    return commit


def _check_on_branch(mirror: Mirror, commit: str | None) -> None:
    if not mirror.on_branch(_full_hash(commit)):
        raise InputError(f"{commit} is not reachable from branch {mirror.branch}; nothing was run")


def _approved_commit(mirror: Mirror, number: int, commit: str | None) -> str:
    head = mirror.fetch_pull_request(number)
    if head != _full_hash(commit):
        raise InputError(
            f"pull request {number} was approved at {commit}, but its head is now {head}; "
            "nothing was run. Review the new commits, then comment or add the label again"
        )
    return head
