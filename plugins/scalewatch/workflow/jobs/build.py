"""Builds commits on the cluster, in a job of their own."""

import json
from collections.abc import Collection, Generator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from scalewatch.clusters.site import existing_builds
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ClusterError, UnreachableError
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.model.records import BuildRecord, Cause, Status
from scalewatch.model.revision import INSTALLED, Revision, is_commit, is_working_tree
from scalewatch.model.wording import short
from scalewatch.probe.files import write_atomically
from scalewatch.probe.installed import PYTHON_FILE
from scalewatch.probe.results import LOG_FILE, build_folder, read_build
from scalewatch.workflow.jobs.attempts import carry_out
from scalewatch.workflow.jobs.causes import cause_of_build, cause_of_ending
from scalewatch.workflow.jobs.cluster_python import known_python, note_python
from scalewatch.workflow.jobs.job_folder import (
    build_prefix,
    package_archives,
    packages_of,
    packages_prefix,
    since_move,
)
from scalewatch.workflow.jobs.logs import build_excerpt, describe_ending, log_tail
from scalewatch.workflow.jobs.orders import Order, Work
from scalewatch.workflow.jobs.rebuild import rebuild_outdated
from scalewatch.workflow.jobs.revisions import revision_of
from scalewatch.workflow.runs.plan import planned_variants
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class BuildFailure:
    """Why a commit cannot be launched in a run."""

    cause: Cause
    error: str


def build(run: Run) -> Work:
    """Builds the run's commit, and the one that it is compared with, for each planned variant."""
    for variant in planned_variants(run):
        yield from build_variant(run, variant)


def build_variant(run: Run, variant: str) -> Work:
    commits = [commit for commit in (run.base, run.commit) if commit] or [INSTALLED]
    yield from build_commits(run, commits, variant, afresh=True)
    yield from rebuild_outdated(run, commits, variant)


def build_commits(
    run: Run,
    commits: Sequence[str],
    variant: str,
    *,
    budget_share: float | None = None,
    afresh: bool = False,
    reason: str = "",
) -> Work:
    """Builds the revisions that need it, and unpacks their packages.

    Afterwards `build_failure` says how each fared.
    """
    source, installs = run.study.source, run.study.installs_packages(variant)
    if not (installs or run.study.build_of(variant)):
        return
    order = Order(
        name=digest(sorted(set(commits))) + _suffix(run, variant),
        purpose="build",
        placement=Placement(threads=source.build_cores if source else 1, variant=variant),
        budget_share=budget_share,
        reason=reason,
    )
    wanted = [
        commit
        for commit in dict.fromkeys(commits)
        if not _outcome_file(run, commit, variant).exists()
        # A cleared task has no attempt yet, and its build may have been evicted since.
        or (afresh and (build_failure(run, commit, variant) or not order.attempts(run)))
    ]
    if wanted and not order.attempts(run):
        if installs:
            yield from _ask_for_python(run, order)
        wanted, kept = _still_to_build(run, wanted, variant)
        order = order.model_copy(update={"kept_packages": tuple(kept)})
    if wanted:
        order = order.model_copy(update={"builds": tuple(wanted)}).as_first_made(run)
        yield from carry_out(run, order)
        built = {commit: _read_build(run, order, commit) for commit in order.builds}
        # Whoever waits for a working tree sees its error at once, and no commit gets the blame.
        blamed = (commit for commit, each in built.items() if each.record.cause == "build")
        if failed := [commit for commit in blamed if not is_working_tree(commit)]:
            sound = [c for c in commits if c not in built or not built[c].failure]
            built |= yield from _built_again(run, order, failed, sound)
        _keep_outcomes(run, built.values())


def _ask_for_python(run: Run, order: Order) -> Work:
    """Learns from a job that builds nothing which Python the nodes have, unless that is known."""
    variant = order.placement.variant
    if known_python(run, variant) is None:
        changes = {"name": f"python{_suffix(run, variant)}", "builds": (INSTALLED,)}
        changes["reason"] = "to learn which Python the nodes have"
        asking = order.model_copy(update=changes)
        yield from carry_out(run, asking)
        failure = _read_build(run, asking, INSTALLED).failure
        if known_python(run, variant) is None:
            raise ClusterError(f"cannot tell the cluster's Python: {failure and failure.error}")


