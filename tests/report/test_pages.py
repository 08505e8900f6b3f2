"""The site in headless Chromium. Every test also fails on a console error or an outside request."""

import csv
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest

from scalewatch.study.links import INDEX, benchmark_page, fragment, run_page
from support import report_studies as studies
from support.browser import Reader, click_point, download, words
from support.report_studies import COMMITS, CULPRIT, MARKED_UP_BENCHMARK, MARKUP, NEWEST

pytestmark = pytest.mark.slow

KMEANS = benchmark_page("lib", "kmeans")
EVERY_PAGE = [
    INDEX,
    INDEX + fragment("lib"),
    INDEX + fragment("lib", page="compare"),
    INDEX + fragment("lib", page="runs"),
    INDEX + fragment("big", page="changes"),
    benchmark_page("machines", "castep"),
    INDEX + fragment("lib", commit=COMMITS[27]),
    INDEX + fragment("gpus", page="compare"),
    INDEX + fragment("old", page="runs"),
    KMEANS,
    benchmark_page("lib", MARKED_UP_BENCHMARK),
    benchmark_page("gpus", "ssd"),
    benchmark_page("old", "parse"),
    run_page("lib", f"run-{NEWEST}"),
    run_page("gpus", "run-5"),
]


def test_every_page_fits_a_phone_in_the_dark_and_keeps_markup_as_text(browser, site):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}
    reader = Reader(browser, f"{site.as_uri()}/", **phone)
    for address in EVERY_PAGE:
        page = reader.open(address)
        assert page.locator("h1:visible").count(), address
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.locator("main img, main b, main i, .plot a").count() == 0, address
    assert page.locator("html").get_attribute("data-theme") == "dark"
    assert reader.complaints == []
    page.close()


def test_the_first_page_loads_neither_plotly_nor_any_series(browser, site):
    reader = Reader(browser, f"{site.as_uri()}/")
    assert reader.open().locator(".sparkline").count() == 17
    loaded = {url.rpartition("/")[2].partition(".")[0] for url in reader.requests}
    assert loaded == {"index", "report", "catalog"}
    reader.page.close()


def test_a_regression_leads_to_its_point_and_the_point_to_its_commit_and_log(reader):
    page = reader.open(INDEX + fragment("lib"))
    reader.click(page.locator(".notice").get_by_role("link", name="kmeans"))
    chart = reader.chart("History of time")
    assert chart.locator(".annotation-text").text_content() == "+30%"
    details = click_point(chart, "8 nodes, 8 ranks", CULPRIT - NEWEST - 1)
    assert f"{COMMITS[CULPRIT][:10]} Gather centroids on rank 0" in words(details)
    forge = details.get_by_role("link", name="Open on example.org").get_attribute("href")
    assert forge == f"https://example.org/team/lib/commit/{COMMITS[CULPRIT]}"
    reader.click(details.get_by_role("link", name="Log"))
    job = words(page.locator("details[open]").first)
    assert f"log of run {CULPRIT} on 8 nodes" in job
    assert "mpi MPICH 4.3" in job
    assert "+30% +26% to +34% 6 regressed" in words(page.locator("#view table"))


def test_the_noise_band_follows_the_levels(reader):
    plot = reader.open(benchmark_page("old", "parse")).locator(".plot")
    band = plot.evaluate("plot => plot.data.find((trace) => trace.fill).y")
    low, high, later_low, later_high = sorted({edge for edge in band if edge})
    assert 0.95 < low < 1.004 < high < 1.05
    assert 1.4 < later_low < 1.506 < later_high < 1.6


def test_the_history_reaches_back_to_the_newest_change_unless_told_otherwise(reader):
    reader.open(benchmark_page("long", "parse"))
    assert len(reader.traces("History of time")["1 node, 1 rank, cpu"]["x"]) == 31 * 8
    reader.choose("last", "50")
    assert len(reader.traces("History of time")["1 node, 1 rank, cpu"]["x"]) == 50


def test_a_change_that_a_finding_places_elsewhere_is_marked_once(reader):
    plot = reader.open(benchmark_page("long", "parse")).locator(".plot")
    assert plot.evaluate("plot => plot.layout.shapes.map((shape) => shape.x0)") == [9]


def test_scaling_is_drawn_against_the_ideal_for_the_chosen_commit(reader):
    reader.open(KMEANS)
    strong, weak = reader.traces("Strong scaling"), reader.traces("Weak scaling")
    assert strong["ideal"]["y"] == pytest.approx([1, 2, 4, 8], rel=0.01)
    assert strong["kmeans on cpu"]["y"][-1] == pytest.approx(1 / (0.2125 * 1.3), rel=0.05)
    assert weak["ideal"]["y"] == pytest.approx([weak["kmeans on cpu"]["y"][0]] * 4, rel=0.01)
    reader.choose("at", COMMITS[0])
    efficiency = reader.traces("Parallel efficiency")["strong"]["y"]
    assert efficiency[-1] == pytest.approx(1 / 0.2125 / 8, rel=0.05)


