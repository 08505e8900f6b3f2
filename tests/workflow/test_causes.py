"""Every row without a value says why, and what the cluster spoilt is tried again."""

import pytest

from scalewatch.model.records import BuildRecord, Finding, JobRecord, Measurement
from scalewatch.probe.description import JobDescription
from scalewatch.probe.results import launch_folder
from scalewatch.workflow.jobs.attempts import MAX_FAULTS
from support.simulated_cluster import Fault, in_turn

RECIPE = 'cp costs.sh "$SCALEWATCH_PREFIX"'


def times(library, commit):
    rows = library.stored(Measurement, commit=commit, metric="time", purpose="history")
    return [(row.value, row.cause) for row in rows]


def jobs(library, purpose):
    return len(library.stored(JobRecord, purpose=purpose))


@pytest.mark.parametrize(
    ("state", "cause", "attempts"),
    [
        ("refused", "cluster", 1),
        ("failed", "cluster", 1),
        ("timeout", "cluster", 1),
        ("out_of_memory", "cluster", 1),
        ("node_failure", "cluster", MAX_FAULTS),
        ("cancelled", "cancelled", 1),
    ],
)
@pytest.mark.parametrize("purpose", ["history", "build"])
def test_a_job_that_ends_early_is_not_the_commits_doing(simulated, purpose, state, cause, attempts):
    if purpose == "build":
        simulated.study["source"]["build"] = RECIPE
    simulated.with_history()
    commit, before = simulated.commit(), jobs(simulated, purpose)
    simulated.cluster.fault = state
    assert simulated.run().code == 3
    assert times(simulated, commit) == [(None, cause)]
    assert jobs(simulated, purpose) - before == attempts
    builds = [each.cause for each in simulated.stored(BuildRecord, commit=commit)]
    assert builds == [cause] * (purpose == "build")
    assert not simulated.stored(Finding)


def test_a_commits_own_failures_have_their_causes_and_are_not_tried_again(simulated):
    simulated.study["source"]["build"] = RECIPE
    broken, unbuildable = simulated.commit(solve="broken"), simulated.commit(builds=False)
    simulated.command("backfill", "..HEAD")
    assert times(simulated, broken) == [(None, "benchmark")]
    assert times(simulated, unbuildable) == [(None, "build")]
    assert [each.cause for each in simulated.stored(BuildRecord)] == [None, "build"]
    assert simulated.cluster.jobs == 3


def test_a_build_that_fails_as_its_job_is_cut_off_is_made_again(simulated):
    simulated.study["source"]["build"] = RECIPE
    commit = simulated.commit()

    def killed_once(job):
        simulated.cluster.unbuildable = set() if simulated.cluster.jobs else {commit}
        return None if simulated.cluster.jobs else Fault("preempted", after=1)

    simulated.cluster.fault = killed_once
    assert simulated.run().code == 0
    assert times(simulated, commit) == [(1, None)]


def test_what_the_budget_left_out_says_so(simulated):
    simulated.study["budget"] = {"per_run": 0.001}
    commits = [simulated.commit(), simulated.commit()]
    simulated.command("backfill", "..HEAD")
    assert [times(simulated, commit) for commit in commits] == [[(1, None)], [(None, "budget")]]


def test_a_job_killed_for_memory_costs_only_the_launch_that_was_too_large(simulated):
    simulated.study["benchmarks"] = [simulated.benchmark(name) for name in ("a", "huge", "z")]
    simulated.with_history()
    commit = simulated.commit(huge="broken")
    kills = in_turn(Fault("out_of_memory", after=1), Fault("out_of_memory"), then=None)

    def killed_in_huge(job: JobDescription):
        if fault := kills(job):
            [folder] = simulated.home.jobs.glob(f"*/*/{job.name}")
            launch_folder(folder, job.launches[fault.after].id).mkdir(parents=True)
        return fault

    simulated.cluster.fault = killed_in_huge
    assert simulated.run().code == 3
    assert times(simulated, commit) == [(1, None), (None, "benchmark"), (1, None)]
    assert [(each.kind, each.culprits) for each in simulated.findings()] == [("failure", (commit,))]


@pytest.mark.slow
@pytest.mark.parametrize("mended", [True, False])
def test_a_build_whose_lock_cannot_be_opened_is_tried_again_and_blames_no_commit(library, mended):
    # Each job's set-up puts a folder in the lock file's place, or takes it away again.
    lock = r"""$(sed -n 's/.*"prefix": "\(.*\)".*/\1/p' job.json | head -1).lock"""
    mend = f'rmdir "{lock}" ||' if mended else ""
    block = f'! grep -q recipe job.json || {mend} mkdir -p "{lock}"'
    library.study["source"]["build"] = RECIPE
    library.study["cluster"] = {"setup": block}
    commit = library.commit()
    assert library.run().code == (0 if mended else 3)
    assert times(library, commit) == [(1, None) if mended else (None, "cluster")]
    assert jobs(library, "build") == (2 if mended else MAX_FAULTS)
    [build] = library.stored(BuildRecord)
    assert (build.cause, "cannot lock" in build.log) == (
        (None, False) if mended else ("cluster", True)
    )
    assert not library.stored(Finding)


@pytest.mark.slow
def test_a_launcher_that_keeps_failing_is_given_up_and_its_words_are_kept(library):
    library.study["cluster"] = {"launcher": "sh -c 'echo no route to the node; exit 9' {ranks}"}
    commit = library.commit()
    assert library.run().code == 3
    [row] = library.stored(Measurement, commit=commit)
    assert (row.cause, "no route to the node" in row.error) == ("cluster", True)
    assert jobs(library, "history") == MAX_FAULTS
