"""One site for the tests in a browser. `reader` fails on a console error or an outside request."""

from dataclasses import replace

import pytest

from scalewatch.model.home import Home
from scalewatch.report.site import write_site
from scalewatch.store.store import Store
from scalewatch.study.links import INDEX
from support import large_studies as large
from support import report_studies as studies
from support.awkward_study import awkward_study
from support.browser import Reader, chromium
from support.report_studies import COMMITS, CULPRIT, save
from support.rows import day


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    bisection = studies.run(40, COMMITS[CULPRIT], kind="bisect", started_at=day(CULPRIT + 0.5))
    save(Store(home), "lib", [*studies.measured_study(), bisection])
    save(Store(home), "gpus", studies.gpu_study() + studies.tuning_run())
    save(Store(home), "old", studies.imported_study())
    late = studies.finding("regression", "open", benchmark="parse", commit="1.9", culprits=())
    save(Store(home), "long", [replace(late, placements=("1 node, 1 rank, cpu",))])
    save(Store(home), "long", studies.imported_study(levels=(1.0, *[1.5] * 30)))
    save(Store(home), "big", large.long_history())
    save(Store(home), "machines", large.many_machines())
    save(Store(home), "variants", large.variant_study())
    save(Store(home), "bisected", large.bisected_study())
    save(Store(home), "awkward", awkward_study())
    return write_site(home, home.path / "www/scalewatch/report").parent


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser, site):
    """Shared, because loading plotly takes longer than most of these tests."""
    return Reader(browser, f"{site.as_uri()}/", viewport={"width": 1280, "height": 1000})


@pytest.fixture
def reader(tab):
    tab.open(INDEX + "#start=")
    tab.complaints.clear()
    yield tab
    assert tab.complaints == []
