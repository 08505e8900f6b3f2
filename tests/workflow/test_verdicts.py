import pytest

from scalewatch.model.records import JobRecord, Measurement
from scalewatch.study.file import load_study
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.judge.conclude import conclude
from scalewatch.workflow.judge.confirm import confirm
from scalewatch.workflow.judge.detect import detect
from scalewatch.workflow.measure.collect import collect
from scalewatch.workflow.measure.stages import measure
from scalewatch.workflow.runs.plan import plan
from support.runs import open_run
from support.simulated_cluster import in_turn


def confirming(library):
    return library.stored(Measurement, purpose="confirm", metric="time")


def test_a_clean_merge_costs_one_launch_for_each_case(simulated):
    simulated.with_history()
    simulated.commit(solve=1.01)
    done = simulated.run()
    assert (done.code, done.outcomes()) == (0, {("solve", 1): "unchanged"})
    assert confirming(simulated) == simulated.findings() == []


@pytest.mark.slow
def test_a_scaling_regression_is_confirmed_told_once_and_recovers(library):
    library.study["matrix"] = {"ranks_per_node": [1, 2]}
    library.study["benchmarks"].append(library.benchmark("sort", matrix={"ranks_per_node": 2}))
    good = library.with_history()[-1]
    slower = 'if [ "$ranks" = 2 ]; then solve=1.5; fi'
    bad = library.commit(slower)

    done = library.run()
    assert done.code == 1
    assert done.outcomes() == {
        ("solve", 1): "unchanged",
        ("solve", 2): "regressed",
        ("sort", 2): "unchanged",
    }
    pairs = confirming(library)
    assert {(row.benchmark, row.ranks) for row in pairs} == {("solve", 2)}
    assert [row.commit for row in pairs[:4]] == [good, bad, bad, good]
    assert len(library.stored(JobRecord, purpose="confirm")) == 1
    (finding,) = library.findings()
    assert (finding.kind, finding.culprits, finding.good_commit) == ("regression", (bad,), good)
    assert finding.ratio == pytest.approx(1.5)
    assert finding.detail == (
        "Slower only from 2 ranks up. Efficiency on 2 ranks fell from 1.00 to 0.67."
    )

    assert library.run().code == 1, "measuring it again does not clear it"
    library.commit(slower)
    innocent = library.run()
    assert innocent.code == 0
    assert "Still open" in innocent.err
    assert (confirming(library), library.findings()) == (pairs, [finding])

    mended = library.commit()
    assert library.run().outcomes()["solve", 2] == "improved"
    assert [(each.state, each.closed_by) for each in library.findings()] == [("recovered", mended)]


def test_a_faster_single_rank_is_no_regression_and_becomes_the_baseline(simulated):
    simulated.study["matrix"] = {"ranks_per_node": [1, 2]}
    simulated.with_history()
    simulated.commit(solve=lambda call: 0.7 if call.ranks == 1 else 0.5)
    done = simulated.run()
    assert (done.code, done.outcomes()) == (
        0,
        {("solve", 1): "improved", ("solve", 2): "unchanged"},
    )
    simulated.commit()
    assert simulated.run("--nodes", 1).outcomes()["solve", 1] == "regressed"


@pytest.mark.parametrize("fluke", [0.5, 2])
def test_one_odd_launch_neither_alerts_nor_moves_the_baseline(simulated, fluke):
    simulated.with_history()
    simulated.cluster.machine = in_turn(fluke, then=1)
    for _ in range(2):
        simulated.commit()
        done = simulated.run()
        assert (done.code, done.outcomes()) == (0, {("solve", 1): "unchanged"})
    assert len({row.run_id for row in confirming(simulated)}) == 1
    assert simulated.findings() == []


@pytest.mark.parametrize("new_commit", [True, False])
def test_a_slower_machine_blames_no_commit_and_moves_the_baseline(simulated, new_commit):
    simulated.with_history()
    simulated.cluster.machine = 1.4
    if new_commit:
        simulated.commit()
    assert simulated.run().code == 0
    (finding,) = simulated.findings()
    assert (finding.kind, finding.culprits) == ("environment", ())
    assert finding.ratio == pytest.approx(1.4)
    launches = confirming(simulated)

    simulated.commit()
    assert simulated.run().outcomes() == {("solve", 1): "unchanged"}
    assert confirming(simulated) == launches


