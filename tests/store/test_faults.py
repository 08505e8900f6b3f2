"""Full disks, kills, crowds and damage."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from scalewatch.model.errors import StoreError
from scalewatch.model.names import digest
from scalewatch.model.records import Measurement
from scalewatch.store.folders import TableFolder
from scalewatch.store.store import Store
from support.rows import STUDY, measurement

PRELUDE = f"""
import os, signal, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from pathlib import Path
from scalewatch.model.home import Home
from scalewatch.store import compaction
from scalewatch.store.store import Store
from support.rows import STUDY, measurement
store = Store(Home.find())
def die(*arguments, **more):
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def gaps():
    return []


@pytest.fixture
def store(home, gaps):
    store = Store(home, on_gap=gaps.append)
    for number in range(3):
        store.append(STUDY, f"job-{number}", [measurement(value=number)])
    return store


@pytest.fixture
def folder(store):
    return store.path / "measurement" / STUDY


def start(code):
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code])


def values(store):
    return store.table(Measurement, STUDY, columns=["value"])["value"].to_pylist()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_full_disk_loses_nothing_and_the_append_can_be_repeated(store, folder):
    before = contents(folder)
    draft = folder / f".00000004-00000004.{digest('job-3', length=16)}.parquet.tmp"
    draft.symlink_to("/dev/full")
    with pytest.raises(StoreError, match=r"No space left on device.*free some space"):
        store.append(STUDY, "job-3", [measurement(value=3)])
    assert contents(folder) == before
    assert store.append(STUDY, "job-3", [measurement(value=3)])
    assert values(store) == [0, 1, 2, 3]


def test_a_disk_that_fills_during_compaction_loses_nothing(store, folder):
    store.append(STUDY, "large", [measurement(value=3, samples=tuple(range(50_000)))])
    before, limits = contents(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(StoreError, match="free some space"):
            store.compact(everything=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == before


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["os.fsync", "Path.replace", "Path.unlink"])
def test_a_kill_during_an_append_leaves_all_of_it_or_none(store, gaps, moment):
    killed = start(f"{moment} = die; store.append(STUDY, 'job-3', [measurement(value=3)] * 2)")
    assert killed.wait(120) == -signal.SIGKILL
    was_stored = moment == "Path.unlink"
    assert values(store) == [0, 1, 2] + [3, 3] * was_stored
    assert store.append(STUDY, "job-3", [measurement(value=3)] * 2) != was_stored
    assert values(store) == [0, 1, 2, 3, 3]
    assert not gaps


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["Path.replace", "Path.unlink"])
def test_a_kill_during_compaction_neither_loses_nor_doubles_rows(store, folder, gaps, moment):
    assert start(f"{moment} = die; store.compact(everything=True)").wait(120) == -signal.SIGKILL
    assert values(store) == [0, 1, 2]
    store.append(STUDY, "job-3", [measurement(value=3)])
    store.compact(everything=True)
    assert values(store) == [0, 1, 2, 3]
    left = {path.name for path in folder.iterdir()}
    assert left == {".readers", "00000001-00000004.parquet"}
    assert not gaps


@pytest.mark.slow
def test_eight_writers_that_compact_beside_a_reader_store_each_row_once(home, gaps):
    code = """
compaction.MAX_FILES = 3
for number in range(12):
    store.append(STUDY, f"shared-{{number}}", [measurement(value=number)])
    store.append(STUDY, f"{0}-{{number}}", [measurement(value={0} * 100 + number)])
    store.compact()
"""
    store, seen = Store(home, on_gap=gaps.append), []
    writers = [start(code.format(writer)) for writer in range(1, 9)]
    try:
        while any(writer.poll() is None for writer in writers):
            now = values(store)
            assert len(set(now)) == len(now)
            assert set(seen) <= set(now)
            seen = now
    finally:
        codes = [writer.wait(300) for writer in writers]
    assert codes == [0] * 8
    assert not gaps
    assert sorted(values(store)) == [100 * each + n for each in range(9) for n in range(12)]
    assert any(
        file.key is None for file in TableFolder(store.path / "measurement" / STUDY).listing()[0]
    )


def test_compaction_leaves_a_reader_its_files(store, folder):
    with TableFolder(folder).reading() as files:
        store.compact(everything=True)
        assert all(file.path.exists() for file in files)
        assert values(store) == [0, 1, 2]
    store.compact()
    assert len(list(folder.glob("*.parquet"))) == 1


def flip_a_bit_of_the_first_page(content):
    at = content.index(STUDY.encode())
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[:-100], flip_a_bit_of_the_first_page]
)
def test_a_damaged_file_is_named_and_kept(store, folder, damage):
    file = sorted(folder.glob("*.parquet"))[1]
    file.write_bytes(damage(file.read_bytes()))
    before = contents(folder)
    for action in (lambda: store.frame(Measurement), lambda: store.compact(everything=True)):
        with pytest.raises(StoreError, match=f"{file} is damaged"):
            action()
    assert contents(folder) == before


@pytest.mark.parametrize("moved", [0, 1, 2])
def test_a_file_that_was_moved_out_counts_again_on_its_return(store, folder, tmp_path, moved):
    file = sorted(folder.glob("*.parquet"))[moved]
    file.rename(tmp_path / "away")
    store.append(STUDY, "job-3", [measurement(value=3)])
    store.compact(everything=True)
    assert values(store) == [value for value in range(4) if value != moved]
    (tmp_path / "away").rename(file)
    store.compact(everything=True)
    assert values(store) == [0, 1, 2, 3]


def test_a_stray_parquet_file_is_named(store, folder):
    (folder / "mine.parquet").touch()
    with pytest.raises(StoreError, match=r"mine\.parquet was not written by the store"):
        values(store)


@pytest.mark.parametrize(("text", "message"), [("2\n", "newer"), ("", "FORMAT is damaged")])
def test_a_newer_format_is_refused_untouched(store, home, text, message):
    (store.path / "FORMAT").write_text(text)
    before = contents(store.path)
    for action in (
        lambda: Store(home),
        lambda: store.append("other", "job", [measurement()]),
        lambda: store.compact(everything=True),
        lambda: values(store),
        store.studies,
    ):
        with pytest.raises(StoreError, match=message):
            action()
    assert contents(store.path) == before
