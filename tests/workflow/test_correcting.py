"""Discards, notes, renaming, hiding, trials and repeats, on the simulated cluster."""

import re
import subprocess

import pytest

import scalewatch
from scalewatch.model.records import Measurement
from scalewatch.report.folder import SiteFolder
from scalewatch.results.history import read_history
from scalewatch.results.notes import placed_notes
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from support.rows import measurement


def results(simulated, name="lib"):
    return StudyResults(Store(simulated.home), name)


def last_run(simulated):
    return list(results(simulated).runs)[-1]


def discard(simulated, *choice):
    done = simulated.command("discard", "--reason", "a broken fan", *choice)
    assert done.code == 0, done
    return re.search(r"Discarded as (\w+)", done.out)[1]


def test_a_discarded_run_loses_its_points_and_findings_until_that_is_undone(simulated):
    simulated.with_history()
    slow = simulated.commit(solve=1.5)
    assert simulated.run().code == 1
    (finding,), run = simulated.findings(), last_run(simulated)
    stored = len(scalewatch.read())

    shown = simulated.command("discard", "--run", run, "--dry-run")
    assert f"Withdraws: Regression in solve: time +50% [{finding.id}]" in shown.out
    assert simulated.findings() == [finding]

    id = discard(simulated, "--run", run)
    rows = scalewatch.read()
    assert len(rows) == stored
    assert set(rows.discarded[rows.run_id == run]) == {"a broken fan"}
    assert rows.discarded[rows.run_id != run].isna().all()
    assert slow not in set(scalewatch.read("scaling").commit)
    assert simulated.findings() == []
    assert scalewatch.read("verdicts").empty
    assert id in simulated.command("discard").out

    assert simulated.command("discard", "--undo", id).code == 0
    assert simulated.findings() == [finding]
    assert slow in set(scalewatch.read("scaling").commit)
    assert simulated.command("discard", "--undo", id).code == 2


def test_a_backfill_fills_the_holes_of_a_node_and_its_new_rows_count(simulated):
    simulated.study["variants"] = {"gcc": {}, "clang": {"env": {"CC": "clang"}}}
    simulated.with_history()
    simulated.cluster.nodes = ["n7"]
    commit = simulated.commit()
    simulated.run("--variant", "clang")
    discard(simulated, "--node", "n7")
    assert commit not in set(scalewatch.read("scaling").commit)

    before = simulated.cluster.launches
    assert simulated.command("backfill", "..HEAD", "--variant", "clang").code == 0
    assert simulated.cluster.launches == before + 1
    assert commit in set(scalewatch.read("scaling").commit)


def test_a_discard_takes_one_benchmark_of_a_period_under_todays_name(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.with_history()
    simulated.study["benchmarks"][1] |= {"name": "order", "renamed_from": "sort"}
    simulated.run()
    discard(simulated, "--benchmark", "order", "--since", "2020-01-01")
    assert set(scalewatch.read("scaling").benchmark) == {"solve"}


def test_discarding_the_run_that_saw_a_recovery_opens_the_finding_again(simulated):
    simulated.with_history()
    for cost in (1.5, 1.0):
        simulated.commit(solve=cost)
        simulated.run()
    assert [each.state for each in simulated.findings()] == ["recovered"]
    discard(simulated, "--run", last_run(simulated))
    assert [each.state for each in simulated.findings()] == ["open"]


def test_an_imported_export_keeps_its_discards(simulated, tmp_path, monkeypatch):
    simulated.with_history()
    simulated.commit()
    simulated.run()
    discard(simulated, "--run", last_run(simulated))
    simulated.scalewatch("export", "--out", tmp_path / "all.csv")
    monkeypatch.setenv("SCALEWATCH_HOME", str(tmp_path / "second"))
    assert simulated.scalewatch("import", tmp_path / "all.csv").code == 0
    assert list(scalewatch.read().discarded.dropna()) == ["a broken fan"]
    assert len(scalewatch.read("scaling")) == 5


def test_an_imported_export_s_replaced_rows_do_not_count(simulated, tmp_path, monkeypatch):
    simulated.with_history()
    rows = scalewatch.read()
    rows.assign(replaced=rows.commit == rows.commit.iloc[-1]).to_csv(
        tmp_path / "all.csv", index=False
    )
    monkeypatch.setenv("SCALEWATCH_HOME", str(tmp_path / "second"))
    assert simulated.scalewatch("import", tmp_path / "all.csv", "--no-report").code == 0
    assert len(scalewatch.read("scaling")) == 4


def test_a_discarded_run_leaves_no_broken_build(simulated):
    simulated.study["source"]["build"] = "make"
    simulated.with_history()
    simulated.commit(builds=False)
    simulated.run()
    assert results(simulated).broken_commits()
    discard(simulated, "--run", last_run(simulated))
    assert not results(simulated).broken_commits()
    assert not simulated.findings()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--reason", "x"], "choose what to discard"),
        (["--node", "n1"], "give a reason"),
        (["--reason", "x", "--node", "n11"], 'the node "n11"; there are n1'),
        (["--reason", "x", "--benchmark", "slove"], "there are solve"),
        (["--reason", "x", "--run", "nope"], 'the run "nope"'),
        (["--reason", "x", "--until", "2001-01-01"], "no measurement of until 2001-01-01"),
        (["--reason", "x", "--since", "soon"], "is not a date"),
    ],
)
def test_a_discard_that_cannot_be_meant_is_refused(simulated, arguments, words):
    simulated.with_history()
    done = simulated.command("discard", *arguments)
    assert (done.code, words in done.err) == (2, True), done


