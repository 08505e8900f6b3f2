"""A commit is blamed only for what it did, and every door tells the same story."""

import re
from datetime import timedelta
from unittest.mock import patch

import pytest

import scalewatch
from scalewatch.model.records import Measurement
from scalewatch.results.health import condition_of
from scalewatch.results.history import read_history
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.file import load_study
from scalewatch.workflow.bisect.stages import Bisection, bisect
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.judge.baselines import read_past
from scalewatch.workflow.judge.conclude import conclude
from scalewatch.workflow.judge.confirm import confirm
from scalewatch.workflow.judge.detect import detect
from scalewatch.workflow.measure.collect import collect
from scalewatch.workflow.measure.stages import measure
from scalewatch.workflow.measure.summary import results_of_run
from scalewatch.workflow.runs.plan import plan
from support.runs import open_bisection, open_run
from support.simulated_cluster import in_turn

pytestmark = pytest.mark.slow


def results_of(simulated):
    return StudyResults(Store(simulated.home), "lib")


def health(simulated):
    results = results_of(simulated)
    return condition_of(results, read_history(results)).health


def message(simulated):
    return simulated.scalewatch("message", simulated.save()).out


def complete(run):
    drive([measure(run, job.key) for job in plan(run)])
    collect(run)
    drive([confirm(run, job.key) for job in detect(run)])
    conclude(run)
    return results_of_run(run)


@pytest.mark.parametrize(("fault", "cause"), [("node_failure", "cluster"), ("cancelled",) * 2])
def test_a_job_that_ends_early_is_no_failure_of_the_commit(simulated, fault, cause):
    simulated.with_history()
    head = simulated.commit()
    simulated.cluster.fault = fault
    assert simulated.run().code == 3
    assert {row.cause for row in simulated.stored(Measurement, commit=head)} == {cause}
    assert (simulated.findings(), health(simulated)) == ([], "not measured")
    assert "case failed" not in message(simulated)

    simulated.cluster.fault = None
    assert "of which 5 measured already" in simulated.command("backfill", "..HEAD").out
    assert health(simulated) == "healthy"


def test_an_outage_neither_hides_a_failure_nor_makes_it_new_again(simulated):
    simulated.with_history()
    simulated.commit(solve="broken")
    simulated.run()
    simulated.commit(solve="broken")
    for fault in ("node_failure", None):
        simulated.cluster.fault = fault
        simulated.run()
        assert [(each.kind, each.state) for each in simulated.findings()] == [("failure", "open")]
        assert health(simulated) == "failing"


def test_only_the_latest_attempt_of_a_cleared_task_counts(simulated):
    simulated.with_history()
    head = simulated.commit()
    run = open_run(simulated.home, load_study(simulated.save()), "cleared")
    attempts = [("cancelled", 1), (None, 2), ("cancelled", 1), (None, 1)]
    for generation, (simulated.cluster.fault, simulated.cluster.machine) in enumerate(attempts):
        ended = complete(run.at_generation(generation))
        (verdict,) = ended.verdicts
        assert len(ended.failures) == (verdict.value is None) == bool(simulated.cluster.fault)
    assert (verdict.outcome, ended.is_worse, ended.failures) == ("unchanged", False, [])
    rows = scalewatch.read(home=simulated.home.path)
    rows = rows[(rows.commit == head) & (rows.purpose == "history")].sort_values("launch_id")
    assert rows["position"].notna().tolist() == [False, False, False, True]


def test_pairs_on_another_cpu_model_confirm_a_regression(simulated):
    simulated.with_history()
    simulated.commit()
    culprit = simulated.commit(solve=2)
    simulated.commit(solve=2)
    simulated.cluster.cpu = in_turn("Model A", then="Model B")
    simulated.cluster.machine = lambda call: 1 if call.cpu == "Model A" else 0.6
    done = simulated.run()
    (verdict,) = done.json
    assert (done.code, verdict["outcome"]) == (1, "regressed")
    assert (verdict["ratio"], verdict["value"]) == (pytest.approx(2), 2)
    (finding,) = simulated.findings()

    run = open_bisection(simulated.home, load_study(simulated.file), "b", finding=finding.id)
    drive([bisect(run)])
    assert Bisection.of(run).culprits == [culprit]