def test_without_history_the_parent_settles_it(simulated):
    root = simulated.commit()
    assert simulated.run().outcomes() == {("solve", 1): "inconclusive"}
    simulated.study["benchmarks"][0]["version"] = "2"
    simulated.commit(solve=2)
    done = simulated.run()
    assert (done.code, done.outcomes()) == (1, {("solve", 1): "regressed"})
    assert done.json[0]["base"] == root


def test_a_slowdown_that_slipped_through_is_laid_on_its_own_commit(simulated):
    good = simulated.with_history()[-1]
    slipped = simulated.commit(solve=2)
    simulated.command("backfill", "..HEAD")
    head = simulated.commit(solve=2)
    assert simulated.run().code == 1
    (finding,) = simulated.findings()
    assert (finding.good_commit, finding.culprits) == (good, (slipped, head))


def test_runs_that_finish_out_of_order_raise_one_alert(simulated):
    simulated.with_history()
    first = simulated.commit(solve=2)
    simulated.commit(solve=2)
    assert [simulated.run().code, simulated.run("--commit", first).code] == [1, 1]
    assert len(simulated.findings()) == 1


def test_each_figure_has_its_direction_tolerance_and_right_to_fail(simulated):
    simulated.cluster.figures = {"loss": 0.5, "accuracy": 0.9}
    simulated.study["metrics"] |= {
        "loss": {"alert": False},
        "accuracy": {"better": "higher", "tolerance": "10%"},
    }
    simulated.with_history()
    simulated.commit(loss=0.9, accuracy=0.85)
    done = simulated.run()
    assert (done.code, simulated.findings()) == (0, [])
    assert done.outcomes("loss") == {("solve", 1): "inconclusive"}
    assert done.outcomes("accuracy") == {("solve", 1): "unchanged"}
    simulated.commit(loss=0.9, accuracy=0.5)
    assert simulated.run().code == 1
    assert [each.metric for each in simulated.findings()] == ["accuracy"]


def test_figures_derived_from_time_are_judged_but_raise_no_second_alert(simulated):
    simulated.study["benchmarks"][0]["operations"] = "2e9"
    simulated.with_history()
    simulated.commit(solve=2)
    (gflops,) = (row for row in simulated.run().json if row["metric"] == "gflops")
    assert (gflops["outcome"], gflops["value"]) == ("regressed", 1)
    assert [each.metric for each in simulated.findings()] == ["time"]


def test_an_accepted_slowdown_stops_failing(simulated):
    simulated.with_history()
    bad = simulated.commit(solve=2)
    simulated.run()
    assert simulated.command("accept", "HEAD~1", "--reason", "typo").code == 2
    assert simulated.command("accept", bad[:8], "--reason", "Exact now").code == 0
    assert [(each.state, each.reason) for each in simulated.findings()] == [
        ("accepted", "Exact now")
    ]
    assert simulated.run().code == 0


@pytest.mark.slow
def test_a_case_that_newly_fails_alerts_once_and_recovers(library):
    library.study["benchmarks"].append(library.benchmark("sort"))
    good = library.with_history()[-1]
    for _ in range(2):
        library.commit("solve=broken")
        done = library.run()
        assert (done.code, done.outcomes()["sort", 1]) == (3, "unchanged")
    (finding,) = library.findings()
    assert (finding.kind, finding.benchmark, finding.good_commit) == ("failure", "solve", good)
    assert "solve is broken" in done.err
    library.commit()
    assert library.run().code == 0
    assert [each.state for each in library.findings()] == ["recovered"]


