from functools import partial

import pytest

import scalewatch
from scalewatch.model.errors import InputError
from scalewatch.model.records import JobRecord, Measurement
from scalewatch.study.file import load_study
from scalewatch.workflow.backfill.kind import PAST_DATE
from scalewatch.workflow.measure.collect import collect
from scalewatch.workflow.measure.stages import measure
from scalewatch.workflow.runs.plan import plan
from support.runs import open_run

pytestmark = pytest.mark.slow


def series():
    table = scalewatch.read("scaling").dropna(subset="value")
    return list(zip(table["commit"], table["value"], strict=True))


def test_order_is_ancestry_whatever_the_dates_and_the_order_of_arrival(library):
    dates = ["2026-05-01T00:00:00Z", "2020-01-01T00:00:00Z", "2023-01-01T00:00:00Z"]
    commits = [library.commit(f"solve={n + 1}", date=date) for n, date in enumerate(dates)]
    for index in (2, 0, 1):
        library.command("backfill", f"{commits[index - 1] if index else ''}..{commits[index]}")
    assert series() == list(zip(commits, [1, 2, 3], strict=True))


def test_a_force_push_orphans_measurements_without_losing_or_using_them(library):
    kept = library.with_history()
    orphan = library.commit("solve=0.5")
    library.run()
    library.repository.rewind(kept[-1])
    head = library.commit()
    done = library.run()
    assert (done.code, done.outcomes()) == (0, {("solve", 1): "unchanged"})
    assert [commit for commit, _ in series()] == [*kept, head]
    assert orphan in set(scalewatch.read()["commit"])


def test_a_rename_and_a_new_parameter_keep_the_history(library):
    library.with_history()
    library.study["benchmarks"] = [
        library.benchmark(
            "solve", name="solver", renamed_from="solve", params={"k": 4}, earlier_params={"k": 4}
        )
    ]
    assert "5 commits, of which 5 measured already" in library.command("backfill", "..HEAD").out
    library.commit()
    assert library.run().outcomes() == {("solver", 1): "unchanged"}
    assert library.stored(Measurement, purpose="confirm") == []


def test_a_new_version_starts_a_new_series_and_blames_no_commit(library):
    library.with_history()
    library.study["benchmarks"][0]["version"] = "bigger"
    library.set_machine("machine=3")
    library.commit()
    assert (library.run().code, library.findings()) == (0, [])


def test_a_backfill_packs_commits_skips_the_measured_and_goes_past_failures(library):
    start = library.commit()
    commits = [library.commit(costs) for costs in ("solve=2", "solve=broken", "solve=4")]
    dry = library.command("backfill", f"{start}..HEAD", "--dry-run")
    assert "1 job and about" in dry.out
    assert library.stored(JobRecord) == []

    assert library.command("backfill", f"{start}..HEAD").code == 3
    first_launches = partial(library.stored, Measurement, metric="time", purpose="history")
    assert [(row.commit, row.value) for row in first_launches()] == list(
        zip(commits, [2, None, 4], strict=True)
    )
    assert len(library.stored(JobRecord, purpose="history")) == 1
    assert library.findings() == []

    assert library.command("backfill", "..HEAD").code == 0
    assert [row.commit for row in first_launches()[3:]] == [start]
    library.command("backfill", "..HEAD", "--retry-failed")
    assert [row.commit for row in first_launches()[4:]] == [commits[1]]


def test_a_backfill_job_that_overruns_its_cap_hands_the_rest_to_the_next(library):
    library.study["backfill_job_time"] = "1ms"
    library.study["benchmarks"].append(library.benchmark("sort"))
    library.commit()
    assert library.command("backfill", "..HEAD").code == 0
    assert len(library.stored(JobRecord)) == 2
    assert len(library.stored(Measurement, metric="time", status="ok")) == 2


def test_a_backfill_stops_at_the_budget_and_a_later_one_goes_on(library):
    commits = [library.commit() for _ in range(3)]
    library.study["budget"] = {"per_run": 1e-9}
    done = library.command("backfill", "..HEAD")
    assert "The backfill stopped at the budget" in done.out
    statuses = [row.status for row in library.stored(Measurement, metric="time")]
    assert statuses == ["ok", "skipped", "skipped"]
    del library.study["budget"]
    library.command("backfill", "..HEAD")
    assert series() == [(commit, 1) for commit in commits]


@pytest.mark.parametrize(("commits", "words"), [("v9..HEAD", '"v9"'), ("HEAD..HEAD", "is empty")])
def test_a_backfill_of_nothing_is_an_error(library, commits, words):
    library.commit()
    done = library.command("backfill", commits)
    assert (done.code, words in done.err) == (2, True)


def test_a_backfill_by_date_keeps_to_the_budget_too(library, home):
    library.with_history()
    library.study["budget"] = {"per_week": 1e-9}
    run = open_run(home, load_study(library.save()), "r", kind=PAST_DATE)
    assert list(measure(run, plan(run)[0].key)) == []
    collect(run)
    (row,) = library.stored(Measurement, run_id="r")
    assert (row.status, "stopped at the budget" in row.error) == ("skipped", True)


def test_a_run_resolves_its_commit_once(library, home):
    first = library.commit()
    study = load_study(library.save())
    open_run(home, study, "r")
    library.commit()
    assert open_run(home, study, "r").commit == first


def test_a_benchmark_runs_only_on_its_occasions(library, home):
    library.commit()
    library.study["benchmarks"].append(library.benchmark("sort", when="schedule"))
    study = load_study(library.save())
    for occasion, names in {"merge": ["solve"], "schedule": ["solve", "sort"]}.items():
        (job,) = plan(open_run(home, study, occasion, occasion=occasion))
        assert [case.benchmark for case in job.cases] == names


def test_a_webhook_may_name_only_the_branch_or_the_labelled_head(library, home):
    base = library.commit()
    library.repository.switch("feature", base)
    labelled, pushed_later = library.commit(), library.commit()
    library.repository.switch("main")
    head = library.commit()
    study = load_study(library.save())

    assert open_run(home, study, "a", commit=head, untrusted=True).commit == head
    for commit, words in ((labelled, "not reachable"), ("main", "full hash"), (None, "full hash")):
        with pytest.raises(InputError, match=words):
            open_run(home, study, "b", commit=commit, untrusted=True)

    library.repository.open_pull_request(7, labelled)
    run = open_run(home, study, "c", commit=labelled, pull_request=7, untrusted=True)
    assert (run.kind, run.commit, run.base) == ("pull_request", labelled, base)
    library.repository.open_pull_request(7, pushed_later)
    with pytest.raises(InputError, match="add the label again"):
        open_run(home, study, "d", commit=labelled, pull_request=7, untrusted=True)
