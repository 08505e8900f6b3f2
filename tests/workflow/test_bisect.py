import math

import pytest

from scalewatch.analysis.bisection import Range
from scalewatch.model.records import BisectionRecord, Measurement
from scalewatch.study.file import load_study
from scalewatch.workflow.bisect.stages import Bisection, bisect
from scalewatch.workflow.jobs.loop import drive
from support.runs import open_bisection

slow = pytest.mark.slow


@pytest.mark.parametrize("count", [1, 2, 3, 7, 8, 9, 100])
def test_every_culprit_is_found_within_the_bound_on_steps(count):
    for culprit in range(1, count + 1):
        span, steps = Range(0, count), 1  # Comparing the two ends is the first.
        while (at := span.next_to_try()) is not None:
            span.note(at, at >= culprit)
            steps += 1
        assert (span.good, span.bad) == (culprit - 1, culprit)
        assert steps <= math.log2(count) + 2


@slow
def test_a_finding_is_bisected_at_its_cheapest_placement_and_then_names_the_commit(library, home):
    library.study["matrix"] = {"ranks_per_node": [1, 2]}
    library.study["benchmarks"].append(library.benchmark("sort", matrix={"ranks_per_node": 1}))
    library.with_history()
    commits = [library.commit(costs) for costs in ("", "", "solve=2", "solve=2")]
    assert "scalewatch bisect" in library.run().err
    (finding,) = library.findings()
    assert finding.culprits == tuple(commits)

    run = open_bisection(home, load_study(library.file), "b", finding=finding.id)
    # As under Airflow, the step is restarted from the top after each job.
    while job := next(bisect(run), None):
        drive([iter([job])])
    assert (Bisection.of(run).culprits, Bisection.of(run).steps) == ([commits[2]], 2)
    (ending,) = library.stored(BisectionRecord)
    assert (ending.culprits, ending.good_commit) == ((commits[2],), commits[1])
    rows = library.stored(Measurement, purpose="bisect")
    assert {(row.benchmark, row.ranks) for row in rows} == {("solve", 1)}
    assert [(each.culprits, each.good_commit) for each in library.findings()] == [
        ((commits[2],), commits[1])
    ]


def test_bisect_steps_round_a_broken_commit(simulated):
    costs = [1, 1, "broken", 1, 2, 2]
    commits = [simulated.commit(f"Change {n}", solve=each) for n, each in enumerate(costs)]
    done = simulated.command("bisect", commits[0], "HEAD", "--json")
    assert (done.code, done.json["culprits"]) == (1, [commits[4]])
    assert f"Culprit: {commits[4][:10]} Change 4" in done.err


@slow
def test_bisect_gives_a_range_where_commits_do_not_build(library):
    library.study["source"]["build"] = '! grep -q oops costs.sh && cp costs.sh "$SCALEWATCH_PREFIX"'
    commits = [library.commit(each) for each in ("", "", "# oops", "solve=2")]
    assert library.command("bisect", commits[0], "HEAD", "--json").json["culprits"] == commits[2:]


def test_bisect_blames_nobody_where_the_ends_do_not_differ(simulated):
    commits = [simulated.commit() for _ in range(3)]
    done = simulated.command("bisect", commits[0], "HEAD", "--json")
    assert (done.code, done.json) == (0, {"culprits": [], "within": [], "steps": 1})
    backwards = simulated.command("bisect", "HEAD", commits[0])
    assert (backwards.code, "must be an ancestor" in backwards.err) == (2, True)


def test_bisect_gives_up_once_the_good_commit_cannot_be_measured(simulated, home):
    simulated.with_history()
    commits = [simulated.commit(solve=2) for _ in range(4)]
    simulated.run()
    simulated.cluster.machine = "broken"
    run = open_bisection(home, load_study(simulated.file), "b", finding=simulated.findings()[0].id)
    drive([bisect(run)])
    assert (Bisection.of(run).culprits, Bisection.of(run).steps) == (commits, 0)


def test_bisect_stops_at_the_budget_with_the_range_that_is_left(simulated, home):
    simulated.with_history()
    commits = [simulated.commit(solve=2) for _ in range(2)]
    simulated.run()
    simulated.study["budget"] = {"per_week": 1e-9}
    run = open_bisection(
        home, load_study(simulated.save()), "b", finding=simulated.findings()[0].id
    )
    drive([bisect(run)])
    assert Bisection.of(run).culprits == commits
    assert "stopped at the budget" in simulated.findings()[0].detail