def test_a_note_stands_at_its_commit_or_at_the_first_run_after_it(simulated):
    commits = simulated.with_history()
    simulated.command("note", "Old", "--commit", commits[1])
    id = simulated.command("note", "New MPI").out.split()[1]

    def marked():
        timeline = results(simulated).timeline
        at = {each.position: name for name, each in timeline.ancestry.commits.items()}
        return {note.text: at[position] for position, note in placed_notes(timeline)}

    assert marked() == {"Old": commits[1], "New MPI": commits[-1]}
    for _ in range(2):
        commits.append(simulated.commit())
        simulated.run()
    assert marked()["New MPI"] == commits[-2]
    slots = read_history(results(simulated)).slots
    assert {slot.commit: slot.notes for slot in slots if slot.notes} == {
        commits[1]: ("Old",),
        commits[-2]: ("New MPI",),
    }
    simulated.command("note", "--undo", id)
    assert list(marked()) == ["Old"]
    assert simulated.command("note").out.endswith(f" at {commits[1][:10]}: Old\n")


def test_a_renamed_study_is_judged_by_its_old_history_in_any_home(simulated, tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "results"], check=True)
    simulated.study["store"] = {"git": {"repository": str(tmp_path / "results")}}
    commits = simulated.with_history()
    simulated.commit(solve=1.5)
    simulated.run()
    (finding,) = simulated.findings()
    assert "first change `name`" in simulated.command("rename", "--from", "lib").err

    simulated.study["name"] = "solver"
    monkeypatch.setenv("SCALEWATCH_HOME", str(tmp_path / "second"))
    assert simulated.command("rename", "--from", "lbi").code == 2
    assert simulated.command("rename", "--from", "lib").code == 0
    discard(simulated, "--benchmark", "solve", "--run", finding.run_id)

    monkeypatch.setenv("SCALEWATCH_HOME", str(tmp_path / "third"))
    simulated.commit()
    assert simulated.run().outcomes() == {("solve", 1): "unchanged"}
    rows = scalewatch.read()
    assert set(rows.study) == {"solver"}
    assert set(commits) < set(rows.commit)
    assert set(rows.run_id[rows.discarded.notna()]) == {finding.run_id}

    assert simulated.command("rename", "--from", "lib", "--undo").code == 0
    assert set(scalewatch.read().study) == {"lib", "solver"}


