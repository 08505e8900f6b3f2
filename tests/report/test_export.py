"""`scalewatch.read` and `export`."""

import csv
import re
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import chunked_array

import scalewatch
from scalewatch.importers.figures import Options
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.report.export import export_file
from scalewatch.report.export_filter import RowFilter
from scalewatch.report.tables import TABLES
from scalewatch.store.spreadsheets import defuse, restore
from scalewatch.store.store import Store
from scalewatch.workflow.importing import import_paths
from support.rows import STUDY, day, measurement, record_branch, record_definition

COMMITS = [f"{99 - number}abcdef" for number in range(24)]
FORMULAS = ["=1+1", "+x", "-x", "@x", "\t=x", " =x", "'=x", "\r\nx"]
MANUAL = (Path(__file__).parents[2] / "docs/data.md").read_text()


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Two nodes get slower at the 13th commit. Dates run backwards, against the ancestry."""
    home = Home(tmp_path_factory.mktemp("home"))
    store = Store(home)
    record_branch(store, ["root", *COMMITS], dates=range(25, 0, -1), tags={"v1": COMMITS[20]})
    record_definition(store, {"name": "kmeans", "renamed_from": ["lloyd"]})
    rows = [
        measurement(
            commit,
            value,
            benchmark="kmeans" if number > 3 else "lloyd",
            params='{"rows": 100}',
            nodes=nodes,
            ranks=nodes,
            samples=(value, 0.1 + 0.2),
            rank_values=(value,),
            measured_at=day(30.5 - number),
        )
        for number, commit in reversed(list(enumerate(COMMITS)))
        for nodes, value in ((1, 4.0), (2, 2.0 if number < 12 else 2.5))
    ]
    failure = {"benchmark": "suite::test_a", "status": "failed", "testbed": None}
    rows += [measurement(COMMITS[0], None, error=text, **failure) for text in FORMULAS]
    log = 'Traceback\n:::MLLOG {"key": "run_start"}\n{"a": "é,;\n'
    rows += [
        measurement(COMMITS[0], None, error=log, params='{"mode": "NA"}', **failure),
        measurement("orphan", 9),
        measurement(COMMITS[1], -9, purpose="compare", metric="loss", unit="ms", better="higher"),
        measurement(COMMITS[1], 9, purpose="confirm", reference=True, scaling="weak"),
    ]
    store.append(STUDY, "all", rows)
    runs = [measurement(study="other", run_id=f"r{n}", measured_at=day(-n)) for n in range(3)]
    store.append("other", "all", runs)
    return home


@pytest.fixture
def read(filled):
    return lambda *table, **filters: scalewatch.read(*table, home=filled.path, **filters)


def test_measurements_are_typed_and_in_commit_order(read):
    rows = read(study=STUDY, benchmark="kmeans")
    assert list(rows["commit"].unique()) == [*COMMITS, "orphan"]
    assert {name: str(rows[name].dtype) for name in ("position", "param_rows", "committed_at")} == {
        "position": "Int64",
        "param_rows": "Int64",
        "committed_at": "datetime64[us, UTC]",
    }
    outside = rows[rows["position"].isna()]
    assert sorted(outside["purpose"]) == ["compare", "confirm", "history"]
    assert not rows.duplicated().any()


def test_a_mistyped_benchmark_gets_the_choices(read):
    with pytest.warns(UserWarning, match='no benchmark "kmaens"; the store has .*kmeans.*suite'):
        assert list(read(benchmark=["suite", "kmaens"])["commit"].unique()) == COMMITS[:1]


def test_samples_have_a_row_for_each_round(read):
    rows = read("samples", commits=COMMITS[0])
    assert rows[["nodes", "sample", "value"]].values.tolist() == [
        *([1, 0, 4], [1, 1, 0.1 + 0.2], [2, 0, 2], [2, 1, 0.1 + 0.2])
    ]


def test_scaling_and_changes_keep_series_with_null_in_their_key(read):
    assert list(read("scaling", study=STUDY, commits="HEAD")["efficiency"]) == [1, 0.8]
    assert list(read("scaling", study="other")["run_id"]) == ["r2", "r1", "r0"]
    changes = read("changes", commits=f"{COMMITS[11]}..{COMMITS[12]}")
    assert changes[["nodes", "commit"]].values.tolist() == [[2, COMMITS[12]]]
    assert changes["ratio"][0] == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("filters", "commits"),
    [
        ({"commits": "v1.."}, COMMITS[21:]),
        ({"commits": f"{COMMITS[2][:4]}..{COMMITS[4]}"}, COMMITS[3:5]),
        ({"commits": f"..{COMMITS[1]}"}, COMMITS[:2]),
        ({"commits": "v1..v1"}, []),
        ({"commits": "orphan"}, ["orphan"]),
        ({"since": "2026-01-29", "until": date(2026, 1, 30)}, COMMITS[1:3]),
        ({"since": "2026-01-31T13:00+02:00"}, COMMITS[:1]),
        ({"benchmark": ["suite"]}, COMMITS[:1]),
    ],
)
def test_filters_choose_rows(read, filters, commits):
    assert list(read(**filters)["commit"].unique()) == commits


@pytest.mark.parametrize(
    ("table", "filters", "message"),
    [
        ("speed", {}, 'no table "speed"; choose measurements'),
        ("samples", {"commits": "v7..HEAD"}, 'no commit or tag "v7"'),
        ("samples", {"commits": "9"}, '10 commits start with "9"'),
        ("samples", {"commits": "HEAD..v1", "study": STUDY}, r"write v1\.\.HEAD"),
        ("samples", {"since": "03/04/2026"}, "is not a date"),
        ("samples", {"study": "kernel"}, 'no study "kernel"; it has kernels, other'),
    ],
)
def test_a_wrong_request_is_named_and_leaves_the_earlier_file(
    filled, tmp_path, table, filters, message
):
    (out := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(InputError, match=message):
        export_file(filled, out, table, RowFilter(**filters))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("table", TABLES)
def test_an_empty_table_has_the_columns_and_types_of_a_full_one(read, table):
    with pytest.warns(UserWarning, match='no study "absent"'):
        empty = scalewatch.read(table, study="absent")
    full = read(table).filter(regex="^(?!param_)")
    assert empty.empty and empty.dtypes.to_dict() == full.dtypes.to_dict()


def test_parameters_of_mixed_types_become_text(home):
    cases = ['{"a": 1, "b": 1, "c": true, "d": [1]}', '{"a": 2.5, "b": "x", "d": 1e400}']
    Store(home).append(STUDY, "all", [measurement(params=params) for params in cases])
    assert scalewatch.read().filter(like="param_").to_dict("list") == {
        "param_a": [1, 2.5],
        "param_b": ["1", "x"],
        "param_c": [True, None],
        "param_d": ["[1]", "Infinity"],
    }


def test_no_csv_cell_is_a_formula(filled, tmp_path):
    export_file(filled, tmp_path / "out.CSV", "measurements", RowFilter())
    with (tmp_path / "out.CSV").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {f"'{text}" for text in FORMULAS} <= {row["error"] for row in rows}
    assert "-9" in {row["value"] for row in rows}


@given(st.text("'=-+@ \t\r\nx", max_size=5))
def test_defusing_a_cell_is_reversible(text):
    defused = defuse(chunked_array([[text]]))
    assert not defused[0].as_py().lstrip().startswith(tuple("=-+@"))
    assert restore(defused).to_pylist() == [text]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_importing_an_export_restores_every_table(filled, read, home, tmp_path, name):
    count = export_file(filled, tmp_path / name, "measurements", RowFilter())
    for target, added in ((home, count), (home, 0), (filled, 0)):
        result = import_paths(target, [tmp_path / name], None, Options())
        assert (result.refusals, sum(map(len, result.added))) == ([], added)
    for table in TABLES:
        pd.testing.assert_frame_equal(scalewatch.read(table), read(table), check_exact=True)


@pytest.mark.parametrize("table", ["samples", "scaling", "changes"])
def test_a_derived_table_is_not_taken_for_measurements(filled, home, tmp_path, table):
    export_file(filled, tmp_path / "out.csv", table, RowFilter())
    (refusal,) = import_paths(home, [tmp_path / "out.csv"], None, Options()).refusals
    assert "import the measurements table instead" in refusal


@pytest.mark.parametrize("table", TABLES)
def test_the_manual_lists_every_column(read, table):
    sections = dict(re.findall(r"^### (.+?)\n(.*?)(?=^##)", MANUAL, re.MULTILINE | re.DOTALL))
    own = next(text for heading, text in sections.items() if f"`{table}`" in heading)
    described = sections["Columns of every table"] + own
    names = {re.sub("^param_.*", "param_NAME", name) for name in read(table)}
    assert [name for name in names if f"`{name}`" not in described] == []


def test_the_manuals_pandas_recipes_work(filled, monkeypatch):
    monkeypatch.setenv("SCALEWATCH_HOME", str(filled.path))
    efficiency, history = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(efficiency, names := {})
    assert names["result"].loc["kmeans", 100].to_dict() == {1: 1, 2: 0.8}
    exec(history, names)
    assert list(names["result"]) == [4] * 24 + [2] * 12 + [2.5] * 12


@pytest.mark.slow
def test_the_manuals_duckdb_recipes_work(filled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export_file(filled, Path("changes.parquet"), "changes", RowFilter())
    export_file(filled, Path("all.parquet"), "measurements", RowFilter())
    worse, failing = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    assert duckdb.sql(worse).fetchall() == [("kmeans", "time", 2, 1.25, f"Do {COMMITS[12]}")]
    assert [row[:3] for row in duckdb.sql(failing).fetchall()] == [("suite::test_a", 1, 9)]
