"""Makes a job's folder: its description, the probe, the benchmark files and the source."""

import inspect
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.site import builds_folder, python_of
from scalewatch.clusters.submission import Job, Turn
from scalewatch.model.folders import JobFolder
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.model.revision import Revision
from scalewatch.model.wording import short
from scalewatch.probe.description import (
    DESCRIPTION_FILE,
    GIT_FOLDER,
    SPARE_FOLDER,
    TEMPLATES_FOLDER,
    Build,
    Code,
    JobDescription,
    Launch,
    Packages,
)
from scalewatch.probe.files import write_atomically
from scalewatch.probe.zipapp import ARCHIVE_FILE, probe_archive
from scalewatch.study.expansion import arguments_of
from scalewatch.workflow.jobs.inputs import inputs_of
from scalewatch.workflow.jobs.orders import Order
from scalewatch.workflow.jobs.revisions import revision_of
from scalewatch.workflow.runs.kept_once import latest_runs, link, write_once
from scalewatch.workflow.runs.run import Run

if TYPE_CHECKING:
    from scalewatch.packages.releases import PackageSet

_START_UP_SECONDS = 60
# Where a launch is unsteady, further pairs tell more than further rounds.
_ROUNDS_IN_PAIRS = 20


def describe(
    run: Run,
    order: Order,
    attempt: int,
    launches: Sequence[int],
    builds: Sequence[str] = (),
    stop_after: float | None = None,
) -> tuple[Job, JobDescription]:
    """Describes the job that does these of the order's launches and builds. Writes nothing."""
    name = str(order.job_name(run, attempt))
    cluster = run.study.cluster_for(order.placement, builds=bool(builds))
    placements = [order.launches[index].placed(order.placement) for index in launches]
    description = JobDescription(
        name=name,
        **order.placement.shape,
        exclusive=cluster.has_whole_nodes,
        stop_after=stop_after,
        builds=[_build(run, commit, order) for commit in builds],
        launches=list(map(_Launches(run, order).describe, launches, placements)),
    )
    job = Job(
        name=name,
        home=run.home,
        folder=run.files.job(name).path,
        cluster=cluster,
        placement=order.placement,
        command=(python_of(cluster), ARCHIVE_FILE, "job"),
        turns=_turns(run, order, description, placements),
        expected_seconds=_longest_time(description),
        background=run.traits.is_background,
        keeps_turn=run.traits.follows_plan,
        holds_up_others=run.study.has_several_clusters,
        commit=next((each.code.commit for each in description.launches if each.code), None),
        secret_names=run.study.secret_names,
    )
    return job, description


def _turns(
    run: Run, order: Order, description: JobDescription, placements: Sequence[Placement]
) -> tuple[Turn, ...]:
    """Gives each launch its own variant's set-up, in a job that holds other variants' launches."""
    if all(placement == order.placement for placement in placements):
        return ()
    clusters = [run.study.cluster_for(placement) for placement in placements]
    return tuple(
        Turn(cluster=cluster, command=(python_of(cluster), ARCHIVE_FILE, "launch", launch.id))
        for cluster, launch in zip(clusters, description.launches, strict=True)
    )


def write_folder(run: Run, order: Order, job: Job, description: JobDescription) -> None:
    """Writes the job's folder, whole or not at all. The first of two writers wins."""
    # The probe of a run that began before an upgrade may not understand today's descriptions.
    probe = run.files.probe(digest(Path(inspect.getfile(JobDescription)).read_text()))
    run.files.finished.unlink(missing_ok=True)  # A cleared task goes on with a finished run.
    with tempfile.TemporaryDirectory(prefix=".", dir=run.folder) as scratch:
        if not probe.exists():
            twins = (earlier.path / probe.name for earlier in latest_runs(run.home, but=run.files))
            write_once(Path(scratch, probe.name), probe_archive(), 0o644, twins)
            Path(scratch, probe.name).replace(probe)
        draft = Path(scratch, "job")
        write_atomically(draft / DESCRIPTION_FILE, description.to_json())
        write_atomically(JobFolder(draft).order, order.model_dump_json())
        write_atomically(JobFolder(draft).submission, job.model_dump_json(indent=1))
        link(probe, draft / ARCHIVE_FILE)
        if description.launches:
            # Copied, since a benchmark may write to its files.
            shutil.copytree(run.files.benchmarks, JobFolder(draft).benchmarks)
            shutil.copytree(run.files.benchmarks, draft / SPARE_FOLDER, copy_function=link)
        _write_templates(run, order, description, draft)
        _write_sources(run, order, description, draft)
        try:
            draft.rename(job.folder)
        except OSError:
            if not job.folder.exists():
                raise


