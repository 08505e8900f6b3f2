"""Makes a job's folder: its description, the probe, the benchmark files and the source."""

import inspect
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.site import builds_folder, python_of
from scalewatch.clusters.submission import Job, Turn
from scalewatch.model.folders import JobFolder
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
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
)
from scalewatch.probe.files import write_atomically
from scalewatch.probe.zipapp import ARCHIVE_FILE, probe_archive
from scalewatch.study.expansion import arguments_of
from scalewatch.workflow.jobs.inputs import inputs_of
from scalewatch.workflow.jobs.orders import Order
from scalewatch.workflow.runs.kept_once import latest_runs, link, write_once
from scalewatch.workflow.runs.run import Run

_START_UP_SECONDS = 60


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
        launches=[
            _launch(run, order, index, placement)
            for index, placement in zip(launches, placements, strict=True)
        ],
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
        work: list[Build | Launch] = [*description.builds, *description.launches]
        for commit in {each.code.commit for each in work if each.code and each.code.archive}:
            link(run.mirror.archive(commit), draft / _archive_path(commit))
        if commits := [build.code.commit for build in description.builds]:
            run.mirror.write_excerpt(commits, draft / GIT_FOLDER)
        try:
            draft.rename(job.folder)
        except OSError:
            if not job.folder.exists():
                raise


def drop_copy(job: Job) -> None:
    """Frees an ended job's own copy of the benchmark files. Running it by hand makes another."""
    if (job.folder / SPARE_FOLDER).exists():
        shutil.rmtree(job.files.benchmarks, ignore_errors=True)


def _write_templates(run: Run, order: Order, description: JobDescription, folder: Path) -> None:
    ids = {launch.id for launch in description.launches}
    for index, planned in enumerate(order.launches):
        if (launch_id := order.launch_id(run, index)) in ids:
            inputs = inputs_of(run, planned.cases[0], planned.placed(order.placement))
            for name, text in inputs.templates.items():
                file = folder / TEMPLATES_FOLDER / launch_id / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode(errors="surrogateescape"))


def build_prefix(run: Run, commit: str, variant: str) -> str:
    """Returns where a commit is installed. All that can change the build is in the name."""
    cluster, lines = _building_cluster(run, variant), run.study.build_of(variant)
    recipe = digest(lines, cluster.name, cluster.setup, cluster.env, python_of(cluster))
    rebuilt = run.files.build_edition(commit, variant)
    ending = since_move(run, variant) + (rebuilt.read_text() if rebuilt.exists() else "")
    return f"{builds_folder(run.home, cluster)}/{commit[:16]}-{recipe}{ending}"


def since_move(run: Run, variant: str) -> str:
    """Gives builds in a home that has moved new names, since a build holds its own path."""
    moves, home, cluster = run.home.moves, run.home, run.study.cluster_of(variant)
    in_home = moves and Path(builds_folder(home, cluster)).is_relative_to(home.path)
    return f"-{moves}" if in_home else ""


def _building_cluster(run: Run, variant: str) -> Cluster:
    return run.study.cluster_for(Placement(variant=variant), builds=True)


def _build(run: Run, commit: str, order: Order) -> Build:
    variant = order.placement.variant
    source, lines = run.study.source, run.study.build_of(variant)
    assert source
    assert lines
    is_witness = commit == order.witness
    edition = f"-{order.fingerprint(run)}" if is_witness else order.edition
    code = Code(commit, _archive_path(commit), build_prefix(run, commit, variant) + edition)
    max_size = _building_cluster(run, variant).max_builds_size
    return Build(code, lines, source.build_timeout, max_size, is_kept=not is_witness)


def _code(
    run: Run, commit: str | None, placement: Placement, *, with_checkout: bool
) -> Code | None:
    variant = placement.variant
    if commit is None or run.study.source is None:
        return None
    if run.study.build_of(variant):
        archive = _archive_path(commit) if with_checkout else None
        return Code(commit, archive, build_prefix(run, commit, variant))
    if run.study.cluster_for(placement).has_image_per_commit:
        return Code(commit)
    return Code(commit, archive=_archive_path(commit))


def _archive_path(commit: str) -> str:
    return f"sources/{commit}.tar.gz"


def _launch(run: Run, order: Order, index: int, placement: Placement) -> Launch:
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
        launcher=launcher_arguments(
            run.study.cluster_for(placement), placement, gpu_clock=gpu_clock, wrapper=of_ranks
        ),
        kind=benchmark.kind,
        target=[*of_command, *inputs.target],
        directory=str(Path(JobFolder.benchmarks, run.directory)),
        calls=calls,
        timeout=benchmark.timeout,
        max_time=benchmark.max_time,
        rounds=1 if planned.records == "calls" else benchmark.rounds,
        warmup=benchmark.warmup,
        selector=first.selector,
        code=_code(run, planned.commit, placement, with_checkout=inputs.uses_checkout),
        gpu_clock=gpu_clock,
        power_limit=first.params.get("power_limit"),
        env=inputs.env,
        output=inputs.output,
        is_searched=inputs.is_searched,
        profiled=order.purpose == "explain",
        records=planned.records,
    )


def _longest_time(description: JobDescription) -> float | None:
    launches = description.launches
    if any(launch.kind in ("pytest", "perun") and not launch.selector for launch in launches):
        return None  # Its cases are not known yet.
    times = [launch.timeout * len(launch.calls) for launch in launches]
    times += [build.timeout for build in description.builds]
    capped = (description.stop_after or sum(times)) + max(times, default=0)
    return min(sum(times), capped) + _START_UP_SECONDS
