from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from scalewatch.model.records import Finding, HeadRecord, Measurement
from scalewatch.results.findings import current_findings
from scalewatch.store import compaction, files
from scalewatch.store.schemas import RECORD_TYPES, conform, schema_of, table_name, to_table
from scalewatch.store.store import Store
from support.rows import STUDY, day, measurement


@pytest.fixture
def store(home):
    return Store(home)


def parquet_files(store):
    return sorted(store.path.glob("measurement/*/*.parquet"))


def values(store, **equal):
    return [row.value for row in store.records(Measurement, STUDY, **equal)]


def test_records_come_back_as_they_went_in(store):
    rows = [
        measurement("a", samples=(1.0, 2.5), scaling="weak", shared=True),
        measurement(None, None, status="failed", error="Größe\n'; --", testbed=None),
    ]
    assert store.append(STUDY, "job", rows)
    assert store.records(Measurement, STUDY) == rows
    assert store.records(Measurement, STUDY, commit=None, status="failed") == rows[1:]
    assert str(store.frame(Measurement)["measured_at"].dtype) == "datetime64[us, UTC]"


def test_renaming_a_record_type_would_hide_its_table():
    assert {table_name(kind) for kind in RECORD_TYPES if schema_of(kind)} >= {
        *("measurement", "launch", "job", "build", "run", "commit", "imported_commit", "head"),
        *("verdict", "finding", "change_check", "delivery", "tune_answer"),
    }


def test_a_name_is_used_once_also_after_compaction(store):
    assert not store.append(STUDY, "first", [])
    assert not store.has(Measurement, STUDY, "first")
    store.append(STUDY, "first", [measurement(value=1)])
    store.append(STUDY, "second", [measurement(value=2)])
    assert not store.append(STUDY, "first", [measurement(value=9)])
    store.compact(everything=True)
    assert not store.append(STUDY, "second", [measurement(value=9)])
    assert store.has(Measurement, STUDY, "first")
    assert not store.has(HeadRecord, STUDY, "first")
    assert (values(store), len(parquet_files(store))) == ([1, 2], 1)


def test_any_name_of_a_study_or_an_append_stays_inside_the_store(store, tmp_path):
    for study in ("../up", "größe", "FORMAT"):
        store.append(study, "../../x", [measurement(study=study)])
    assert store.studies() == ["../up", "FORMAT", "größe"]
    assert len(store.frame(Measurement)) == 3
    assert all(path.is_relative_to(store.path) for path in tmp_path.rglob("*.parquet"))


def test_output_that_was_not_utf8_is_stored(store):
    store.append(STUDY, "job", [measurement(error="bad \udcff byte"), measurement(error="")])
    assert [row.error for row in store.records(Measurement, STUDY)] == ["bad ? byte", ""]


def test_the_lock_is_reentrant_across_store_objects(home):
    with Store(home).lock(STUDY), Store(home).lock(STUDY):
        assert Store(home).append(STUDY, "job", [measurement()])


def test_a_column_added_later_reads_as_its_default(store):
    @dataclass(frozen=True, kw_only=True)
    class Later(Measurement):
        cooling: str = "air"

    Later.__name__ = "Measurement"
    store.append(STUDY, "old", [measurement(value=1)])
    store.append(STUDY, "new", [Later(**vars(measurement(value=2)), cooling="water")])
    assert list(store.frame(Later, STUDY, columns=["cooling"])["cooling"]) == ["air", "water"]
    assert [row.value for row in store.records(Later, STUDY, cooling="air")] == [1]

    store.compact(everything=True)  # By a release that does not know the column.
    assert values(store) == [1, 2]
    assert [row.value for row in store.records(Later, STUDY, cooling="water")] == [2]


def test_a_filter_finds_its_rows_across_row_groups(store, monkeypatch):
    monkeypatch.setattr(files, "ROW_GROUP", 4)
    store.append(STUDY, "all", [measurement(None if n % 5 else f"c{n % 2}", n) for n in range(22)])
    assert pq.ParquetFile(parquet_files(store)[0]).num_row_groups == 6
    assert values(store, commit="c0") == [0, 10, 20]
    assert values(store, commit="other") == []
    found = store.frame(Measurement, STUDY, columns=["value"], filter=pc.field("commit") != "c0")
    assert found.to_dict("list") == {"value": [5, 15]}


def test_a_wrong_filter_is_not_blamed_on_a_file(store):
    store.append(STUDY, "job", [measurement()])
    with pytest.raises(pa.ArrowInvalid, match="colour"):
        store.records(Measurement, STUDY, colour="red")


def test_compaction_does_nothing_until_it_is_worthwhile(store):
    for number in range(3):
        store.append(STUDY, f"job-{number}", [measurement()])
    before = parquet_files(store)
    store.compact()
    assert parquet_files(store) == before


@pytest.mark.slow
def test_compaction_bounds_the_files_and_keeps_the_order(store):
    most = 0
    for number in range(80):
        store.append(STUDY, f"job-{number}", [measurement(value=number)])
        store.compact()
        most = max(most, len(parquet_files(store)))
    assert most == compaction.MAX_FILES
    assert values(store) == list(range(80))


def test_a_large_file_is_not_rewritten_for_a_few_small_ones(store, monkeypatch):
    monkeypatch.setattr(compaction, "MAX_FILES", 2)
    store.append(STUDY, "large", [measurement(samples=tuple(n / 7 for n in range(50_000)))])
    store.append(STUDY, "small", [measurement()])
    store.compact(everything=True)
    (large,) = parquet_files(store)
    store.append(STUDY, "third", [measurement()])
    store.append(STUDY, "fourth", [measurement()])
    store.compact()
    assert parquet_files(store)[0] == large
    assert (len(parquet_files(store)), len(values(store))) == (2, 4)


def test_the_latest_row_of_a_finding_counts(store):
    first = Finding(
        study=STUDY,
        id="f1",
        run_id="r",
        kind="regression",
        state="open",
        benchmark="kmeans",
        metric="time",
        commit="b",
        good_commit="a",
        recorded_at=day(0),
    )
    other, accepted = replace(first, id="f2"), replace(first, state="accepted", culprits=("b",))
    store.append(STUDY, "z", [first, other])
    store.append(STUDY, "a", [accepted])
    assert current_findings(store, STUDY) == [accepted, other]


def test_no_rows_of_an_older_table_gain_its_newer_list_columns():
    older = to_table(Finding, []).drop_columns("sizes")
    assert conform(older, Finding).schema == schema_of(Finding)
