"""The Ginkgo Performance Explorer's scripts, evaluated by the JSONata release that it uses."""

import json
import subprocess

import pytest

from scalewatch.model.home import Home
from scalewatch.report.site import write_site
from scalewatch.store.store import Store
from support.needs import TOOLS, missing, program
from support.report_studies import COMMITS, NEWEST, measured_study, save
from support.rows import measurement

pytestmark = pytest.mark.slow

JSONATA = TOOLS / "node/node_modules/jsonata"
EVALUATE = """
const { script, input } = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(require(process.argv[1])(script).evaluate(input)));
"""
PLOTS = ["time by commit", "speed-up", "parallel efficiency", "energy by node count"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    save(Store(home), "lib", measured_study())
    joules = measurement(None, 5.0, metric="energy", unit="J")
    save(Store(home), "tiny", [measurement(None, 2.0), joules])
    return write_site(home, home.report).parent


def listed(site, folder):
    entries = json.loads((site / folder / "list.json").read_text())
    assert len({entry["name"] for entry in entries}) == len(entries)
    return {entry["name"]: site / folder / entry["file"] for entry in entries}


def chart(site, plot, *names, others=()):
    if not JSONATA.exists():
        missing("jsonata@1.8.4 is not installed")
    assert json.loads((JSONATA / "package.json").read_text())["version"] == "1.8.4"
    data = listed(site, "data")
    chosen = [
        {"name": n, "file": data[n].name, "content": json.loads(data[n].read_text())} for n in names
    ]
    script = listed(site, "plots")[f"scalewatch: {plot}"].read_text()
    request = json.dumps({"script": script, "input": [*others, *chosen]})
    command = [program("node"), "-e", EVALUATE, JSONATA]
    done = subprocess.run(command, input=request, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_speed_up_is_drawn_against_the_size_of_the_placement(site):
    qr = chart(site, "speed-up", "lib: qr")["data"]["datasets"][0]
    assert [point["x"] for point in qr["data"]] == [1, 2, 4, 8]
    assert qr["data"][-1]["y"] == pytest.approx(1 / (0.1 + 0.9 / 8), rel=0.05)


def test_history_keeps_the_order_of_commits_and_leaves_a_gap_for_a_failure(site):
    data = chart(site, "time by commit", "lib: cdist")["data"]
    assert data["labels"][:2] == [commit[:10] for commit in COMMITS[:2]]
    assert data["labels"][-1] == COMMITS[NEWEST][:10]
    assert {len(line["data"]) for line in data["datasets"]} == {len(data["labels"])}
    assert data["datasets"][-1]["data"][-3:] == [pytest.approx(2.55, rel=0.05), None, None]


@pytest.mark.parametrize("plot", PLOTS)
def test_one_file_with_one_point_still_gives_lists(site, plot):
    config = chart(site, plot, "tiny: kmeans")
    (line,) = config["data"]["datasets"]
    assert line["data"] in ([2.0], [{"x": 1, "y": 1}], [{"x": 1, "y": 5}])
    assert isinstance(config["data"].get("labels", []), list)
    assert [len(config["options"]["scales"][axes]) for axes in ("xAxes", "yAxes")] == [1, 1]


@pytest.mark.parametrize("plot", PLOTS)
def test_neither_the_order_of_files_nor_another_tools_file_matters(site, plot):
    foreign = {"name": "SpMV", "file": "spmv.json", "content": [{"rows": 4}]}
    plain = chart(site, plot, "lib: kmeans", "lib: qr")
    assert plain["data"]["datasets"]
    assert chart(site, plot, "lib: qr", "lib: kmeans", others=[foreign]) == plain


def test_a_benchmark_without_energy_gives_an_empty_plot(site):
    assert chart(site, "energy by node count", "lib: qr")["data"]["datasets"] == []
