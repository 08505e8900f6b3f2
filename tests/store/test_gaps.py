"""Files that have gone from the store."""

import html
import shutil
import subprocess
import warnings
from pathlib import Path

import pytest

import scalewatch
from scalewatch.model.records import Measurement
from scalewatch.report.folder import SiteFolder
from scalewatch.report.site import copy_study, write_site
from scalewatch.store.folders import TableFolder
from scalewatch.store.store import Store
from support.rows import STUDY, measurement


@pytest.fixture
def files(home):
    """Appends 1 to 3 in a merged file, then 4, 5 and 6."""
    store = Store(home)
    for number in range(1, 7):
        store.append(STUDY, f"job-{number}", [measurement(value=number)])
        if number == 3:
            store.compact(everything=True)
    return sorted(home.store.glob("measurement/*/*.parquet"))


def warnings_of_reading(**filters):
    with warnings.catch_warnings(record=True, action="always") as caught:
        scalewatch.read(**filters)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("deleted", "named"),
    [
        ([0], ["appends 1 to 3"]),
        ([2], ["append 5"]),
        ([3], ["append 6"]),
        ([1, 3], ["append 4", "append 6"]),
        ([0, 1, 2, 3], ["appends 1 to 6"]),
    ],
)
def test_each_read_warns_once_of_each_gap(files, deleted, named):
    for index in deleted:
        files[index].unlink()
    for _ in range(2):
        assert [each.partition(",")[0] for each in warnings_of_reading()] == [
            f"The store is missing {each} of table measurement in study {STUDY}" for each in named
        ]


def test_a_gap_outlasts_appends_and_merges_and_ends_when_the_file_returns(home, files, tmp_path):
    files[3].rename(tmp_path / "away")
    Store(home).append(STUDY, "job-7", [measurement()])
    Store(home).compact(everything=True)
    (warning,) = warnings_of_reading()
    assert "append 6 " in warning
    (tmp_path / "away").rename(files[3])
    assert not warnings_of_reading()


def test_the_command_in_the_warning_accepts_that_loss_and_no_other(files):
    files[1].unlink()
    (warning,) = warnings_of_reading()
    subprocess.run(warning.partition("with: ")[2], shell=True, check=True)
    assert not warnings_of_reading()
    files[2].unlink()
    (warning,) = warnings_of_reading()
    assert "append 5 " in warning


@pytest.mark.parametrize("levels", [1, 2])
def test_a_lost_folder_is_a_gap_until_it_is_accepted(home, files, levels):
    shutil.rmtree(files[0].parents[levels - 1])
    (warning,) = warnings_of_reading()
    assert "appends 1 to 6 of table measurement" in warning
    subprocess.run(warning.partition("with: ")[2], shell=True, check=True)
    assert not warnings_of_reading()


def test_a_released_store_notices_a_lost_folder_once_it_has_been_used(home):
    shutil.copytree(Path(__file__).with_name("released") / "format-1", home.store)
    Store(home).compact()
    shutil.rmtree(home.store / "finding")
    assert [gap.folder for gap in Store(home).gaps("lib")] == [home.store / "finding/lib"]


def test_reading_one_study_does_not_warn_of_another(home, files):
    Store(home).append("other", "job", [measurement(study="other")])
    files[1].unlink()
    assert not warnings_of_reading(study="other")


def test_an_append_that_lands_after_the_listing_is_no_gap(home, files):
    folder = TableFolder(files[0].parent)
    with folder.reading() as listed:
        Store(home).append(STUDY, "job-7", [measurement()])
        assert not folder.gaps(listed)


def test_released_stores_have_no_gaps(home):
    for released in Path(__file__).with_name("released").iterdir():
        shutil.copytree(released, home.store)
        assert not Store(home).gaps_outside([])
        shutil.rmtree(home.store)


def test_a_process_logs_a_gap_once(home, files, caplog):
    files[1].unlink()
    for _ in range(2):
        assert len(Store(home).records(Measurement, STUDY)) == 5
    assert [record.levelname for record in caplog.records] == ["WARNING"]


@pytest.mark.slow
def test_a_command_warns_once_on_standard_error_and_goes_on(files):
    files[1].unlink()
    done = subprocess.run(["scalewatch", "report"], capture_output=True, text=True, check=True)
    (line,) = done.stderr.splitlines()
    assert line.startswith("warning: The store is missing append 4 of table measurement")


def test_the_report_and_its_published_copy_show_a_gap_until_it_is_accepted(home, files, tmp_path):
    files[1].unlink()
    index = write_site(home, home.report)
    copy_study(SiteFolder(home.report), SiteFolder(tmp_path / "public"), STUDY, history=[])
    for page in (index, tmp_path / "public" / "index.html"):
        text = html.unescape(page.read_text())
        assert "missing append 4 of table measurement" in text
        assert str(home.store) not in text
    files[1].with_name("00000004-00000004.lost").touch()
    assert "is missing" not in write_site(home, home.report, keep_unchanged=True).read_text()


def test_the_report_warns_of_a_study_that_lost_its_only_file(home):
    Store(home).append(STUDY, "job", [measurement()])
    next(home.store.glob("measurement/*/*.parquet")).unlink()
    assert "missing append 1 of table measurement" in write_site(home, home.report).read_text()
