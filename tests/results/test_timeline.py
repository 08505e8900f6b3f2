import pytest

from scalewatch.model.records import ImportedCommit
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from support.rows import STUDY, day, measurement, record_branch, record_definition


@pytest.fixture
def store(home):
    return Store(home)


def imported(store, commit, *, date=None, measured=0, position=None):
    record = ImportedCommit(
        study=STUDY,
        commit=commit,
        position=position,
        committed_at=None if date is None else day(date),
        measured_at=day(measured),
    )
    store.append(STUDY, commit, [record])
    store.append(STUDY, commit, [measurement(commit, measured_at=day(measured))])


def test_an_empty_store_has_an_empty_history_with_its_columns(store):
    assert list(Timeline(store, STUDY).history(columns=["value"])) == ["value", "position"]
    assert Timeline(store, STUDY).history(last=3, until="a").empty
    assert Timeline(store, STUDY).commits().empty
    assert Timeline(store, STUDY).study.benchmarks == ()
    assert not store.path.exists()


def test_order_is_ancestry_whatever_the_dates_and_the_arrival(store):
    record_branch(store, ["a", "b", "c", "d"], dates=[5, 9, 1, 3], tags={"v1": "b", "v0": "b"})
    for number, commit in enumerate("cadb"):
        store.append(STUDY, commit, [measurement(commit, measured_at=day(number))])
    assert Timeline(store, STUDY).history()[["commit", "position"]].values.tolist() == [
        [commit, position] for position, commit in enumerate("abcd")
    ]
    assert list(Timeline(store, STUDY).commits()["tags"]) == [(), ("v0", "v1"), (), ()]


def test_a_force_push_takes_orphans_out_of_the_history(store):
    record_branch(store, ["a", "b", "c"])
    store.append(STUDY, "all", [measurement(commit) for commit in "abcx"])
    record_branch(store, ["a", "x"], seen=1)
    assert list(Timeline(store, STUDY).history()["commit"]) == ["a", "x"]
    assert list(Timeline(store, STUDY).history(until="c")["commit"]) == ["a"]
    assert Timeline(store, STUDY).history(until="unheard-of").empty


@pytest.mark.parametrize("last", [None, 5])
def test_only_history_and_its_confirmations_count(store, last):
    record_branch(store, ["a"])
    rows = [measurement("a", 1), measurement("a", 2, purpose="confirm")]
    rows.append(measurement("a", 3, purpose="confirm", reference=True))
    rows += [measurement("a", 4, purpose=p) for p in ("compare", "bisect", "pull_request", "tune")]
    store.append(STUDY, "all", rows)
    assert list(Timeline(store, STUDY).history(last=last)["value"]) == [1, 2]


def test_last_counts_the_points_of_each_benchmark(store):
    record_branch(store, list("abcdef"))
    rows = [measurement(commit, run_id="backfill") for commit in "abcdeef"]
    rows += [measurement(commit, benchmark="nightly") for commit in "abd"]
    store.append(STUDY, "all", rows)
    found = Timeline(store, STUDY).history(columns=["benchmark", "commit"], until="e", last=2)
    assert found.groupby("benchmark")["commit"].sum().to_dict() == {
        "kmeans": "dee",
        "nightly": "bd",
    }
    assert list(Timeline(store, STUDY).history(columns=["value"], last=2)) == ["value", "position"]


def test_runs_without_a_commit_stand_in_time_order(store):
    for run_id, number in [("x", 3), ("y", 1), ("z", 2)]:
        store.append(STUDY, run_id, [measurement(run_id=run_id, measured_at=day(number))])
    assert list(Timeline(store, STUDY).history()["run_id"]) == ["y", "z", "x"]
    assert Timeline(store, STUDY).history(last=2)[["run_id", "position"]].values.tolist() == [
        ["z", 1],
        ["x", 2],
    ]


def test_runs_from_before_the_study_had_a_source_come_first(store):
    record_branch(store, ["a"])
    rows = [measurement(run_id="late", measured_at=day(9)), measurement("a", measured_at=day(5))]
    store.append(STUDY, "all", [*rows, measurement(run_id="early")])
    assert list(Timeline(store, STUDY).history()["run_id"]) == ["early", "run-a", "late"]


@pytest.mark.parametrize("last", [None, 2])
def test_a_renamed_benchmark_and_a_new_parameter_keep_their_history(store, last):
    record_branch(store, ["a", "b"])
    record_definition(store, {"name": "old"})
    renamed = {"name": "new", "renamed_from": ["old"], "earlier_params": {"dtype": "f32"}}
    record_definition(store, renamed, started=1)
    rows = [
        measurement("a", benchmark="old", params='{"rows": 5}'),
        measurement("a", benchmark="old::test_x"),
        measurement("a", benchmark="older"),
        measurement("b", benchmark="new", params='{"dtype": "f64", "rows": 5}'),
    ]
    store.append(STUDY, "all", rows)
    assert Timeline(store, STUDY).history(last=last)[["benchmark", "params"]].values.tolist() == [
        ["new", '{"dtype": "f32", "rows": 5}'],
        ["new::test_x", '{"dtype": "f32"}'],
        ["older", "{}"],
        ["new", '{"dtype": "f64", "rows": 5}'],
    ]
    assert Timeline(store, STUDY).study.benchmarks[0].name == "new"


def test_imported_commits_stand_by_commit_date_else_by_time_measured(store):
    imported(store, "c", measured=7)
    imported(store, "b", date=5, measured=1)
    imported(store, "a", date=2, measured=9)
    assert list(Timeline(store, STUDY).history()["commit"]) == ["a", "b", "c"]


def test_an_export_keeps_its_positions_against_its_dates(store):
    imported(store, "b", date=1, position=40)
    imported(store, "a", date=2, position=7)
    assert list(Timeline(store, STUDY).history()["position"]) == [7, 40]
    imported(store, "c", date=3)
    assert list(Timeline(store, STUDY).history()["commit"]) == ["a", "b", "c"]


def test_the_repository_orders_imported_abbreviations_and_tags(store):
    first, second, third = "ab" * 20, "12" * 20, "cd" * 20
    imported(store, third[:8], date=1)
    imported(store, "v1.0", date=2)
    imported(store, first[:7], date=3)
    record_branch(store, [first, second, third], tags={"v1.0": second})
    assert list(Timeline(store, STUDY).history()["commit"]) == [first, second, third]
    assert list(Timeline(store, STUDY).history(last=1)["commit"]) == [third]


def test_imported_commits_that_the_repository_lacks_are_placed_by_date(store):
    record_branch(store, ["a", "b"], dates=[10, 20])
    store.append(STUDY, "measured", [measurement("a"), measurement("b")])
    imported(store, "r100", date=1)
    imported(store, "r200", date=15)
    assert list(Timeline(store, STUDY).history()["commit"]) == ["r100", "a", "r200", "b"]


def test_a_build_number_is_no_abbreviation_of_a_later_one(store):
    imported(store, "123456", date=1)
    imported(store, "1234567", date=2)
    assert list(Timeline(store, STUDY).history()["commit"]) == ["123456", "1234567"]
