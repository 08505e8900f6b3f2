"""CSV and Parquet that people wrote."""

import io
from datetime import UTC, datetime

import pandas as pd
import pytest

from scalewatch.model.errors import InputError

BY_HAND = {
    "study": ["lib"] * 2,
    "benchmark": ["kmeans"] * 2,
    "params": ['{"rows":5,"k":2}', None],
    "scaling": ["strong", None],
    "nodes": [2, 1],
    "ranks": [4, 1],
    "device": ["cuda", "cpu"],
    "testbed": ["A100", None],
    "metric": ["time"] * 2,
    "commit": ["a1", None],
    "run_id": ["r1", "r2"],
    "measured_at": pd.to_datetime(["2026-03-01 12:00", "2026-03-02 12:00"]).tz_localize("CET"),
    "value": [0.1, None],
    "unit": ["s"] * 2,
    "status": ["ok", "timeout"],
    "error": [None, "too slow"],
}


def as_parquet(columns):
    pd.DataFrame(columns).to_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("saved", [as_parquet, lambda columns: pd.DataFrame(columns).to_csv()])
def test_absent_columns_of_the_measurements_table_get_their_defaults(read, saved):
    defaults = "version threads devices_per_node copies cluster purpose better"
    assert read(saved(BY_HAND), defaults) == [
        ("1", 1, 2, 1, "imported", "history", "lower"),
        ("1", 1, 0, 1, "imported", "history", "lower"),
    ]
    assert read(saved(BY_HAND), "params scaling testbed commit value status error") == [
        ('{"k": 2, "rows": 5}', "strong", "A100", "a1", 0.1, "ok", None),
        ("{}", None, None, None, None, "timeout", "too slow"),
    ]
    assert read(saved(BY_HAND), "measured_at")[0] == datetime(2026, 3, 1, 11, tzinfo=UTC)


def test_parquet_may_hold_any_types_that_pandas_writes(read):
    columns = {
        "benchmark": pd.Categorical(["a", "b"]),
        "params": [{"n": 1}, {"mode": "x"}],
        "nodes": [2.0, None],
        "commit": [101, 102],
        "time": pd.to_timedelta(["1.5s", "26h"]),
    }
    assert read(as_parquet(columns), "benchmark params nodes commit value") == [
        ("a", '{"n": 1}', 2, "101", 1.5),
        ("b", '{"mode": "x"}', 1, "102", 26 * 3600),
    ]


def test_columns_are_mapped_by_options(read):
    text = "Programm;Knoten;Größe;Dauer;Rate [GB/s]\nfft;2;1.000.000;1,5;2\n"
    found = read(
        text,
        "benchmark nodes params metric value unit better",
        columns={"benchmark": "programm", "nodes": "Knoten", "time": "Dauer"},
        params=("Größe",),
        metrics=("Rate",),
        unit="min",
    )
    assert found == [
        ("fft", 2, '{"Größe": 1000000}', "time", 90, "s", "lower"),
        ("fft", 2, '{"Größe": 1000000}', "rate", 2e9, "B/s", "higher"),
    ]


def test_headings_and_cells_may_state_units(read):
    text = "Name,Run Time,energy_kwh,Memory (MiB)\na,250 µs,1,2\nb,01:00:30,,\nc,OOM,,\n"
    assert read(text, "benchmark metric value status") == [
        *(("a", "time", 250e-6, "ok"), ("b", "time", 3630, "ok"), ("c", "time", None, "failed")),
        *(("a", "energy", 3.6e6, "ok"), ("a", "memory", 2**21, "ok")),
    ]


