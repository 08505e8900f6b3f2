"""One seed of each story. benchmarks/self/awkward_histories.py plays many."""

import pytest

from scalewatch.history.selection import Selection
from scalewatch.model.records import ChangeCheck, Measurement
from scalewatch.study.file import load_study
from scalewatch.workflow.backfill.stages import backfill
from scalewatch.workflow.bisect.stages import Bisection, bisect
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.judge import baselines
from support import histories
from support.runs import open_backfill, open_bisection
from support.simulated_cluster import gaussian, in_turn


def restarting_after_each_job(step, run):
    while job := next(step(run), None):
        drive([iter([job])])


def test_a_creeping_slowdown_is_one_finding_with_today_s_total_until_it_is_undone(simulated):
    seen = histories.creeping(simulated, gaussian(0.01), rate=0.015, merges=10)
    assert (seen["told by +10%"], seen["findings"]) == (True, 1)
    assert seen["error of the total"] < 0.05
    (finding,) = simulated.findings()
    assert (finding.gradual, len(finding.culprits) >= 7) == (True, True)
    for cost, state in ((1.1, "open"), (1, "recovered")):
        simulated.commit(solve=cost)
        simulated.run()
        assert [each.state for each in histories.regressions(simulated)] == [state]


def test_a_backfill_confirms_or_dismisses_each_change_once_and_alerts_nobody(simulated):
    assert histories.backfilled_changes(simulated) == {
        "confirmed and dismissed": True,
        "alerts": 0,
        "launches of a second backfill": 0,
    }
    assert simulated.scalewatch("report").code == 0
    page = (simulated.home.report / "index.html").read_text()
    assert all(f">{word}</span>" in page for word in ("confirmed", "dismissed"))


def test_a_step_that_no_merge_caught_is_told_later(simulated):
    assert histories.uncaught_step(simulated)["told, with the culprit in range"]


@pytest.mark.parametrize(("level", "code"), [(1.2, 1), (0.8, 0)])
def test_a_step_that_became_the_usual_level_unnoticed_is_told_if_it_is_for_the_worse(
    simulated, level, code
):
    simulated.with_history()
    simulated.study["metrics"] = {"time": {"tolerance": "90%"}}
    for _ in range(6):
        simulated.commit(solve=level)
        assert simulated.run().code == 0
    simulated.study["metrics"] = {}
    simulated.commit(solve=level)
    assert simulated.run().code == code


def test_a_backfill_does_not_excuse_a_step_that_merges_let_pass(simulated):
    simulated.with_history()
    simulated.study["metrics"] = {"time": {"tolerance": "90%"}}
    for _ in range(4):
        simulated.commit(solve=1.2)
        assert simulated.run().code == 0
    simulated.study["metrics"] = {}
    simulated.command("backfill", "..HEAD")
    simulated.commit(solve=1.2)
    assert simulated.run().code == 1


def test_a_run_takes_up_the_change_that_a_backfill_had_no_budget_for(simulated):
    for at in range(12):
        simulated.commit(solve=1 if at < 6 else 1.5)
    simulated.study["budget"] = {"per_run": 12 * 10 / 3600 - 1e-6}
    simulated.command("backfill", "..HEAD")
    assert histories.changes(simulated).confirmation.isna().tolist() == [True]
    del simulated.study["budget"]
    for launches in (7, 1):
        simulated.commit(solve=1.5)
        done, spent = histories.spent(simulated, simulated.run)
        assert (done.code, spent, simulated.findings()) == (0, launches, [])
    assert histories.changes(simulated).confirmation.tolist() == ["confirmed"]


def test_slow_and_failing_launches_fail_no_clean_merge_and_hide_no_step(simulated):
    seen = histories.moody(simulated)
    assert (seen["clean merges that fail"], seen["step told within three merges"]) == (0, True)
    assert seen["launches of a clean merge"] <= 4


def test_launches_that_flip_between_two_speeds_give_untouched_code_no_verdict(simulated):
    assert histories.flipping(simulated)["false verdicts"] == 0


def test_a_case_that_fails_once_is_flaky_and_fails_nothing(simulated):
    assert histories.one_failure(simulated) == {"passes, as flaky": True, "launches": 2}
    assert simulated.findings() == []
    assert "Flaky" in simulated.scalewatch("message", simulated.save()).out


@pytest.mark.parametrize("is_the_commit", [True, False])
def test_a_lasting_failure_blames_the_commit_only_if_the_old_one_passes(simulated, is_the_commit):
    simulated.with_history()
    head = simulated.commit(solve="broken" if is_the_commit else 1)
    simulated.cluster.machine = 1 if is_the_commit else "broken"
    assert simulated.run().code == 3
    (finding,) = simulated.findings()
    assert finding.culprits == ((head,) if is_the_commit else ())


def test_a_backfill_launches_a_lone_failure_again(simulated):
    simulated.cluster.machine = in_turn(1, 1, "broken", then=1)
    simulated.with_history()
    assert len(simulated.stored(Measurement, status="ok")) == 5


def test_a_plain_regression_is_confirmed_and_bisected_in_twenty_launches(simulated):
    seen = histories.push(simulated)
    assert (seen["each culprit named"], seen["in 20 launches"]) == (True, True)