def _write_sources(run: Run, order: Order, description: JobDescription, folder: Path) -> None:
    planned = {order.launch_id(run, at): each.commit for at, each in enumerate(order.launches)}
    names = {build.name for build in description.builds if build.code.archive}
    names |= {planned[e.id] or "" for e in description.launches if e.code and e.code.archive}
    for each in {revision_of(run, name).files for name in names}:
        link(run.mirror.archive(each.commit or "", each.submodules), folder / _archive_path(each))
    if commits := {build.code.commit for build in description.builds if build.recipe}:
        run.mirror.write_excerpt(commits, folder / GIT_FOLDER)
    for build in description.builds:
        if build.packages and build.packages.archives:
            archives = package_archives(run, revision_of(run, build.name), order.placement.variant)
            for archive, path in zip(archives, build.packages.archives, strict=True):
                if not (folder / path).exists():
                    link(archive, folder / path)


def drop_copy(job: Job) -> None:
    """Frees an ended job's own copy of the benchmark files. Running it by hand makes another."""
    if (job.folder / SPARE_FOLDER).exists():
        shutil.rmtree(job.files.benchmarks, ignore_errors=True)


def _write_templates(run: Run, order: Order, description: JobDescription, folder: Path) -> None:
    if not any(benchmark.templates for benchmark in run.study.benchmarks):
        return
    ids = {launch.id for launch in description.launches}
    for index, planned in enumerate(order.launches):
        if (launch_id := order.launch_id(run, index)) in ids:
            inputs = inputs_of(run, planned.cases[0], planned.placed(order.placement))
            for name, text in inputs.templates.items():
                file = folder / TEMPLATES_FOLDER / launch_id / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode(errors="surrogateescape"))


def packages_of(run: Run, revision: Revision, variant: str) -> "PackageSet | None":
    """Returns the packages that the run has chosen for a revision, if it gets any."""
    if not run.study.installs_packages(variant):
        return None
    from scalewatch.workflow.jobs.packages import Chooser  # Other studies are spared the import.

    found = Chooser(run, variant).chosen(revision)
    return found if found and found.releases else None


def package_archives(run: Run, revision: Revision, variant: str) -> list[Path]:
    from scalewatch.workflow.jobs.packages import Chooser

    chooser = Chooser(run, variant)
    return [chooser.archive(revision.commit, each) for each in chooser.choose(revision).releases]


def packages_prefix(run: Run, packages: "PackageSet", variant: str) -> str:
    """Returns where a set is unpacked. Its scripts hold the path of the cluster's Python."""
    cluster = run.study.building_cluster(variant)
    python = digest(cluster.name, cluster.setup, cluster.env, python_of(cluster))
    return f"{builds_folder(run.home, cluster)}/{packages.content}-{python}-packages"


def build_prefix(run: Run, commit: str, variant: str) -> str:
    """Returns where a revision is installed. All that can change the build is in the name."""
    cluster, lines = run.study.building_cluster(variant), run.study.build_of(variant)
    revision = revision_of(run, commit)
    packages = packages_of(run, revision, variant)
    parts = [*revision.submodules, *([packages.content] if packages else [])]
    recipe = digest(lines, cluster.name, cluster.setup, cluster.env, python_of(cluster), *parts)
    rebuilt = run.files.build_edition(commit, variant)
    ending = since_move(run, variant) + (rebuilt.read_text() if rebuilt.exists() else "")
    return f"{builds_folder(run.home, cluster)}/{commit[:16]}-{recipe}{ending}"


def since_move(run: Run, variant: str) -> str:
    """Gives builds in a home that has moved new names, since a build holds its own path."""
    moves, home, cluster = run.home.moves, run.home, run.study.cluster_of(variant)
    in_home = moves and Path(builds_folder(home, cluster)).is_relative_to(home.path)
    return f"-{moves}" if in_home else ""


def _build(run: Run, name: str, order: Order) -> Build:
    variant, revision = order.placement.variant, revision_of(run, name)
    lines = run.study.build_of(variant) if revision.commit else None
    is_witness, is_a_try = name == order.witness, revision.is_working_tree
    code = Code(revision.commit or name)
    if lines:
        edition = f"-{order.fingerprint(run)}" if is_witness else order.edition
        prefix = build_prefix(run, name, variant) + edition
        code = Code(code.commit, _archive_path(revision), prefix)
    return Build(
        code,
        lines or "",
        run.study.build_timeout,
        run.study.building_cluster(variant).max_builds_size,
        is_kept=not is_witness,
        packages=_packages(run, revision, variant, sent_unless=order.kept_packages),
        revision="" if name == code.commit else name,
        workshop=_workshop(run, name, variant) if is_a_try and not order.edition else None,
    )