def test_a_failed_run_keeps_no_value(read):
    text = "benchmark,status,seconds\na,SUCCESS,2\na,aborted,1\n"
    assert read(text, "value status") == [(2, "ok"), (None, "failed")]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("name;seconds\na;1.234,5\nb;2.000\n", [1234.5, 2000]),
        ("name;seconds\na;1,234\n", [1.234]),
        ('name,seconds\na,"1,234.5"\nb,"2,000"\n', [1234.5, 2000]),
        ("name,seconds\na,1.234\n", [1.234]),
        ("name\tseconds\na\t1\u00a0234,5\nb\t1,5E-03\n", [1234.5, 0.0015]),
        ("sep=;\nname;seconds\na;0.125\nb;1.250\n", [0.125, 1.25]),
        ("| name | seconds |\n|---|--:|\n| a | 2 |\n", [2]),
        ("name,nodes,seconds\ntotal,1,5\nb,1,2\nTotal,,7\n", [5, 2]),
        ("name,seconds\na,1\nname,seconds\nb,2\n", [1, 2]),
    ],
)
def test_numbers_and_rows_are_read_as_they_were_meant(read, text, values):
    assert read(text) == values


def test_the_decimal_mark_also_counts_for_sizes_and_ranks(read):
    text = "name;ranks;param_rows;param_tol;seconds\na;1.000;20.000;0,5;1,5\n"
    assert read(text, "ranks params") == [(1000, '{"rows": 20000, "tol": 0.5}')]


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-04", "2026-03-14T00:00:00Z"],
        ["04/03/2026", "14/03/2026"],
        ["3/4/26", "3/14/26"],
        ["4.3.2026", "4.3.2026 00:00"],
        ["4 Mar 2026", "2026/03/14"],
        ["1772582400", "1772582400000"],
        ["46085", "46085.0"],
    ],
)
def test_dates_are_read_as_they_were_meant(read, cells):
    text = "name,seconds,date\n" + "".join(f"a,1,{cell}\n" for cell in cells)
    assert read(text, "measured_at")[0] == datetime(2026, 3, 4, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "message", "remedy", "value"),
    [
        ('name,seconds\na,"1,234"\n', r':2: seconds: "1,234" .*--decimal', {"decimal": "."}, 1234),
        ("name;seconds\na;1.234\n", r":2: .*--decimal", {"decimal": "."}, 1.234),
        ("name,time\na,5\n", r":2: .*unit of time.*--unit", {"unit": "min"}, 300),
        ("name,seconds,date\na,1,03/04/2026\n", ":2: .*day or", {"date_format": "%d/%m/%Y"}, 1),
        ("name,size,seconds\na,1,1\na,2,2\n", ':1: .*--param "size"', {"params": ("size",)}, 1),
        ("seconds\n4\n", "give --benchmark", {"benchmark": "a"}, 4),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_remedy(read, text, message, remedy, value):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **remedy)[0] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'Title\n\nname,seconds\n"two\nlines",1\n\nb,fast\n',
            ':7: seconds: "fast" is not a number',
        ),
        ("name,seconds\na,1,5\n", ":2: 3 cells under 2 headings"),
        ('name,seconds\na,1\n"b,2\nc,3\n', ":3: a quotation mark opens here"),
        ("name;seconds\na;1,5\nb;2.5\n", ':3: seconds: "2.5" does not fit'),
        ("name,seconds\na,-1\n", ":2: seconds is negative"),
        ("name,nodes,seconds\na,1.5,1\n", ':2: nodes: "1.5" is not a whole number'),
        ("name,nodes,ranks,seconds\na,4,2,1\n", ":2: fewer ranks than nodes"),
        ("name,device,seconds\na,tpu,1\n", ':2: device: "tpu" is not a device'),
        ("name,metric,value,unit\na,time,1,J\n", ':2: "J" is not a unit of time'),
        ("name,seconds,seconds\na,1,2\n", ':1: two columns are headed "seconds"'),
        ("name,nodes,seconds\na,1,1\nb,2", ":3: .*cut short"),
        ("name,score\na,1\n", ":1: no column is headed value.*--column"),
    ],
)
def test_a_bad_table_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=rf"results\.csv{message}"):
        read(text, name="results.csv")


def test_a_bad_parquet_file_is_named_with_its_row(read):
    with pytest.raises(InputError, match='results: row 2: status: "fine" is none of ok'):
        read(as_parquet(BY_HAND | {"status": ["ok", "fine"]}))
    with pytest.raises(InputError, match="results: not a readable Parquet file"):
        read(as_parquet(BY_HAND)[:-20])