def _still_to_build(run: Run, names: Sequence[str], variant: str) -> tuple[list[str], set[str]]:
    """Settles those that need no job. Returns the others, and the sets that the cluster has."""
    settled, needs, sets = [], {}, {}
    for name in names:
        revision = revision_of(run, name)
        if failure := _failure_of_packages(run, revision, variant, fetch=False):
            settled.append(_Built(_record(run, name, variant, failure), failure))
            continue
        needs[name] = {build_prefix(run, name, variant)} if run.study.build_of(variant) else set()
        if packages := packages_of(run, revision, variant):
            sets[name] = packages_prefix(run, packages, variant)
    kept = _kept(run, variant, sorted(set(sets.values()).union(*needs.values())))
    wanted = []
    for name, prefixes in needs.items():
        lacks_set = name in sets and sets[name] not in kept
        revision = revision_of(run, name)
        if lacks_set and (failure := _failure_of_packages(run, revision, variant, fetch=True)):
            settled.append(_Built(_record(run, name, variant, failure), failure))
        elif lacks_set or not prefixes <= kept:
            wanted.append(name)
        else:
            write_atomically(_outcome_file(run, name, variant), "")
    _keep_outcomes(run, settled)
    return wanted, kept & set(sets.values())


def _failure_of_packages(
    run: Run, revision: Revision, variant: str, *, fetch: bool
) -> BuildFailure | None:
    """Chooses a revision's packages, and with `fetch` downloads them too."""
    if not run.study.installs_packages(variant):
        return None
    from scalewatch.packages.declared import RequirementsError
    from scalewatch.workflow.jobs.packages import Chooser

    mask = run.study.mask()
    try:
        Chooser(run, variant).choose(revision)
        if fetch:
            package_archives(run, revision, variant)
    except (RequirementsError, UnreachableError) as error:
        # A release that will not compile here may only lack this machine's tools.
        if isinstance(error, RequirementsError) and not fetch:
            return BuildFailure("build", mask(f"its requirements cannot be met:\n{error}"))
        return BuildFailure("cluster", mask(f"its packages could not be fetched:\n{error}"))
    return None


def _kept(run: Run, variant: str, prefixes: list[str]) -> set[str]:
    try:
        return existing_builds(run.home, run.study.cluster_of(variant), prefixes)
    except (UnreachableError, ClusterError):
        if not run.study.has_several_clusters:
            raise
        return set()  # The build's job meets the same trouble, and ends with it as its result.


def launch_built(run: Run, order: Order) -> Work:
    """Carries out the launches whose commits were built."""
    launches = order.as_first_made(run).launches
    needs = [(each.commit, each.placed(order.placement).variant) for each in launches]
    failed = {need for need in set(needs) if build_failure(run, *need)}
    return carry_out(run, order, without={at for at, need in enumerate(needs) if need in failed})


def build_failure(run: Run, commit: str | None, variant: str) -> BuildFailure | None:
    file = _outcome_file(run, commit or INSTALLED, variant)
    text = file.read_text() if file.exists() else ""
    return BuildFailure(**json.loads(text)) if text else None


def _outcome_file(run: Run, commit: str, variant: str) -> Path:
    return run.files.build_outcome(commit + _suffix(run, variant))


def _suffix(run: Run, variant: str) -> str:
    """Tells apart the builds of the same commits in one run."""
    # A digest, since some file systems take `O2` and `o2` for one name.
    return (f"-{digest(variant)}" if variant else "") + since_move(run, variant)


@dataclass(frozen=True)
class _Built:
    record: BuildRecord
    failure: BuildFailure | None


