"""Decides which packages each revision of a run gets.

The run's own commit leads, and the others take its versions wherever they allow them.
"""

import logging
import shutil
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from scalewatch.history.archives import kept_archive
from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.model.names import digest
from scalewatch.model.revision import Revision, Versions, pins_of, versions_in
from scalewatch.packages.declared import Declared, RequirementsError, read_declared
from scalewatch.packages.pip_settings import pip_settings
from scalewatch.packages.releases import PackageSet, Release
from scalewatch.packages.uv import Uv
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.workflow.jobs.cluster_python import known_python
from scalewatch.workflow.runs.run import Run

log = logging.getLogger(__name__)

_SETS = TypeAdapter(PackageSet)


@dataclass(frozen=True)
class Chooser:
    """Chooses for one variant of a run. Its errors are those of `Uv.resolve`."""

    run: Run
    variant: str

    def chosen(self, revision: Revision) -> PackageSet | None:
        """Returns the revision's packages, if the run has chosen them already."""
        file = self._file(revision.commit, revision.packages)
        return _SETS.validate_json(file.read_bytes()) if file.exists() else None

    def choose(self, revision: Revision) -> PackageSet:
        """Returns the revision's packages, which stay the same for the whole run."""
        if found := self.chosen(revision):
            return found
        commit, file = revision.commit, self._file(revision.commit, revision.packages)
        if revision.packages is not None:
            found = self.resolve_instead(commit, revision.packages)
        elif commit == self._leader:
            found = self._of_leader(commit)
        else:
            leading = self._allowed_versions(self._leader, leads=True)
            found = self._of_its_time(commit, leading, today=leading)
        file.parent.mkdir(exist_ok=True)
        with locked(file.with_name(".lock")):  # Of two tasks, the first decides.
            if not file.exists():
                write_atomically(file, _SETS.dump_json(found).decode())
        return _SETS.validate_json(file.read_bytes())

    def keep_to(self, versions: Versions) -> None:
        """Has the run's commit take the versions that an earlier run gave it."""
        write_atomically(self._file("kept to"), " ".join(pins_of(versions)))

    def resolve_instead(
        self,
        commit: str | None,
        lines: Sequence[str],
        preferred: Versions | None = None,
        options: Sequence[str] = (),
    ) -> PackageSet:
        """Asks the commit's indexes for these requirements, in place of its own."""
        declared = self._declared(commit)
        wanted = declared.asking_only([*lines, *declared.from_urls])
        return self._resolve(commit, wanted, preferred or {}, options=options)

    def archive(self, commit: str | None, release: Release) -> Path:
        """Returns a .tar.gz of a release's files, from the cache that has the commits' too."""

        def write(drafts: Path) -> Path:
            self._uv(commit).install(release, self._declared(commit), drafts / "files")
            (drafts / "files" / ".lock").unlink(missing_ok=True)
            with tarfile.open(drafts / "all.tar.gz", "w:gz", compresslevel=1) as packed:
                packed.add(drafts / "files", ".")
            return drafts / "all.tar.gz"

        mirrors = self.run.home.mirrors
        return kept_archive(mirrors, release.content, mirrors / "archiving-packages", write)

    @property
    def _leader(self) -> str | None:
        return self.run.commit or (self.run.mirror.head() if self.run.study.source else None)

    def _of_leader(self, commit: str | None) -> PackageSet:
        declared, base = self._declared(commit), self.run.base
        if (kept := self._file("kept to")).exists():
            return self._resolve(commit, declared, versions_in(kept.read_text().split()))
        today: Versions = {}
        if commit and (head := self.run.mirror.head()) != commit:
            with suppress(RequirementsError):
                if self._declared(head) != declared and self.run.mirror.on_branch(commit):
                    today = self._allowed_versions(head)
        shared = self._shared(base, commit, today) if base else {}
        return self._of_its_time(commit, today | shared, today)

    def _shared(self, old: str, new: str | None, today: Versions) -> Versions:
        """Returns versions that both commits allow, of as many packages as have one."""
        with suppress(RequirementsError):
            before, after = self._declared(old), self._declared(new)
            if before == after:
                return {}
            if not before.needs_checkout:
                with suppress(RequirementsError, UnreachableError):  # Their indexes may differ too.
                    return self._resolve(new, after + before, today).versions
            newest = self._resolve(new, after, today).versions
            return self._resolve(old, before, today | newest).versions
        return {}

    def _allowed_versions(self, commit: str | None, *, leads: bool = False) -> Versions:
        """Returns another commit's versions. Its conflicts are no fault of the one that asks."""
        with suppress(RequirementsError):
            if leads:
                return self.choose(Revision(commit)).versions
            return self._resolve(commit, self._declared(commit), {}).versions
        return {}

    def _of_its_time(self, commit: str | None, preferred: Versions, today: Versions) -> PackageSet:
        """Takes what was newest at the commit's date for each package where today's is refused."""
        declared = self._declared(commit)
        found = self._resolve(commit, declared, preferred)
        unfit = [name for name, own in found.versions.items() if today.get(name, own) != own]
        if commit and unfit:
            as_of = dict.fromkeys(unfit, self.run.mirror.commit(commit).committed_at)
            with suppress(RequirementsError):  # An index need not date its files.
                return self._resolve(commit, declared, found.versions, as_of)
        return found

    def _resolve(
        self,
        commit: str | None,
        declared: Declared,
        preferred: Versions,
        as_of: Mapping[str, datetime] | None = None,
        options: Sequence[str] = (),
    ) -> PackageSet:
        """Asks uv. What it has answered before can only fail by the index's fault."""
        uv = self._uv(commit)
        if not declared.requirements:
            return PackageSet(uv.python.tag, ())
        question = repr(declared), declared.needs_checkout and commit, preferred, as_of, options
        name = digest(
            question, uv.python.tag, uv.provided, uv.provided_versions, pip_settings(), length=32
        )
        last = self.run.home.cache / "packages" / name
        try:
            found = uv.resolve(declared, preferred, as_of or {}, options)
        except (RequirementsError, UnreachableError) as error:
            if not last.exists():
                raise
            log.warning("The packages stay as they were last chosen, since uv says: %s", error)
            return _SETS.validate_json(last.read_bytes())
        write_atomically(last, _SETS.dump_json(found).decode())
        return found

    def _declared(self, commit: str | None) -> Declared:
        study, declared = self.run.study, Declared()
        if commit and study.source and (path := study.source.requirements):
            mirror = self.run.mirror
            found = read_declared(partial(mirror.text, commit), path)
            if not found and all(
                mirror.text(c, path) is None for c in (self._leader or commit, mirror.head())
            ):
                raise InputError(f"source.requirements: the repository has no file {path}")
            declared = found or declared
        return declared.overridden(study.variant(self.variant).requirements)

    def _uv(self, commit: str | None) -> Uv:
        run, python = self.run, known_python(self.run, self.variant)
        if python is None:
            raise UnreachableError("the cluster has not said which Python it has")

        def unpack(folder: Path) -> None:
            shutil.unpack_archive(run.mirror.archive(commit or ""), folder)

        cluster = run.study.building_cluster(self.variant)
        runs_here_anyway = cluster.uses_own_python or cluster.is_this_machine
        return Uv(
            python,
            cluster.uses_own_python,
            run.study.provided,
            unpack,
            run.study.secret_names,
            run.study.build_timeout,
            may_build=runs_here_anyway or not self._is_a_strangers(commit),
        )

    def _is_a_strangers(self, commit: str | None) -> bool:
        return bool(commit and not self.run.has_working_tree and not self.run.mirror.owns(commit))

    def _file(self, *key: object) -> Path:
        return self.run.files.packages(digest(self.variant, key))
