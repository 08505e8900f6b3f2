"""Notes on the history plots, in the browser and in files."""

import pytest

from scalewatch.study.links import benchmark_page
from support.browser import Reader

pytestmark = pytest.mark.slow

NOTE = "<i>MPI</i> $5$"


def test_a_note_is_drawn_as_text_on_the_site_and_in_a_plot_file(simulated, browser, tmp_path):
    commits = simulated.with_history()
    simulated.scalewatch("note", simulated.file, NOTE, "--commit", commits[2])

    reader = Reader(browser, f"{simulated.home.report.as_uri()}/")
    page = reader.open(benchmark_page("lib", "solve"))
    page.locator(".annotation-text", has_text=NOTE).first.wait_for()
    assert reader.complaints == []
    page.close()

    assert simulated.scalewatch("plot", "history", "--out", tmp_path / "history.svg").code == 0
    assert "&lt;i&gt;MPI&lt;/i&gt; $5$" in (tmp_path / "history.svg").read_text()
