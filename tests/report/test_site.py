"""What index.html says before any script runs, and what writing a site does to its folder."""

import html
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from scalewatch.model.errors import InputError
from scalewatch.report import site
from scalewatch.report.folder import MANIFEST, SiteFolder
from scalewatch.report.site import write_site
from scalewatch.store.store import Store
from scalewatch.study.links import fragment
from support.report_studies import (
    COMMITS,
    CULPRIT,
    NEWEST,
    branch,
    failed_build,
    finding,
    imported_study,
    measured_study,
    run,
    save,
)
from support.rows import day, measurement

pytestmark = pytest.mark.slow


@pytest.fixture
def out(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def text_of(home, out):
    """Stores rows, writes the site, and gives the words of its first page."""

    def write(rows):
        save(Store(home), "lib", rows)
        page = write_site(home, out).read_text()
        return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())

    return write


def steady(values, **definition):
    """kmeans at the first commits, one for each value."""
    rows = branch()
    for number, value in enumerate(values):
        when = {"run_id": f"run-{number}", "measured_at": day(number)}
        rows += [
            run(number, COMMITS[number], **definition),
            measurement(COMMITS[number], value, **when),
        ]
    return rows


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_first_page_says_what_got_worse_where_and_because_of_which_commit(text_of, out):
    text, culprit = text_of(measured_study()), COMMITS[CULPRIT][:10]
    headline = f"kmeans (rows=1000000, strong) is 30% slower since {culprit}"
    assert f"regressed lib on main {headline}" in text
    assert "+26% to +34% kmeans is 30% slower rows=1000000, strong 4 nodes, 4 ranks, cpu" in text
    assert "Finding regression Accept as intended" in text
    assert f"Caused by {culprit} Gather centroids on rank 0" in text
    assert f"MemoryError: <b>8 GiB</b> Since {COMMITS[NEWEST - 1][:10]}" in text
    assert "qr takes 40% less time" in text
    assert "Node-hours spent 42 in 112 jobs Energy spent 12.6 kWh" in text
    assert "Changes for the worse" not in text, "the finding has told of that step"
    assert "scalewatch: regressed" in (out / "badge.svg").read_text()


def test_imported_history_shows_its_detected_changes(text_of):
    text = text_of(imported_study((1.0, 1.5)))
    assert "changed lib parse is 50% slower since 1.8" in text
    assert "Energy spent not measured" in text


def test_a_change_that_was_undone_leaves_the_branch_healthy(text_of):
    text = text_of(imported_study((1.0, 1.5, 1.0)))
    assert "healthy lib No lasting change for the worse" in text
    assert "parse is 50% slower since undone" in text


def test_a_rise_is_an_improvement_where_higher_is_better(text_of):
    higher = {"metric": "accuracy", "unit": "", "better": "higher"}
    rows = [replace(row, **higher) if hasattr(row, "metric") else row for row in imported_study()]
    text = text_of(rows)
    assert "healthy lib" in text
    assert "Recent improvements 1 +50% parse has 50% higher accuracy" in text


def test_an_unconfirmed_change_is_listed_but_raises_no_alarm_on_a_judged_branch(text_of):
    text = text_of(steady([1.0] * 8 + [1.1] * 8))
    assert "healthy lib on main No open regressions 1 unconfirmed change for the worse" in text


@pytest.mark.parametrize("setting", [{"tolerance": "20%"}, {"alert": False}])
def test_a_change_that_the_study_does_not_care_about_is_not_listed(text_of, setting):
    assert "slower" not in text_of(steady([1.0] * 8 + [1.1] * 8, metrics={"time": setting}))


def test_a_change_of_environment_blames_no_commit(text_of):
    moved = {"benchmark": None, "metric": None, "culprits": (), "commit": COMMITS[8]}
    noted = finding("environment", "noted", detail="mpi: 4.2 to 4.3", **moved)
    text = text_of([*steady([1.0] * 8 + [1.3] * 8), noted])
    assert "The environment changed mpi: 4.2 to 4.3" in text
    assert "No commit is to blame." in text
    assert "slower" not in text


def test_accepting_a_regression_makes_the_branch_healthy_and_shows_the_reason(text_of):
    assert "regressed lib" in text_of([*steady([1.0]), finding("regression", "open")])
    text = text_of([finding("regression", "accepted", reason="needed for accuracy")])
    assert "healthy lib" in text
    assert "Accepted: needed for accuracy" in text


def test_no_commit_is_blamed_before_the_bisection_has_named_one(text_of):
    suspects = tuple(COMMITS[CULPRIT - 2 : CULPRIT + 1])
    text = text_of([*steady([1.0]), finding("regression", "open", culprits=suspects)])
    assert f"kmeans is 30% slower at {COMMITS[CULPRIT][:10]}" in text
    assert "One of 3 commits is the cause." in text
    assert "Caused by" not in text


def test_a_pull_requests_findings_stay_off_the_overview(text_of):
    proposal = run(CULPRIT, "f" * 40, kind="pull_request")
    text = text_of([*steady([1.0]), proposal, finding("improvement", "noted", ratio=0.5)])
    assert "improvements" not in text


def test_a_head_that_does_not_build_is_a_failure_and_no_gap(text_of):
    text = text_of([*steady([1.0]), run(1, COMMITS[1]), failed_build(1)])
    assert f"failing lib on main The build fails since {COMMITS[1][:10]}" in text