def test_the_heat_map_shows_from_which_node_count_it_is_slower(reader):
    reader.open(KMEANS)
    rows = reader.traces("Change by placement")[None]["z"]
    assert [row[-1] for row in rows] == pytest.approx([0, 0, 0.26, 0.26], abs=0.04)


def test_the_model_gives_the_serial_fraction_and_a_prediction(reader):
    reader.open(benchmark_page("lib", "qr"))
    model = reader.chart("Scaling model")
    fraction, prediction = model.locator(".tile dd:not(.note)").all_inner_texts()
    assert float(fraction.rstrip("%")) == pytest.approx(10, abs=1.5)
    assert float(prediction.split()[0]) == pytest.approx(2400 * (0.1 + 0.9 / 16), rel=0.06)


def test_a_measured_size_is_recommended_with_the_cost_of_the_reader_s_calls(reader):
    page = reader.open(benchmark_page("lib", "qr"))
    assert "Ask for 4 nodes" in words(page.locator(".sizing"))
    page.get_by_label("Calls").fill("3600")
    first = page.locator(".sizing tbody tr").first.locator("td").all_inner_texts()
    assert float(first[4]) == pytest.approx(0.0024, rel=0.06)
    reader.choose("efficiency", "80")
    assert "Ask for 2 nodes" in words(page.locator(".sizing"))


def test_cases_that_differ_in_one_number_are_drawn_against_it(reader):
    reader.open(benchmark_page("lib", "qr"))
    one_node = reader.traces("time against rows")["1 node, 1 rank"]
    assert one_node["x"] == [1_000_000, 3_000_000]
    assert one_node["y"] == pytest.approx([2.4, 8], rel=0.05)


def test_a_failure_is_drawn_as_one_and_shows_its_error(reader):
    reader.open(benchmark_page("lib", "cdist"))
    assert reader.traces("History of time")["8 nodes, 8 ranks"]["y"][-2:] == [None, None]
    assert reader.traces("Strong scaling")["failed"]["x"] == [8]
    details = click_point(reader.chart("History of time"), "failed", -1)
    assert "MemoryError: <b>8 GiB</b>" in words(details)


def test_a_failed_build_leads_to_its_log(reader):
    page = reader.open(KMEANS)
    details = click_point(reader.chart("History of time"), "build failed", 0)
    reader.click(details.get_by_role("link", name="Log"))
    assert "ring.c:7: error: expected ';' before '<b>'" in words(page.locator("details[open]"))


def test_missing_energy_reads_not_measured_with_the_reason(reader):
    text = words(reader.open(benchmark_page("lib", "qr")).locator("#view"))
    assert f"Energy was not measured {studies.NO_SENSOR}" in text


def test_energy_is_drawn_against_nodes_and_ranks_against_the_slowest(reader):
    reader.open(KMEANS)
    energy = reader.traces("Energy against nodes")["kmeans on cpu (shared)"]
    assert energy["y"] == pytest.approx([250, 275, 422, 552], rel=0.05)
    ranks = reader.traces("Time of each rank")["4 nodes, 4 ranks"]
    assert ranks["x"] == pytest.approx([1, 0.97, 0.94, 0.91], abs=1e-4)


def test_gpu_counts_and_mig_profiles_are_compared_by_throughput_and_energy(reader):
    text = words(reader.open(benchmark_page("gpus", "ssd")).locator("#view"))
    assert "Fastest 1 node, 8 ranks, 8 x cuda 400 ms · 720 J" in text
    assert "1 rank, rocm: no ROCm" in text
    assert (
        "Least energy 1 node, 1 rank, mig-1g.5gb, 7 copies 10.0 s · 350 J shared"
        in text.replace("Jshared", "J shared")
    )
    throughput = reader.traces("Throughput")[None]
    assert throughput["x"][:5] == pytest.approx([1 / 2, 1 / 1.1, 1 / 0.4, 7 / 10, 2 / 3.6])
    assert throughput["text"][5] == "skipped"
    assert "No scaling model is fitted to fewer than three node counts." in text


def test_a_tuning_shows_its_answers_its_front_and_its_progress(reader):
    page = reader.open(INDEX + fragment("gpus"))
    reader.click(page.get_by_role("link", name="See the search"))
    assert reader.traces("Time against energy")["Energy to solution"]["y"] == pytest.approx([2.1])
    assert reader.traces("Energy of the answers")[None]["x"] == pytest.approx([2.372, 2.1, 2.1])
    plotted = reader.traces("Throughput against efficiency")
    assert len(plotted["tried"]["x"]) == 12
    assert plotted["Pareto front"]["x"] == pytest.approx([1000 / 14, 1200 / 14, 100], rel=1e-4)
    progress = reader.traces("Progress in time")
    assert progress["best so far"]["y"][-1] == pytest.approx(10)
    assert len(progress["failed"]["x"]) == 4