def test_a_published_site_loses_an_old_name_and_a_hidden_study(simulated, tmp_path):
    simulated.study["publish"] = {"folder": str(tmp_path / "site")}
    simulated.commit()
    simulated.scalewatch("run", simulated.save())

    def shown():
        sites = (SiteFolder(tmp_path / "site"), SiteFolder(simulated.home.report))
        return [[part.study for part in site.manifest().parts] for site in sites]

    simulated.study["name"] = "solver"
    simulated.scalewatch("rename", simulated.save(), "--from", "lib")
    assert shown() == [["solver"], ["solver"]]
    simulated.scalewatch("hide", simulated.file)
    assert shown() == [[], []]
    assert scalewatch.read().empty
    assert not scalewatch.read(study="solver").empty
    simulated.scalewatch("hide", "solver", "--undo")
    assert shown()[1] == ["solver"]


def test_a_trial_shows_its_figures_and_failures_and_stores_nothing(simulated):
    simulated.study["source"]["build"] = "make"
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.commit(solve=2, sort="broken")
    done = simulated.scalewatch("run", simulated.save(), "--trial")
    assert done.code == 3
    assert re.search(r"solve.*time +2(\.0+)? s", done.out)
    assert "sort is broken" in done.out
    assert simulated.cluster.launches == 2
    assert not simulated.home.store.exists()
    assert not simulated.home.report.exists()
    assert [row["status"] for row in simulated.run("--trial").json] == ["ok", "failed"]
    assert simulated.cluster.launches == 4


def test_only_what_failed_is_repeated_at_its_commit(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.study["matrix"] = {"nodes": [1, 2]}
    simulated.with_history()
    commit = simulated.commit()
    simulated.cluster.machine = lambda c: "broken" if (c.program, c.ranks) == ("sort", 2) else 1
    assert simulated.run().code == 3
    simulated.cluster.machine = 1
    simulated.commit()

    assert simulated.run("--failed").code == 0
    rows = simulated.stored(Measurement, run_id=last_run(simulated))
    assert {(row.benchmark, row.nodes, row.commit) for row in rows} == {("sort", 2, commit)}
    assert not results(simulated).open_findings
    again = simulated.run("--failed")
    assert (again.code, again.json) == (0, [])
    assert "Nothing has failed" in again.err


def test_findings_verdicts_jobs_and_launches_can_be_read_and_exported(simulated, tmp_path):
    assert all(scalewatch.read(name).empty for name in ("findings", "verdicts", "jobs", "launches"))
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.with_history()
    slow = simulated.commit(solve=1.5)
    simulated.run()

    (finding,) = scalewatch.read("findings", commits=slow[:8]).itertuples()
    assert (finding.state, finding.culprits) == ("open", f'["{slow}"]')
    assert list(scalewatch.read("verdicts", benchmark="solve").outcome) == ["regressed"]
    jobs, launches = scalewatch.read("jobs"), scalewatch.read("launches")
    assert len(jobs) == simulated.cluster.jobs
    assert jobs.node_hours.sum() == pytest.approx(simulated.cluster.node_seconds / 3600)
    assert (len(launches), set(launches.node_names)) == (simulated.cluster.launches, {"n1"})
    assert len(scalewatch.read("launches", benchmark="sort")) == 6
    assert len(scalewatch.read("jobs", benchmark="sort")) == 2
    for name in ("findings", "verdicts", "jobs", "launches"):
        for file in (tmp_path / "table.csv", tmp_path / "table.md"):
            assert simulated.scalewatch("export", "--table", name, "--out", file).code == 0


@pytest.mark.parametrize("of_home", ["", "-0a1b2c"])
def test_a_run_is_discarded_by_the_id_that_airflow_shows(simulated, of_home):
    shown = "scheduled__2026-01-01T02:00:00+00:00"
    row = measurement(run_id=f"backfill-{shown}{of_home}")
    Store(simulated.home).append("lib", "job", [row])
    assert simulated.command("discard", "--run", shown, "--reason", "x").code == 0
    assert scalewatch.read().discarded.notna().all()


def test_a_discarded_bisection_takes_back_each_findings_culprit(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    good = simulated.with_history()[-1]
    pushed = simulated.commit(solve=2), simulated.commit(solve=2, sort=2)
    simulated.run()
    simulated.command("bisect", good, "HEAD")
    assert {each.named for each in simulated.findings()} == {pushed[:1], pushed[1:]}
    discard(simulated, "--run", last_run(simulated))
    assert {each.culprits for each in simulated.findings()} == {pushed}