def test_the_failure_of_a_removed_benchmark_is_forgotten(text_of):
    failure = measurement(COMMITS[0], None, benchmark="old", status="failed", error="gone")
    assert "healthy lib" in text_of([*steady([1.0, 1.0]), failure])


def test_a_suite_that_failed_as_a_whole_recovers_when_its_tests_run_again(text_of):
    whole = measurement(COMMITS[0], None, benchmark="suite", status="failed", error="ImportError")
    assert "suite fails" in text_of([*branch(), run(0, COMMITS[0], names=["suite"]), whole])
    assert "healthy lib" in text_of([measurement(COMMITS[1], benchmark="suite::test_sum")])


def test_a_change_in_a_version_that_has_been_replaced_is_forgotten(text_of):
    assert "kmeans is 50% slower" in text_of(steady([1.0] * 8 + [1.5] * 8))
    assert "slower" not in text_of([measurement(COMMITS[16], 9.0, version="2")])


def test_a_finding_links_to_the_case_that_moved(text_of, out):
    text_of(measured_study())
    moved = {"case": "rows=1000000, strong", "point": COMMITS[CULPRIT]}
    link = fragment("lib", benchmark="kmeans", metric="time", **moved)
    assert f'href="{html.escape(link)}"' in (out / "index.html").read_text()


def test_zeros_negative_values_and_infinities_are_drawn_like_any_others(text_of):
    assert "kmeans has a different time" in text_of(steady([0.0] * 8 + [2.0] * 8 + [-1, 1e999]))


def test_an_empty_store_gives_a_page_that_says_what_to_do(home, tmp_path):
    command = ["scalewatch", "report", "--out", "new/site"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    index = tmp_path / "new/site/index.html"
    assert done.stdout.strip() == str(index)
    assert "Nothing has been measured yet" in index.read_text()
    assert not home.store.exists()


def test_the_same_store_gives_the_same_files(home, out, text_of):
    text_of(measured_study())
    first = files_in(out)
    write_site(home, out)
    assert files_in(out) == first


def test_files_of_the_site_before_last_go_and_other_peoples_files_stay(out, text_of):
    theirs = [out / name for name in ("notes.txt", "assets/logo.svg", "studies/lib/mine.js")]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    catalogs = []
    for number in range(3):
        text_of([measurement(None, 1.0 + number, run_id=f"run-{number}", measured_at=day(number))])
        catalogs += re.findall(r'data-catalog="(.+?)"', (out / "index.html").read_text())
    assert [(out / name).exists() for name in catalogs] == [False, True, True]
    assert [file.read_text() for file in theirs] == ["mine"] * 3


@pytest.mark.parametrize("name", ["index.html", "badge.svg", "data/list.json"])
def test_someone_elses_file_is_never_overwritten(home, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} .* would be lost"):
        write_site(home, out)
    assert (out / name).read_text() == "mine"


def test_a_file_given_as_the_folder_is_refused(home, out):
    out.write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        write_site(home, out)


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [("{", "damaged"), ('{"retired": ["a/../../b"]}', "damaged"), ('{"format": 99}', "newer")],
)
def test_a_manifest_that_cannot_be_trusted_is_named(home, out, manifest, complaint):
    out.mkdir()
    (out / MANIFEST).write_text(manifest)
    with pytest.raises(InputError, match=complaint):
        write_site(home, out)


def test_a_write_that_fails_half_way_leaves_the_old_site_whole(home, out, text_of, monkeypatch):
    text_of(imported_study())
    before, put = files_in(out), SiteFolder.put
    save(Store(home), "lib", [measurement(None, 1.0)])

    def until_the_disk_is_full(folder, name, content, **options):
        if "catalog" in name:
            raise OSError("No space left on device")
        return put(folder, name, content, **options)

    monkeypatch.setattr(SiteFolder, "put", until_the_disk_is_full)
    with pytest.raises(OSError, match="No space"):
        write_site(home, out)
    assert before.items() <= files_in(out).items()


def test_writers_at_once_leave_a_whole_site_with_every_study(home, out):
    def measure_and_write(study):
        save(Store(home), study, imported_study())
        write_site(home, out)

    with ThreadPoolExecutor() as pool:
        list(pool.map(measure_and_write, ["a", "b", "größe", "_c"]))
    manifest = SiteFolder(out).manifest()
    assert {part.study for part in manifest.parts} == {"a", "b", "größe", "_c"}
    assert all((out / name).exists() for name in manifest.files)


def test_only_studies_with_new_rows_are_written_again(home, out, monkeypatch):
    store, write_study, written = Store(home), site.write_study, []
    for study in "abcd":
        save(store, study, imported_study())
    write_site(home, out)
    save(store, "a", [finding("regression", "open")])
    (out / "studies/b/badge.svg").unlink()
    next((out / "studies/c").glob("catalog.*")).write_text("")
    monkeypatch.setattr(
        site, "write_study", lambda *given: written.append(given[1]) or write_study(*given)
    )
    assert "kmeans is 30% slower" in write_site(home, out, keep_unchanged=True).read_text()
    assert written == ["a", "b", "c"]


@pytest.mark.parametrize("text", ["plain", "más \U0001f680 \u2028", "not UTF-8: \udcff"])
def test_data_files_are_ascii_and_keep_their_text_and_numbers(out, text):
    data = {"text": text, "numbers": [1.23456e-07, 0.1, 3e22, None]}
    written = (out / SiteFolder(out).put_data("a/b", data)).read_text("ascii")
    assert json.loads(written.removeprefix("receive(").removesuffix(");\n")) == data
