"""What a reader could be misled by, or lose, in a browser."""

import csv
import re
from pathlib import Path

import pytest

from scalewatch.study.links import INDEX, fragment
from support import awkward_study as awkward
from support import large_studies as large
from support.browser import click_point, words
from support.report_studies import COMMITS, CULPRIT

pytestmark = pytest.mark.slow


def opened(reader, study="awkward", **state):
    return reader.open(INDEX + fragment(study, **state))


def saved(page, button):
    with page.expect_download() as saving:
        button.click()
    text = Path(saving.value.path()).read_text("utf-8-sig")
    return saving.value.suggested_filename, list(csv.DictReader(text.splitlines()))


def test_the_overview_tells_of_the_present(reader):
    study = opened(reader).locator(".study:visible")
    text = words(study)
    # `young` is 40% slower, and `dips` had one fast commit, which alone would read as a gain.
    assert re.search(r"all benchmarks: \+8\.\d% since", text)
    assert "Changes for the worse" not in text
    assert "back at its usual level" in study.text_content()
    assert "dips changed" not in text
    assert re.search(rf"dropped ?retired .* at {COMMITS[awkward.DROPPED_AT][:10]}, 20\d\d-", text)
    assert "ValueError: rank 1 has no rows Also, in flaky on 2 nodes" in text
    assert "MemoryError" in text


def test_a_commit_s_changes_are_found_though_their_series_are_retired(reader):
    page = opened(reader, "big", page="changes", q=f"avx {large.label(large.SLOWDOWN)}")
    assert page.get_by_role("heading", name="3 changes").count() == 1


def test_tolerance_is_not_called_noise_and_a_finding_speaks_for_a_short_history(reader):
    page = opened(reader, commit=COMMITS[awkward.TOLERATED], metric="energy")
    assert re.search(r"\+1[789]% within tolerance of 25%", words(page.locator("#view table").first))
    assert reader.traces("Largest changes")["within tolerance"]["error_x"]["array"][0] < 0.05
    page = opened(reader, commit=COMMITS[awkward.YOUNG_CULPRIT], q="young")
    assert "worse a finding's verdict" in words(page.locator("#view table").first)


def test_a_discarded_run_blames_nobody_and_an_explanation_s_run_says_what_it_did(reader):
    runs = words(opened(reader, page="runs").locator("#view table"))
    assert "Discarded as d1: the fans failed" in runs
    assert "culprit" not in runs
    assert "explained 1 case" in runs
    assert "Caused by" not in words(
        opened(reader, commit=COMMITS[awkward.DISCARDED]).locator("main")
    )


def test_arrow_keys_pass_a_failure_whose_panel_has_both_errors(reader):
    page = opened(reader, benchmark="flaky")
    chart = reader.chart("History of time")
    details = click_point(chart, "1 node, 1 rank", awkward.FAILURE - 1)
    chart.locator(".plot").press("ArrowRight")
    assert details.locator("pre").all_inner_texts() == [awkward.TRACEBACK, "MemoryError"]
    chart.locator(".plot").press("ArrowRight")
    assert f"point={COMMITS[awkward.FAILURE + 1]}" in page.url


def test_the_panel_follows_the_metric_and_back_keeps_a_zoom(reader):
    page = opened(reader, benchmark="tolerant")
    click_point(reader.chart("History of time"), "1 node, 1 rank, cpu", -1)
    reader.choose("metric", "energy")
    chart = reader.chart("History of energy")
    assert re.search(r"11\d J", words(chart.locator(".point-details")))
    chart.locator(".plot").evaluate("plot => Plotly.relayout(plot, {'xaxis.range': [20, 29.5]})")
    reader.click(chart.get_by_role("link", name="Log"))
    with reader.redrawing():
        page.go_back()
    assert chart.locator(".plot").evaluate("plot => plot.layout.xaxis.range") == [20, 29.5]


def test_a_point_s_log_is_its_own_launch_open(reader):
    page = opened(reader, "lib", benchmark="kmeans")
    details = click_point(reader.chart("History of time"), "8 nodes, 8 ranks", -1)
    reader.click(details.get_by_role("link", name="Log"))
    assert "converged after 12 iterations" in words(page.locator(".sought"))


def test_what_is_typed_into_compare_counts_for_the_next_key_or_click(reader):
    page = opened(reader, "lib", page="compare")
    start = page.get_by_label("From", exact=True)
    start.fill("v1.0")
    with reader.redrawing():
        page.keyboard.press("Tab")
    with reader.redrawing():
        page.keyboard.type("v2.0\n")
    assert "from=v1.0&to=v2.0" in page.url

    start.fill(COMMITS[CULPRIT][:8])
    name, _ = saved(page, page.locator("#view .filters").get_by_role("button", name="CSV"))
    assert name == f"lib-{COMMITS[CULPRIT][:10]}-to-v2.0.csv"

    day = awkward.day(5).date().isoformat()
    start.fill(day)
    page.get_by_role("button", name="Swap").click(delay=150)
    page.wait_for_url(f"**from=v2.0&to={day}*")
    page.get_by_text(f"To {COMMITS[5][:10]} Merge change 5").wait_for()


def test_a_filter_changes_no_colour(reader):
    def colours(**state):
        opened(reader, "lib", benchmark="kmeans", **state)
        lines = reader.traces("History of time").values()
        return [line["line"]["color"] for line in lines if "customdata" in line and "line" in line]

    assert colours(placements="8 nodes, 8 ranks, cpu") == colours()[-1:]


def test_any_table_downloads_with_plain_figures(reader):
    page = opened(reader)
    _, rows = saved(page, page.locator(".study:visible .table").get_by_role("button", name="CSV"))
    (young,) = (row for row in rows if row["Benchmark"].startswith("young"))
    assert (float(young["Latest"]), young["Latest unit"]) == (pytest.approx(1.4, rel=0.02), "s")