def test_two_tags_are_compared_and_an_unmeasured_one_is_said_to_be(reader):
    page = reader.open(INDEX + fragment("lib", page="compare", to="v2.0", metric="time"))
    with reader.redrawing():
        page.get_by_label("From").fill("v1.0")
        page.keyboard.press("Enter")
    assert "Worse 4 beyond noise and tolerance Better 4" in words(page.locator("#view .tiles"))
    reader.choose("reading", "worse")
    rows = page.locator("#view tbody tr").all_inner_texts()
    assert [row.split()[0] for row in rows] == ["kmeans", "kmeans"]
    reader.open(INDEX + fragment("lib", page="compare", to="v1.1", **{"from": COMMITS[0][:8]}))
    assert words(page.locator(".remark")).startswith(f"v1.1 was not measured. {COMMITS[13][:10]}")


def test_a_culprits_page_says_what_it_changed(reader):
    page = reader.open(INDEX + fragment("lib"))
    reader.click(page.locator(".notice").get_by_role("link", name=COMMITS[CULPRIT][:10]))
    assert page.locator("#view h1").inner_text() == "Gather centroids on rank 0"
    text = words(page.locator("#view"))
    assert "What it changed +30% +26% to +34% kmeans is 30% slower" in text
    assert f"Against {COMMITS[CULPRIT - 1][:10]}, measured before it Worse 4" in text


def test_a_bisections_page_names_the_culprit(reader):
    text = words(reader.open(run_page("lib", "run-40")).locator("#view"))
    assert f"Caused by {COMMITS[CULPRIT][:10]} Gather centroids on rank 0" in text


def test_search_and_filters_survive_a_reload_and_the_back_button(reader):
    page = reader.open(INDEX + fragment("lib"))
    shown = page.locator(".study:visible tbody a")
    page.get_by_label("Search").fill("ROWS strong")
    assert shown.all_inner_texts() == ["kmeans", "cdist", "qr"]
    reader.choose("status", "failing")
    with reader.redrawing():
        page.reload()
    assert shown.all_inner_texts() == ["cdist"]
    with reader.redrawing():
        page.go_back()
    assert shown.all_inner_texts() == ["kmeans", "cdist", "qr"]


def test_the_theme_changes_the_plots_too(reader):
    page = reader.open(benchmark_page("old", "parse"))
    backgrounds = []
    for _ in range(2):
        reader.click(page.locator("#theme"))
        backgrounds.append(page.locator(".plot").evaluate("plot => plot.layout.paper_bgcolor"))
    assert backgrounds == ["#171c24", "#ffffff"]


def test_names_stay_text_on_the_page_and_in_its_downloads(reader):
    page = reader.open(benchmark_page("lib", MARKED_UP_BENCHMARK))
    assert page.locator("#view h1").inner_text() == MARKED_UP_BENCHMARK
    chart = reader.chart("History of time")
    assert MARKUP in words(click_point(chart, "1 node, 1 rank", 27 - NEWEST - 1))
    rows = list(csv.DictReader(download(reader, "History of time", "CSV").splitlines()))
    assert {row["benchmark"] for row in rows} == {f"'{MARKED_UP_BENCHMARK}"}
    assert [row["status"] for row in rows] == ["ok"] * 28 * 4 + ["build failed"]
    assert float(rows[0]["value"]) == pytest.approx(3e-5, rel=0.05)
    picture = ElementTree.fromstring(download(reader, "History of time", "SVG"))
    assert "time (µs)" in "".join(picture.itertext())


def test_a_historys_csv_has_each_failure_once(reader):
    reader.open(benchmark_page("lib", "cdist"))
    rows = list(csv.DictReader(download(reader, "History of time", "CSV").splitlines()))
    points = [(row["commit"], row["nodes"]) for row in rows]
    assert len(points) == len(set(points)) == 28 * 4 + 1
    assert rows[points.index((COMMITS[NEWEST], "8"))]["status"] == "failed"


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        (fragment("nope"), 'no study named "nope"'),
        (fragment("lib", benchmark="nope"), 'no benchmark named "nope"'),
        (fragment("lib", run="nope"), 'no run "nope"'),
        (fragment("lib", page="compare", to="nope"), '"nope" is no commit, tag or date'),
    ],
)
def test_an_address_that_leads_nowhere_says_so(reader, address, complaint):
    assert complaint in words(reader.open(INDEX + address).locator("#view"))


def test_it_works_over_http_in_a_frame_like_airflows_and_offers_the_exports(browser, site):
    root = site.parents[1]
    (root / "frame.html").write_text(
        '<link rel="icon" href="data:,"><iframe width="1100" height="700" src="scalewatch/report/"'
        ' sandbox="allow-scripts allow-same-origin allow-forms allow-downloads"></iframe>'
    )
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        reader = Reader(browser, f"http://127.0.0.1:{server.server_port}/")
        try:
            reader.page.goto(f"{reader.root}frame.html")
            frame = reader.page.frame_locator("iframe")
            frame.get_by_role("link", name="lib regressed").click()
            export = frame.get_by_role("link", name="Parquet").first.evaluate("a => a.href")
            frame.locator(".notice").get_by_role("link", name="qr").click()
            frame.locator("body:not([aria-busy]) .plot svg").first.wait_for()
        finally:
            reader.page.close()
            server.shutdown()
    assert export == f"{reader.root}scalewatch/export?study=lib&table=measurements&format=parquet"
    assert reader.complaints == []