def _workshop(run: Run, name: str, variant: str) -> str:
    """Names it as the revision's build is named, but after the repository, not the commit."""
    recipe = build_prefix(run, name, variant).rpartition("/")[2].partition("-")[2]
    return f"{digest(run.mirror.source.repository, length=16)}-{recipe}-tries"


def _packages(
    run: Run, revision: Revision, variant: str, sent_unless: Sequence[str] | None = None
) -> Packages | None:
    """Describes the revision's set, and for a build its archives unless the cluster has it."""
    if not (found := packages_of(run, revision, variant)):
        return None
    prefix = packages_prefix(run, found, variant)
    sent = found.releases if sent_unless is not None and prefix not in sent_unless else ()
    return Packages(prefix, found.python, tuple(f"packages/{r.content}.tar.gz" for r in sent))


def _code(run: Run, name: str | None, placement: Placement, *, with_checkout: bool) -> Code | None:
    variant, revision = placement.variant, revision_of(run, name)
    if name is None or revision.commit is None or run.study.source is None:
        return None
    if run.study.build_of(variant):
        archive = _archive_path(revision) if with_checkout else None
        return Code(revision.commit, archive, build_prefix(run, name, variant))
    if run.study.cluster_for(placement).has_image_per_commit:
        return Code(revision.commit)
    return Code(revision.commit, archive=_archive_path(revision))


def _archive_path(revision: Revision) -> str:
    return f"sources/{revision.files.name}.tar.gz"


class _Launches:
    """Describes an order's launches. What thousands of them share is worked out once."""

    def __init__(self, run: Run, order: Order) -> None:
        self._run, self._order = run, order
        self._most_rounds = _ROUNDS_IN_PAIRS if run.traits.starts_small else None
        self._cluster = cache(run.study.cluster_for)
        self._code = cache(partial(_code, run))
        self._packages = cache(
            lambda name, variant: _packages(run, revision_of(run, name), variant)
        )
        self._launcher = cache(lambda at, **keys: launcher_arguments(self._cluster(at), at, **keys))
        self._directory = str(Path(JobFolder.benchmarks, run.directory))

    def describe(self, index: int, placement: Placement) -> Launch:
        run, order = self._run, self._order
        planned = order.launches[index]
        first = planned.cases[0]
        benchmark = run.study.benchmark(first.benchmark)
        calls = [arguments_of(case, benchmark, placement) for case in planned.cases]
        inputs = inputs_of(run, first, placement)
        gpu_clock = first.params.get("gpu_clock")
        more = f" and {len(calls) - 1} more" if len(calls) > 1 else ""
        variant = placement.variant
        more += f" under {variant}" if variant else ""
        # Round a command alone, so that an image needs no Python for the probe.
        wrapper = run.study.variant(variant).wrapper
        of_command, of_ranks = (wrapper, ()) if benchmark.command else ((), wrapper)
        return Launch(
            id=order.launch_id(run, index),
            label=first.label + more + (f" at {short(planned.commit)}" if planned.commit else ""),
            launcher=self._launcher(placement, gpu_clock=gpu_clock, wrapper=tuple(of_ranks)),
            kind=benchmark.kind,
            target=[*of_command, *inputs.target],
            directory=self._directory,
            calls=calls,
            timeout=benchmark.timeout,
            max_time=benchmark.max_time,
            rounds=1 if planned.records == "calls" else benchmark.rounds,
            warmup=benchmark.warmup,
            selector=first.selector,
            code=self._code(planned.commit, placement, with_checkout=inputs.uses_checkout),
            packages=self._packages(planned.commit, variant),
            gpu_clock=gpu_clock,
            power_limit=first.params.get("power_limit"),
            env=inputs.env,
            cluster_variables=list(self._cluster(placement).env),
            output=inputs.output,
            is_searched=inputs.is_searched,
            profiled=order.purpose == "explain",
            records=planned.records,
            most_rounds=self._most_rounds,
        )


def _longest_time(description: JobDescription) -> float | None:
    launches = description.launches
    if any(
        launch.kind in ("pytest", "asv", "perun") and not launch.selector for launch in launches
    ):
        return None  # Its cases are not known yet.
    times = [launch.timeout * len(launch.calls) for launch in launches]
    times += [build.timeout for build in description.builds]
    capped = (description.stop_after or sum(times)) + max(times, default=0)
    return min(sum(times), capped) + _START_UP_SECONDS
