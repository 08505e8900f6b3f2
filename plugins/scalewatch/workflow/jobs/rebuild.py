"""Builds a kept commit again where the site's compiler has changed since.

Otherwise the two commits of a pair would differ in their compiler too, and the newer get the blame.
"""

from collections.abc import Sequence

from scalewatch.clusters.site import outdated_builds
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.probe.files import write_atomically
from scalewatch.probe.results import build_folder, read_build
from scalewatch.workflow.jobs.attempts import carry_out
from scalewatch.workflow.jobs.job_folder import build_prefix, since_move
from scalewatch.workflow.jobs.orders import Order, Work
from scalewatch.workflow.runs.run import Run


def rebuild_outdated(
    run: Run, commits: Sequence[str], variant: str, *, budget_share: float | None = None
) -> Work:
    """Rebuilds those of the built commits that another compiler made than the newest of them.

    Each is tried once in a run, since a commit may choose its compiler. Other jobs may be using
    the kept build, so the new one goes beside it, and where it fails the kept one still serves.
    """
    source, commits = run.study.source, sorted(set(commits))
    done = run.files.compilers_checked(digest(commits, variant))
    if not source or not run.study.build_of(variant) or len(commits) < 2 or done.exists():
        return
    for _ in commits:  # A rebuild can show that the newest of the kept ones was outdated too.
        prefixes = {build_prefix(run, commit, variant): commit for commit in commits}
        outdated, compilers = outdated_builds(run.study.cluster_of(variant), list(prefixes))
        wanted = [
            c for at, c in prefixes.items() if at in outdated and not _was_tried(run, c, variant)
        ]
        if not wanted:
            break
        order = Order(
            name=digest("again", wanted, variant, compilers) + since_move(run, variant),
            purpose="build",
            placement=Placement(threads=source.build_cores, variant=variant),
            builds=tuple(wanted),
            edition=f"-{digest(compilers)}",
            budget_share=budget_share,
            reason="again, since the compiler has changed",
        )
        yield from carry_out(run, order)
        for commit in wanted:
            results = (read_build(build_folder(job.folder, commit)) for job in order.attempts(run))
            is_built = any(each and each.status == "ok" for each in results)
            edition = order.edition if is_built else ""
            write_atomically(run.files.build_edition(commit, variant), edition)
    write_atomically(done, "")


def _was_tried(run: Run, commit: str, variant: str) -> bool:
    return run.files.build_edition(commit, variant).exists()
