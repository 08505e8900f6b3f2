"""The site on a long history, many machines and variants, and finding one's way in it."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from scalewatch.model.wording import typeset_change
from scalewatch.study.links import INDEX, benchmark_page, fragment, run_page
from support import large_studies as large
from support.browser import download, firefox, words
from support.large_studies import BISECTED, LAST_GOOD, MACHINES, SLOWDOWN, label
from support.report_studies import BROKEN_BUILD, COMMITS, CULPRIT

pytestmark = pytest.mark.slow

CASTEP = benchmark_page("machines", "castep")


def compare(study, start, end):
    return INDEX + fragment(study, page="compare", to=end, **{"from": start})


def rows_of(table):
    return [" ".join(text.split()) for text in table.locator("tbody tr").all_inner_texts()]


def test_the_overview_leaves_out_retired_series_and_tells_of_each_commit_once(reader):
    study = reader.open(INDEX + fragment("big")).locator(".study:visible")
    rows = rows_of(study)
    assert study.locator("tbody a").all_inner_texts() == ["add", "sort", "avx"]
    assert study.locator("td.name .pill").all_inner_texts() == ["changed", "changed", "retired"]
    assert "failed" not in rows[0] + rows[1]
    assert "2 benchmarks got worse, in 6 series" in words(study.locator(".notice").first)
    mean = re.search(r"all benchmarks: ([\d.]+)×", words(study))[1]
    assert float(mean) == pytest.approx((3 * 2 * 5) ** (1 / 3) * 1.2**0.4, abs=0.15)


def test_a_search_finds_every_case_and_a_column_sorts_in_one_unit(reader):
    page = reader.open(INDEX + fragment("big", q="float64"))
    study = page.locator(".study:visible")
    assert len(rows_of(study)) == 3
    for _ in range(2):
        study.get_by_role("button", name="Latest").click()
    assert study.locator("td.name > div:first-child a").all_inner_texts() == ["sort", "add", "avx"]
    assert all(" µs" in row for row in rows_of(study)[:2])
    assert "sort-benchmark=-Latest" in page.url


def test_an_old_slowdowns_link_shows_it_marked_on_the_first_screen(reader):
    page = reader.open(INDEX + fragment("big"))
    reader.click(page.locator(".study:visible .notice").first.get_by_role("link", name="add"))
    plot = reader.chart("History of time").locator(".plot")
    layout = plot.evaluate("({layout}) => ({range: layout.xaxis.range, marks: layout.annotations})")
    assert layout["range"][0] < SLOWDOWN - 5 < SLOWDOWN + 5 < layout["range"][1] < SLOWDOWN + 60
    assert {mark["x"]: mark["text"] for mark in layout["marks"]}[SLOWDOWN] == "<b>3.0×</b>"
    assert plot.bounding_box()["y"] < 400


def test_a_large_gain_is_not_rounded_to_a_fall_to_nothing(reader):
    page = reader.open(INDEX + fragment("big"))
    for ratio, text in {0.02: "98%", 0.004: "99.6%", 2e-5: "99.998%"}.items():
        assert (
            page.evaluate("formatRatio", ratio) == typeset_change(ratio) == f"\N{MINUS SIGN}{text}"
        )


def test_changes_are_searched_and_downloaded_in_full(reader):
    page = reader.open(INDEX + fragment("big", page="changes", q="complex128", now="current"))
    assert rows_of(page.locator("#view table").first)[0].startswith(label(SLOWDOWN))
    with page.expect_download() as saving:
        page.locator("#view .filters").get_by_role("button", name="CSV").click()
    rows = list(csv.DictReader(Path(saving.value.path()).read_text("utf-8-sig").splitlines()))
    assert [(row["benchmark"], row["commit"]) for row in rows] == [
        ("add", label(SLOWDOWN)),
        ("sort", label(SLOWDOWN)),
        ("add", label(large.RECENT)),
    ]


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        (
            compare("big", label(1), label(255)),
            f"The testbed changed: c001 was measured on “{large.OLD}”",
        ),
        (
            compare("lib", COMMITS[BROKEN_BUILD], "v2.0"),
            f"{COMMITS[BROKEN_BUILD][:10]} did not build",
        ),
        (compare("lib", COMMITS[13], "v1.1"), f"Both ends are {COMMITS[13][:10]}"),
    ],
)
def test_a_comparison_of_nothing_says_why(reader, address, reason):
    text = words(reader.open(address).locator("#view"))
    assert f"Nothing could be compared {reason}" in text
    assert "Worse 0" not in text


def test_a_series_that_failed_at_both_commits_is_listed_after_those_that_changed(reader):
    page = reader.open(compare("variants", COMMITS[0], COMMITS[1]))
    assert "Failed 0" in words(page.locator("#view .tiles"))
    assert rows_of(page.locator("#view"))[-1].endswith("still fails")


def test_a_culprit_is_compared_with_the_last_good_commit_by_the_bisections_figures(reader):
    page = reader.open(compare("bisected", COMMITS[LAST_GOOD], COMMITS[BISECTED]))
    (row,) = rows_of(page.locator("#view"))
    assert float(re.search(r"([\d.]+)× worse", row)[1]) == pytest.approx(29, rel=0.02)
    assert f"from {COMMITS[LAST_GOOD][:10]} to" in download(reader, "Largest changes", "SVG")


def test_the_runs_name_each_bisections_culprit_with_or_without_a_finding(reader):
    rows = rows_of(reader.open(INDEX + fragment("bisected", page="runs")).locator("#view"))
    assert [f"culprit {COMMITS[BISECTED][:10]}" in row for row in rows[:3]] == [True, True, False]
    text = words(reader.open(run_page("bisected", "run-41")).locator("#view"))
    assert f"qr takes 29.0 times as long Caused by {COMMITS[BISECTED][:10]}" in text


def test_comparing_with_another_goes_forward_and_keeps_what_is_being_typed(reader):
    page = reader.open(INDEX + fragment("lib", commit=COMMITS[CULPRIT]))
    reader.click(page.get_by_role("link", name="Compare with another"))
    assert page.get_by_label("From", exact=True).input_value() == COMMITS[CULPRIT - 1][:10]
    type_on = """() => {
        const [from, to] = ["from", "to"].map((name) => document.getElementsByName(name)[0]);
        from.value = "v1.0";
        from.dispatchEvent(new Event("change"));
        to.focus();
        to.value = "v2";
    }"""
    with reader.redrawing():
        page.evaluate(type_on)
    with reader.redrawing():
        page.keyboard.type(".0\n")
    assert "from=v1.0&to=v2.0" in page.url


def test_the_model_follows_the_chosen_commit(reader):
    reader.open(benchmark_page("lib", "kmeans") + f"&at={COMMITS[3]}")
    model = reader.chart("Scaling model")
    assert f"at {COMMITS[3][:10]}" in words(model)
    fraction = model.locator(".tile dd").first.inner_text()
    assert float(fraction.rstrip("%")) == pytest.approx(10, abs=1.5)


def test_many_machines_share_one_plot_and_one_table_and_any_few_can_be_chosen(reader):
    page = reader.open(CASTEP)
    assert [reader.chart(title).count() for title in ("Scaling model", "History of time")] == [1, 0]
    assert rows_of(page.locator(".matrix"))[0] == f"{MACHINES[0]} 100 55.0 32.5 21.3"
    picture = ElementTree.fromstring(download(reader, "time against nodes", "SVG"))
    text = "".join(picture.itertext())
    assert all(word in text for word in ("castep, at v1", "Error bars span", *MACHINES))
    page.get_by_label("Machines: All 18").click()
    for machine in MACHINES[1], MACHINES[5]:
        reader.click(page.get_by_role("checkbox", name=machine))
    curves = reader.traces("time against nodes")
    assert list(curves) == [MACHINES[1], MACHINES[5]]
    assert curves[MACHINES[5]]["error_y"]["array"][0] == pytest.approx(30)


def test_variants_are_set_against_the_reference_by_the_primary_metric(reader):
    page = reader.open(benchmark_page("variants", "solve"))
    assert reader.traces("rate against gcc")[None]["x"] == pytest.approx(
        [1.25, 0.5, 1.25, 0.5, 1.25, 0]
    )
    assert "icx: 4 nodes, 4 ranks: Segfault" in words(page.locator(".reasons"))


def test_a_point_chosen_by_keys_and_a_hidden_line_come_back_with_the_scroll_position(reader):
    page = reader.open(benchmark_page("big", "sort"))
    assert reader.traces("time by dtype")[None]["x"] == pytest.approx([6, 2, 4], rel=0.03)
    assert "dtype=" in words(page.locator(".page-heading"))
    chart = reader.chart("History of time")
    chart.get_by_role("button", name=f"{large.OLD} (retired)").click()
    chart.locator(".plot").focus()
    for key in ("ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    page.evaluate("scrollTo(0, 150)")
    reader.click(chart.locator(".point-details").get_by_role("link", name=label(258)))
    with reader.redrawing():
        page.go_back()
    assert page.evaluate("scrollY") == 150
    assert label(258) in words(chart.locator(".point-details"))
    rows = csv.DictReader(download(reader, "History of time", "CSV").splitlines())
    assert {row["line"] for row in rows} == {large.NEW, "failed"}


def test_switching_the_theme_closes_nothing(reader):
    page = reader.open(run_page("lib", "run-3"))
    page.locator("#view summary").first.click()
    for _ in range(2):
        reader.click(page.locator("#theme"))
        assert page.locator("#view details[open]").count() == 1


def test_each_kind_of_page_passes_an_accessibility_check_in_both_themes(reader):
    kinds = [
        INDEX + fragment("lib"),
        INDEX + fragment("big", page="changes"),
        INDEX + fragment("lib", page="compare", q="cdist"),
        INDEX + fragment("lib", page="runs", q="change 2"),
        INDEX + fragment("bisected", commit=COMMITS[BISECTED]),
        benchmark_page("big", "add"),
        run_page("lib", f"run-{CULPRIT}"),
        run_page("gpus", "run-5"),
    ]
    barriers = {}
    for address in kinds:
        page = reader.open(address)
        for theme in ("dark", "light"):
            page.evaluate("(theme) => { document.documentElement.dataset.theme = theme }", theme)
            barriers |= {(address, theme, rule): at for rule, at in reader.barriers().items()}
    assert barriers == {}


def test_the_main_path_works_in_firefox(site):
    with firefox() as browser:
        browser.implicitly_wait(90)

        def find(selector):
            return browser.find_element("css selector", f"body:not([aria-busy]) {selector}")

        browser.get(f"{site.as_uri()}/{INDEX}{fragment('lib')}")
        find("[data-study=lib] .notice h3 a").click()
        assert find(".annotation-text").text == "+30%"
        find(".plot").send_keys("\ue012")  # The left arrow.
        find(".point-details .commit").click()
        assert "worse" in find("#view:has([name=reading]) .tiles").text.lower()
        browser.back()
        assert "Merge change 29" in find(".point-details").text
