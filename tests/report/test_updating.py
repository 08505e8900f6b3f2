"""A site that is updated with the cache's help says what one written without it does."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from scalewatch.model.placement import Placement
from scalewatch.model.records import Discard, HeadRecord, Measurement, Renaming
from scalewatch.report import cache, study_part
from scalewatch.report.folder import SiteFolder
from scalewatch.report.site import write_site
from scalewatch.store.store import Store
from support.report_studies import COMMITS, CULPRIT, NEWEST, finding, job, measured_study, run, save
from support.rows import STUDY, day, measurement, record_branch

pytestmark = pytest.mark.slow


def files_of(index):
    listed = SiteFolder(index.parent).manifest().files
    return {name: (index.parent / name).read_bytes() for name in [*listed, index.name]}


@pytest.fixture
def written_runs(monkeypatch):
    """Collects the ids of the runs whose pages are made."""
    run_pages, written = study_part.run_pages, []

    def noted(results, runs):
        written.extend(each.run_id for each in runs)
        return run_pages(results, runs)

    monkeypatch.setattr(study_part, "run_pages", noted)
    return written


def test_an_updated_site_equals_a_fresh_one_whatever_was_stored(home, tmp_path, written_runs):
    store, newest = Store(home), f"run-{NEWEST}"
    few = (None, "run-3", f"run-{CULPRIT}", newest)
    rows = [row for row in measured_study() if getattr(row, "run_id", None) in few]
    rows = [row for row in rows if getattr(row, "nodes", 1) in (1, 8)]
    merge = [row for row in rows if getattr(row, "run_id", None) == newest]
    earlier = [row for row in rows if getattr(row, "run_id", None) == "run-3"]
    measured = [row for row in earlier if isinstance(row, Measurement)]
    failed = (f"cdist-{NEWEST}-8",)
    discard = Discard(study="", id="d", reason="", choice="", launches=failed, recorded_at=day(31))
    renamed = {"name": "dist", "command": "true", "renamed_from": ["cdist"]}
    definition = json.dumps({"name": "a", "benchmarks": [renamed]})
    events = {
        "a merge": (merge, [newest]),
        "a late job": ([job(3, Placement(16))], ["run-3"]),
        "a late failure": ([replace(measured[0], value=None, status="failed", ranks=3)], ["run-3"]),
        "a backfill": (
            [run(40, COMMITS[14], kind="backfill")]
            + [replace(row, run_id="run-40", commit=COMMITS[14]) for row in measured],
            ["run-40"],
        ),
        "an accepted finding": ([finding("regression", "accepted")], []),
        "a discard": ([discard], None),
        "its undoing": ([replace(discard, undone=True)], None),
        "a benchmark's new name": ([replace(run(41, None), definition=definition)], None),
        "a rewritten branch": (
            [HeadRecord(study="", commit=COMMITS[20], tags="{}", seen_at=day(42))],
            None,
        ),
        "a former name": ([Renaming(study="", former_names=("b",), recorded_at=day(43))], None),
    }
    save(store, "a", [row for row in rows if row not in merge])
    site = files_of(write_site(home, home.report))
    for event, (new_rows, concerned) in events.items():
        if event == "a former name":
            save(store, "b", [job(3, Placement(32))])
        save(store, "a", new_rows)
        written_runs.clear()
        before, site = site, files_of(write_site(home, home.report, keep_unchanged=True))
        assert site != before, event
        assert concerned is None or written_runs == concerned, event
        shutil.rmtree(home.cache)
        assert site == files_of(write_site(home, tmp_path / event)), event


def test_a_damaged_cache_or_page_is_made_again(home):
    save(Store(home), "a", [run(1, None), job(1, Placement()), measurement(run_id="run-1")])
    site = files_of(write_site(home, home.report))
    (page,), (kept,) = home.report.glob("studies/a/runs/*"), home.cache.glob("report/*")
    assert b'"jobs": 1' in kept.read_bytes()

    def make_unwritable():
        shutil.rmtree(home.cache)
        home.cache.touch()

    for damage in (
        lambda: kept.write_bytes(kept.read_bytes().replace(b'"jobs": 1', b'"jobs": 2')),
        lambda: kept.write_bytes(b"\xff\0"),
        lambda: page.write_bytes(bytes(page.stat().st_size)),
        page.unlink,
        make_unwritable,
    ):
        damage()
        assert files_of(write_site(home, home.report)) == site


def test_after_a_merge_only_the_end_of_a_long_series_is_searched_again(home, monkeypatch):
    store, noise, commits = Store(home), random.Random(0), [f"c{n}" for n in range(701)]
    rows = [
        measurement(commit, noise.gauss(1 if number < 100 else 1.5, 0.01))
        for number, commit in enumerate(commits)
    ]
    record_branch(store, commits)
    store.append(STUDY, "earlier", rows[:-1])
    write_site(home, home.report)
    store.append(STUDY, "merge", rows[-1:])
    search, searched = cache.edges_in_window, []
    monkeypatch.setattr(cache, "edges_in_window", lambda w: searched.append(w) or search(w))
    assert "50% slower since c100" in write_site(home, home.report).read_text()
    assert [window[-1] for window in searched] == [rows[-1].value]
