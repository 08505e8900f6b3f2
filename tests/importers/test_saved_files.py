"""Files as people save them, bad files, and limits."""

import gzip
import json
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scalewatch.importers.cells import parse_number
from scalewatch.importers.figures import Options
from scalewatch.importers.formats import NAMES
from scalewatch.importers.readers import read_rows
from scalewatch.importers.result_file import MAX_BYTES, ResultFile
from scalewatch.importers.rows import complete
from scalewatch.model.errors import InputError
from support import result_files as files
from support.result_files import CLEAN

NOISE = "srun: job 12 queued\n[node3:77] warning, {slow} fabric\n[1] 4242\n"
WAYS_TO_SAVE = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "scheduler noise": lambda text: f"{NOISE}{text}\nslurmstepd: done\n",
    "gzip": lambda text: gzip.compress(text.encode()),
}
RESULT = "benchmark params nodes metric value unit status"


@pytest.mark.parametrize("format", NAMES)
def test_however_a_file_is_saved_it_gives_the_same_result(read, format):
    name = "cost_factor.txt" if format == "paddle" else "results"
    expected = read(CLEAN[format], RESULT, name=name)
    assert expected
    for way, saved in WAYS_TO_SAVE.items():
        assert read(saved(CLEAN[format]), RESULT, name=name) == expected, way


@pytest.mark.parametrize("format", ["osu", "mlperf", "google-benchmark"])
@pytest.mark.parametrize("label", [" 0: ", "[1,0]<stdout>:", "2026-03-01T10:00:00.1Z \x1b[0m"])
def test_a_launchers_labels_are_not_part_of_the_lines(read, format, label):
    labelled = re.sub(r"(?m)^", label, CLEAN[format])
    assert read(labelled, RESULT) == read(CLEAN[format], RESULT)


@pytest.mark.parametrize("format", ["pytest-benchmark", "hyperfine", "mlperf", "osu", "csv"])
def test_letter_case_changes_no_value(read, format):
    assert read(CLEAN[format].upper().replace("NULL", "null")) == read(CLEAN[format])


def test_a_german_spreadsheet_gives_the_same_result(read):
    sheet = "Messung März;;;\n;;;\n" + files.TABLE.replace(",", ";").replace(".", ",") + ";;;\n"
    assert read(sheet.encode("cp1252"), RESULT) == read(files.TABLE, RESULT)


def test_names_that_look_the_same_are_the_same(read):
    text = "name,seconds\nGrö ße,1\n Gro\u0308\u00a0ße ,2\n"
    assert read(text, "benchmark") == ["Grö ße"] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN["hyperfine"].replace('n": 1.5', 'n": "x"'), r':6: results\[0\].median .* not "x"'),
        (CLEAN["hyperfine"].replace('n": 1.5', 'n": -1'), ":6: .* zero or more"),
        (CLEAN["hyperfine"].replace("9,", "9"), ":6: not valid JSON"),
        (CLEAN["hyperfine"][:60], ":5: .* cut short"),
        (CLEAN["google-benchmark"].replace('"real_', '"'), r":6: .*real_time is missing"),
        (files.asv({"time_a": [[1, 2], [["1"]]]}), ":[0-9]+: .* should hold 1 values"),
        (files.asv() | {"version": 3}, ":[0-9]+: version is neither 1 nor 2"),
        (files.OSU.replace("12.25", "12.2x"), ':5: "12.2x" is not a number'),
        (files.OSU.replace("800.50", ""), ":9: expected 2 columns"),
        (files.mlperf()[:-30], ":5: .* cut short"),
        (files.mlperf(-5), ":5: time_ms of run_stop is earlier"),
        ("[1.5]\n[2.5]\n[3,5]\n", r":3: \[3,5\] could be one number or two"),
        ("", ":1: the file is empty"),
        ("Dear all,\nit ran.\n", ":1: in none of the known formats"),
        (b"PK\x03\x04...", ": a workbook or an archive; save it as CSV"),
        (gzip.compress(b"name,seconds", mtime=0)[:-5], ": Compressed file ended"),
        ('{"a": ' * 101 + "1" + "}" * 101, ":1: nested deeper than the limit of 100"),
        ("[" * 100_000, ":1: nested deeper"),
        ('{"a": ' + "9" * 10_000 + "}", ":1: .* thousands of digits"),
        (files.asv({"time_a": [None, [["1"] * 50] * 9]}), ":[0-9]+: .* more combinations"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_file_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=f"results{message}"):
        read(content)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    with (sparse := tmp_path / "sparse").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 256 MiB"):
        ResultFile.open(sparse, Options())
    monkeypatch.setattr("scalewatch.importers.result_file.MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        ResultFile.open(files.save(tmp_path / "packed", gzip.compress(bytes(2**21))), Options())


@given(st.integers(0, 10**12), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_a_number_survives_any_grouping(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(".,", marks))
    assert parse_number(text, marks[0]) == hundredths / 100


def read_or_refuse(content):
    """Any other exception is a fault."""
    file = ResultFile("results", content, options=Options(benchmark="b"))
    try:
        rows = read_rows(file)[1]
        rows = complete(rows, file).to_pylist() if rows.num_rows else []
    except InputError as error:
        assert str(error).startswith("results:")
        return
    for row in rows:
        assert (row["status"] == "ok") == (row["value"] is not None) == (row["error"] is None)
        assert row["ranks"] >= row["nodes"] >= 1
        assert isinstance(json.loads(row["params"]), dict)


@pytest.mark.slow
@pytest.mark.parametrize("format", NAMES)
@given(data=st.data())
def test_damage_anywhere_gives_sound_rows_or_a_clear_error(format, data):
    content = CLEAN[format].encode()
    start = data.draw(st.integers(0, len(content)))
    stop = start + data.draw(st.sampled_from([0, 1, 5, 10_000]))
    filling = st.binary(max_size=4) | st.text('"[]{},;:.-e09\n\r\0', max_size=4).map(str.encode)
    read_or_refuse(content[:start] + data.draw(filling) + content[stop:])


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def places(value):
    with suppress(AttributeError):
        for key, inner in enumerate(value) if isinstance(value, list) else value.items():
            yield value, key
            yield from places(inner)


@pytest.mark.slow
@pytest.mark.parametrize("format", [name for name in NAMES if '  "' in CLEAN[name]])
@settings(suppress_health_check=[HealthCheck.too_slow])
@given(data=st.data())
def test_any_value_anywhere_in_json_gives_sound_rows_or_a_clear_error(format, data):
    document = json.loads(CLEAN[format].removeprefix("window.BENCHMARK_DATA ="))
    choices = list(places(document))
    owner, key = choices[data.draw(st.integers(0, len(choices) - 1))]
    owner[key] = data.draw(JSON_VALUES)
    read_or_refuse(json.dumps(document).encode())