def _built_again(
    run: Run, first: Order, failed: Sequence[str], others: Sequence[str]
) -> Generator[Job, None, dict[str, _Built]]:
    """Tries failed builds once more, after a fresh build of a commit that has built before.

    A package server that is down, a kill or a full disk looks just like a commit's own fault.
    """
    variant = first.placement.variant
    witness = _last_built(run, variant, others, but=failed)
    if witness and _failure_of_packages(run, revision_of(run, witness), variant, fetch=True):
        witness = None
    builds = (witness, *failed) if witness else tuple(failed)
    changes = {"name": f"{first.name}-again", "builds": builds, "witness": witness}
    changes["reason"] = "again, since the failure may be the cluster's"
    order = first.model_copy(update=changes).as_first_made(run)
    yield from carry_out(run, order)
    built = {commit: _read_build(run, order, commit) for commit in order.builds}
    if not order.witness or not built.pop(order.witness).failure:
        return built
    excuse = f"No commit is to blame: {short(order.witness)} built before, and fails now."
    return {
        commit: _Built(
            replace(each.record, cause="cluster"),
            BuildFailure("cluster", f"{each.failure.error}\n{excuse}"),
        )
        if each.failure and each.failure.cause == "build"
        else each
        for commit, each in built.items()
    }


def _last_built(run: Run, variant: str, others: Sequence[str], but: Sequence[str]) -> str | None:
    """Returns one of the `others` that has built, or else the commit that built last."""
    from scalewatch.store.store import Store

    if built_now := [commit for commit in others if not build_failure(run, commit, variant)]:
        return built_now[-1]
    stored = Store(run.rows_home).records(BuildRecord, run.study.name, status="ok")
    commits = (each.commit for each in reversed(stored) if each.variant == variant)
    return next((c for c in commits if c not in but and run.mirror.has(c)), None)


def _read_build(run: Run, order: Order, commit: str) -> _Built:
    jobs = order.attempts(run)
    finished_in = [job for job in jobs if commit in order.finished_builds(job)]
    job = (finished_in or jobs)[-1]
    folder = build_folder(job.folder, commit)
    result = read_build(folder) if finished_in else None
    if (folder / PYTHON_FILE).exists() and run.study.installs_packages(order.placement.variant):
        note_python(run, order.placement.variant, folder / PYTHON_FILE)
    mask = run.study.mask()
    log, failure = mask(log_tail(folder / LOG_FILE)), None
    if result is None:
        log = f"the build did not finish: {mask(describe_ending(job))}"
        failure = BuildFailure(cause_of_ending(job), log)
    elif cause := cause_of_build(result):
        late = " to finish within build_timeout" if result.status == "timeout" else ""
        failure = BuildFailure(cause, f"the build failed{late}:\n{mask(build_excerpt(folder))}")
    record = replace(
        _record(run, commit, order.placement.variant, failure),
        job=job.name,
        status=cast(Status, result.status) if result else "failed",
        seconds=result.seconds if result else None,
        log=log,
    )
    return _Built(record, failure)


def _record(run: Run, commit: str, variant: str, failure: BuildFailure | None) -> BuildRecord:
    """Describes a build that failed before it had a job."""
    return BuildRecord(
        study=run.study.name,
        run_id=run.id,
        job="",
        commit=commit,
        variant=variant,
        status="failed",
        cause=failure.cause if failure else None,
        seconds=None,
        log=failure.error if failure else "",
        recorded_at=datetime.now(UTC),
    )


def _keep_outcomes(run: Run, built: Collection[_Built]) -> None:
    # What a search has put together is no commit, and nobody's failure to build.
    own = (each.record for each in built)
    if records := [r for r in own if is_commit(r.commit) or is_working_tree(r.commit)]:
        from scalewatch.store.store import Store  # A cached build is spared the import.

        failed = [(each.commit, each.variant, each.cause) for each in records]
        name = max(each.job for each in records) or digest(run.id, run.generation, failed)
        Store(run.rows_home).append(run.study.name, name, records)
    for each in built:
        outcome = json.dumps(asdict(each.failure)) if each.failure else ""
        write_atomically(_outcome_file(run, each.record.commit, each.record.variant), outcome)
