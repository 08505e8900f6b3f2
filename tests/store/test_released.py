"""Stores that earlier releases wrote must go on opening whole. Never write to them or replace them.

`released/format-1` is release 0.1.0's, after a backfill, a run with a regression that was told in
chat, a bisection, an acceptance, a compaction, a search and an import.
`home-of-0.2.0` has the same format, with two variants, findings in each state, explanations, a
broken build, a discard and a note.
"""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import scalewatch
from scalewatch.results.findings import current_findings
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import RECORD_TYPES, table_name
from scalewatch.store.store import FORMAT, Store

RELEASED = sorted(Path(__file__).with_name("released").iterdir())
SECOND_HOME = Path(__file__).with_name("home-of-0.2.0")


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def released(request, home):
    shutil.copytree(request.param, home.store)
    return request.param


def test_there_is_a_store_of_each_format():
    assert [folder.name for folder in RELEASED] == [f"format-{n + 1}" for n in range(FORMAT)]


@pytest.mark.parametrize("released", [*RELEASED, SECOND_HOME / "store"], indirect=True)
@pytest.mark.parametrize("compacted", [False, True])
def test_every_cell_of_every_table_is_read(released, home, compacted):
    store, kinds = Store(home), {table_name(kind): kind for kind in RECORD_TYPES}
    if compacted:
        store.compact(everything=True)
    folders = list(released.glob("*/*/"))
    assert len({folder.parent for folder in folders}) >= 12
    for folder in folders:
        files = sorted(folder.glob("*.parquet"))
        written = [row for file in files for row in pq.ParquetFile(file).read().to_pylist()]
        kind = kinds[folder.parent.name]
        assert store.table(kind, folder.name, columns=list(written[0])).to_pylist() == written
        assert len(store.records(kind, folder.name)) == len(written)


def test_its_history_and_findings_mean_what_they_meant(released, home):
    scaling = scalewatch.read("scaling", home=home.path).query("ranks == 2")
    by_study = {study: list(rows.speedup.round(3)) for study, rows in scaling.groupby("study")}
    assert by_study == {"lib": [1.926] * 5 + [1.962], "older": [1.6, 1.5]}
    store = Store(home)
    (finding,) = current_findings(store, "lib")
    assert (finding.state, finding.reason) == ("accepted", "The check is worth its time")
    assert len(finding.culprits) == 1
    assert Timeline(store, "lib").study.benchmark("solve").params == {"block": (4,)}


@pytest.mark.slow
def test_the_second_release_s_home_means_what_it_meant(home, request):
    shutil.copytree(SECOND_HOME, home.path)
    findings = current_findings(Store(home), "lib")
    assert [(f.benchmark, f.state, len(f.culprits), bool(f.explanation)) for f in findings] == [
        ("sort", "recovered", 1, True),
        ("solve", "accepted", 1, True),
        (None, "recovered", 1, False),
        ("sort", "open", 1, True),
    ]
    rows = scalewatch.read("measurements", home=home.path)
    assert (len(rows), rows.discarded.notna().sum()) == (123, 10)
    assert request.getfixturevalue("scalewatch")("report").code == 0
    assert "sort" in (home.report / "index.html").read_text()


@pytest.mark.slow
def test_its_report_is_written(released, home, tmp_path, request):
    assert request.getfixturevalue("scalewatch")("report", "--out", tmp_path / "site").code == 0
    pages = "".join(page.read_text() for page in (tmp_path / "site").rglob("*.html"))
    assert "Prüfe jede Summe" in pages
