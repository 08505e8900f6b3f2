"""An explained finding in a real browser."""

import json

import pytest

from scalewatch.report.pages import explanation
from scalewatch.report.site import write_site
from support.browser import Reader, chromium

pytestmark = pytest.mark.slow

RELEASED = "benchmark case placement basePlacement commit base splits traffic notes"
RELEASED_CAUSE = "kind function file line inside ranks seconds share changed_lines"


def test_a_finding_leads_to_its_causes_flames_ranks_and_a_file_for_speedscope(simulated, tmp_path):
    name = "<i>solve</i>"
    simulated.study |= {"explain": True, "matrix": {"ranks_per_node": 2}}
    simulated.study["benchmarks"] = [simulated.benchmark(name, name="solve")]
    simulated.with_history()
    slow = simulated.commit(**{name: 1.5})
    simulated.cluster.kernels = lambda call: {"add<i>": [1, 0.02 if call.commit == slow else 0.01]}
    simulated.run()
    site = write_site(simulated.home, tmp_path / "site").parent

    with chromium() as browser:
        reader = Reader(browser, f"{site.as_uri()}/")
        page = reader.open()
        reader.click(page.get_by_role("link", name="See the profile"))
        assert f"computes 250 ms more in {name}" in page.locator(".sentence").inner_text()
        assert "+250\xa0ms" in page.locator("#view tbody tr").first.inner_text()
        assert page.locator(".split").count() == 4
        kernel = page.get_by_role("row").filter(has_text="add<i>")
        assert kernel.inner_text().split()[3:] == ["10.0", "ms", "20.0", "ms"]
        assert reader.barriers() == {}

        page.locator(".flames button", has_text=name).click()
        assert "500\xa0ms before, 750\xa0ms after" in page.locator(".flame-readout").inner_text()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download for speedscope").click()
        saved = json.loads(download.value.path().read_text())

        reader.click(page.get_by_role("link", name="Run and logs"))
        assert page.get_by_role("heading", name="Where the time went").is_visible()
    assert reader.complaints == []
    assert [sum(each["weights"]) for each in saved["profiles"]] == [0.5, 0.75]
    frames = [saved["shared"]["frames"][at]["name"] for at in saved["profiles"][0]["samples"][0]]
    assert frames == ["step (costs.sh)", f"{name} (costs.sh)"]


def test_an_explanation_opens_as_another_home_published_it_with_release_0_2(
    simulated, tmp_path, monkeypatch
):
    def as_released(row):
        page = details(row)
        causes = [{key: each[key] for key in RELEASED_CAUSE.split()} for each in page["causes"]]
        kept = {key: page[key] for key in RELEASED.split()}
        return kept | {"seconds": page["whole"], "causes": causes}

    details = explanation._details
    monkeypatch.setattr(explanation, "_details", as_released)
    simulated.study["explain"] = True
    simulated.with_history()
    simulated.commit(solve=1.5)
    simulated.run()
    site = write_site(simulated.home, tmp_path / "site").parent

    with chromium() as browser:
        reader = Reader(browser, f"{site.as_uri()}/")
        page = reader.open()
        reader.click(page.get_by_role("link", name="See the profile"))
        assert page.locator(".split").count() == 2
        assert "+500\xa0ms" in page.locator("#view tbody tr").first.inner_text()
    assert reader.complaints == []