def test_a_first_run_costs_what_the_plan_said(simulated):
    simulated.study["source"]["build"] = "make"
    said = simulated.scalewatch("plan", simulated.save()).out
    assert "which is built too: 4 further launches for each case" in said
    assert histories.first_run(simulated, gaussian(0))["further launches"] == 4
    simulated.with_history()
    assert "further launches" not in simulated.scalewatch("plan", simulated.save()).out


def test_two_culprits_in_one_push_are_named_with_their_shares(simulated):
    seen = histories.push(simulated, steps=(1.3, 1.15))
    assert (seen["each culprit named"], seen["error of a share"] < 0.1) == (True, True)
    (finding,) = simulated.findings()
    assert (len(finding.named), sum(finding.shares)) == (2, pytest.approx(1))


def test_a_second_culprit_that_slowed_only_another_case_is_named(simulated):
    simulated.study["benchmarks"][0]["params"] = {"n": [1, 2]}
    simulated.with_history()
    commits = [
        simulated.commit(solve=lambda call, at=at: 2 if at >= 2 * call.params["n"] else 1)
        for at in range(7)
    ]
    simulated.run()
    finding = simulated.findings()[0].id
    run = open_bisection(simulated.home, load_study(simulated.file), "b", finding=finding)
    restarting_after_each_job(bisect, run)
    assert (Bisection.of(run).culprits, Bisection.of(run).shares) == (commits[2:5:2], [0.5, 0.5])


def test_a_bisection_is_not_misled_by_a_machine_that_has_slowed_since(simulated):
    good = simulated.with_history()[-1]
    commits = [simulated.commit(solve=1 if at < 5 else 1.5) for at in range(8)]
    simulated.run()
    first = simulated.cluster.launches
    simulated.cluster.machine = lambda call: 1.5 if call.number > first + 1 else 1
    assert simulated.command("bisect", good, "HEAD", "--json").json["culprits"] == [commits[5]]


def test_a_slowdown_that_is_spread_over_a_range_is_laid_on_no_single_commit(simulated):
    commits = [simulated.commit(solve=1.01**at) for at in range(12)]
    done = simulated.command("bisect", commits[0], "HEAD", "--json")
    assert (done.json["culprits"], "spread" in done.err) == (commits[1:], True)


@pytest.mark.parametrize("fault", ["timeout", "broken", "unbuildable"])
def test_time_outs_failures_and_broken_builds_are_bisected(simulated, fault):
    seen = histories.breaking(simulated, fault, size=8)
    assert (seen["culprit named"], seen["steps"]) == (True, 4)
    assert fault != "timeout" or seen["failed launches a step"] <= 1


def test_a_new_failure_s_finding_is_narrowed_to_its_commit(simulated):
    good = simulated.with_history()[-1]
    commits = [simulated.commit(solve=cost) for cost in (1, "broken", "broken", "broken")]
    assert "scalewatch bisect" in simulated.run().err
    assert simulated.command("bisect", good, "HEAD", "--json").json["steps"] == 2
    assert [each.culprits for each in simulated.findings()] == [(commits[1],)]


def test_an_adaptive_backfill_finds_four_steps_among_300_commits(simulated):
    seen = histories.adaptive(simulated)
    assert (seen["all exact, in 100 launches"], seen["jobs"] <= 15) == (True, True)


def test_an_adaptive_backfill_resumes_and_says_what_it_could_have_missed(simulated):
    commits = simulated.commit_many({"solve": 1 if at < 23 else 2} for at in range(41))
    simulated.study["budget"] = {"per_run": 10 * 10 / 3600}
    assert "stopped at the budget" in simulated.command("backfill", "..HEAD", "--adaptive").out
    del simulated.study["budget"]
    study = load_study(simulated.save())
    run = open_backfill(simulated.home, study, "b", Selection("..HEAD"), adaptive=True)
    restarting_after_each_job(backfill, run)
    assert [(each.commit, each.ratio) for each in simulated.stored(ChangeCheck)] == [
        (commits[23], 2)
    ]
    assert simulated.cluster.launches <= 24
    done, launches = histories.spent(
        simulated, lambda: simulated.command("backfill", "..HEAD", "--adaptive")
    )
    assert (launches, "undone within 2 commits" in done.out) == (0, True)


def test_a_metric_that_raises_no_alert_costs_no_further_launch(simulated):
    simulated.study["metrics"] = {"time": {"alert": False}}
    simulated.cluster.noise = gaussian(0.2)
    simulated.commit()
    for cost in (1, 1, 1, 1, 1, 1, 3):
        simulated.commit(solve=cost)
        assert histories.spent(simulated, simulated.run)[1] == 1
    before = simulated.cluster.launches
    (row,) = simulated.command("compare", "HEAD~1", "HEAD", "--json").json
    assert (row["ratio"] > 2, simulated.cluster.launches - before) == (True, 4)


@pytest.mark.slow
def test_drift_is_held_against_the_accepted_level_however_old_that_is(simulated, monkeypatch):
    monkeypatch.setattr(baselines, "COMMITS", 8)
    seen = histories.creeping(simulated, gaussian(0.01), rate=0.002, merges=26)
    assert (seen["told by +10%"], seen["findings"]) == (True, 1)