def test_a_regression_wins_over_a_failure_in_the_exit_code(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.commit()
    simulated.commit(solve="broken", sort=2)
    assert simulated.run().code == 1


def test_a_study_without_source_confirms_against_its_history(simulated):
    del simulated.study["source"]
    assert [simulated.run().outcomes()["solve", 1] for _ in range(6)] == [
        *["inconclusive"] * 5,
        "unchanged",
    ]
    simulated.cluster.machine = 2
    done = simulated.run()
    assert (done.code, done.json[0]["commit"]) == (1, None)
    assert simulated.run().code == 0


@pytest.mark.slow
def test_compare_judges_b_against_a_in_turns_and_leaves_the_history_alone(library):
    old, new = library.commit(), library.commit("solve=1.25")
    done = library.command("compare", old, new, "--json")
    (time,) = (row for row in done.json if row["metric"] == "time")
    assert (done.code, time["outcome"], time["ratio"]) == (1, "regressed", pytest.approx(1.25))
    assert len(library.stored(JobRecord)) == 3
    assert {row.purpose for row in library.stored(Measurement)} == {"compare"}
    assert [each.state for each in library.findings()] == ["noted"]
    back = library.command("compare", new, old)
    assert (back.code, "improved" in back.out) == (0, True)


@pytest.mark.slow
def test_confirmation_stops_at_the_budget_and_says_so(library):
    library.with_history()
    library.study["budget"] = {"per_week": 1e-9}
    library.commit("solve=2")
    done = library.run()
    assert (done.code, done.outcomes()) == (0, {("solve", 1): "inconclusive"})
    assert "stopped at the budget of 1e-09 node-hours per week" in done.err
    assert confirming(library) == []
    assert all(job.node_hours > 0 for job in library.stored(JobRecord))


def states(library):
    return [(each.kind, each.state) for each in library.findings()]


def test_mending_one_regression_leaves_the_one_beneath_it_open(simulated):
    simulated.with_history()
    for cost in (1.2, 2.4, 1.2):
        simulated.commit(solve=cost)
        simulated.run()
    assert states(simulated) == [("regression", "open"), ("regression", "recovered")]


def test_a_faster_machine_mends_no_regression(simulated):
    simulated.with_history()
    simulated.commit(solve=1.2)
    simulated.run()
    simulated.cluster.machine = 0.8
    for _ in range(2):
        simulated.commit(solve=1.2)
        simulated.run()
    assert states(simulated) == [("regression", "open"), ("environment", "noted")]


def test_overlapping_runs_each_keep_their_own_regression(simulated, home):
    simulated.with_history()
    commits = [simulated.commit(solve=1.2), simulated.commit(solve=3)]
    runs = [open_run(home, load_study(simulated.save()), each, commit=each) for each in commits]
    for run in reversed(runs):  # The later one is judged before the earlier has any result.
        drive([measure(run, job.key) for job in plan(run)])
        collect(run)
        drive([confirm(run, job.key) for job in detect(run)])
    for run in runs:
        conclude(run)
    assert [(each.culprits, each.ratio) for each in simulated.findings()] == [
        ((commits[0],), pytest.approx(1.2)),
        ((commits[1],), pytest.approx(2.5)),
    ]


def test_a_step_in_backfilled_history_is_not_taken_for_the_environment(simulated):
    for cost in [2] * 7 + [1] * 5:
        simulated.commit(solve=cost)
    simulated.command("backfill", "..HEAD")
    simulated.cluster.machine = in_turn(0.5, then=1)
    simulated.commit()
    simulated.run()
    assert confirming(simulated)
    assert simulated.findings() == []


def test_a_slowdown_hidden_by_a_lucky_launch_is_not_laid_on_the_environment(simulated):
    simulated.with_history()
    simulated.cluster.machine = 0.84
    culprit = simulated.commit(solve=1.2)
    assert simulated.run().outcomes() == {("solve", 1): "unchanged"}
    simulated.cluster.machine = 1
    simulated.commit(solve=1.2)
    assert simulated.run().code == 1
    (finding,) = simulated.findings()
    assert (finding.kind, culprit in finding.culprits) == ("regression", True)


@pytest.mark.slow
def test_a_test_file_that_did_not_import_recovers_and_can_break_again(library):
    del library.study["source"]
    library.study |= {"metrics": {}, "benchmarks": [{"name": "s", "pytest": "t", "rounds": 1}]}
    suite = library.file.with_name("t")
    suite.mkdir()
    for text in ("import absent", "def test_a(benchmark): benchmark(int)", "import absent"):
        (suite / "test_b.py").write_text(text)
        library.run()
    assert states(library) == [("failure", "recovered"), ("failure", "open")]


def test_a_commit_compared_with_itself_is_unchanged(simulated):
    simulated.commit()
    done = simulated.command("compare", "HEAD", "HEAD", "--json")
    assert (done.outcomes(), len(simulated.stored(JobRecord))) == ({("solve", 1): "unchanged"}, 1)