@pytest.mark.parametrize("has_source", [True, False])
def test_a_clock_that_was_a_day_ahead_freezes_nothing(simulated, has_source):
    if not has_source:
        del simulated.study["source"]
    append = Store.append

    def a_day_ahead(store, study, name, records):
        records = list(records)
        for record in records:
            for column, value in vars(record).items():
                if column.endswith("_at") and value and column != "committed_at":
                    vars(record)[column] = value + timedelta(days=1)
        return append(store, study, name, records)

    def run_at(cost):
        simulated.commit(solve=cost)
        simulated.cluster.machine = 1 if has_source else cost
        return simulated.run().code

    assert [run_at(1) for _ in range(6)] == [0] * 6
    with patch.object(Store, "append", a_day_ahead):
        assert run_at(2) == 1
    assert run_at(1) == 0
    assert [each.state for each in simulated.findings()] == ["recovered"]
    assert scalewatch.read("scaling", home=simulated.home.path).value.tolist() == [1] * 6 + [2, 1]
    assert "1 recovered finding" in message(simulated)


def test_a_finding_follows_its_benchmark_s_new_name(simulated):
    simulated.with_history()
    simulated.commit()
    culprit = simulated.commit(solve=2)
    simulated.run()
    (finding,) = simulated.findings()
    simulated.study["benchmarks"][0] |= {"name": "solver", "renamed_from": ["solve"]}

    run = open_bisection(simulated.home, load_study(simulated.save()), "b", finding=finding.id)
    drive([bisect(run)])
    assert [(f.benchmark, f.culprits) for f in simulated.findings()] == [("solver", (culprit,))]
    assert simulated.command("accept", "--benchmark", "solver", "--reason", "Exact").code == 0
    assert health(simulated) == "healthy"


@pytest.mark.parametrize("key", ["params", "matrix"])
def test_a_mended_typo_leaves_the_study_healthy(simulated, key):
    simulated.commit(
        solve=lambda call: "broken" if 44 in (call.ranks, *call.params.values()) else 1
    )
    for value, state in ((44, "failing"), (4, "healthy")):
        simulated.study["benchmarks"][0][key] = {
            "ranks_per_node" if key == "matrix" else "n": value
        }
        simulated.run()
        assert health(simulated) == state
    assert [each.state for each in simulated.findings()] == ["recovered"]


def test_an_alert_gives_the_efficiency_that_the_table_gives(simulated):
    simulated.study["matrix"] = {"device": "cuda", "ranks_per_node": 1, "devices_per_node": [1, 4]}
    for _ in range(5):
        simulated.commit(solve=lambda call: 1 / call.placement.devices_per_node)
    simulated.command("backfill", "..HEAD")
    simulated.commit(solve=lambda call: 1 / call.placement.devices_per_node**0.5)
    simulated.run()
    table = scalewatch.read("scaling", home=simulated.home.path).query("devices_per_node == 4")
    assert table.efficiency.tolist()[-2:] == [1, 0.5]
    assert "Efficiency on 4 devices fell from 1.00 to 0.50." in simulated.findings()[0].detail


@pytest.mark.parametrize(("after", "state"), [(104, "healthy"), (120, "changed")])
def test_an_imported_change_is_held_to_its_metric_s_tolerance(simulated, tmp_path, after, state):
    rows = [f"c{n:02},2026-01-{n + 1:02},solve,{100 if n < 12 else after}" for n in range(24)]
    file = tmp_path / "memory.csv"
    file.write_text("\n".join(["commit,date,benchmark,memory (MB)", *rows]))
    assert simulated.scalewatch("import", file, "--study", "lib").code == 0
    assert health(simulated) == state
    assert len(scalewatch.read("changes", home=simulated.home.path)) == (state == "changed")


def test_a_run_that_skips_every_case_says_so_everywhere(simulated):
    simulated.study["matrix"] = {"device": "cuda"}
    simulated.with_history()
    simulated.commit()
    simulated.cluster.fault = "no_device"
    done = simulated.scalewatch("run", simulated.save())
    assert (done.code, "Nothing was measured." in done.out) == (3, True)
    assert message(simulated).startswith("## `lib`: nothing was measured")
    report = simulated.home.report
    assert "scalewatch: not measured" in (report / "badge.svg").read_text()
    assert re.search("<h1>Nothing was measured", (report / "index.html").read_text())


def test_the_plot_has_every_point_that_a_verdict_went_by(simulated):
    simulated.with_history()
    for simulated.cluster.machine in (1.01, 0.99):
        simulated.run()
    results = results_of(simulated)
    (line,) = read_history(results).lines
    run = open_run(simulated.home, load_study(simulated.file), "next")
    judged = read_past(results, run).baseline(line.series).values
    assert judged == [*line.values[:-1], *(value for _, value in line.repeats)]
    assert judged[-3:] == [1, 1.01, 0.99]
