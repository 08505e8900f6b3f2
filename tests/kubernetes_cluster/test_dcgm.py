"""Energy from a real Prometheus that holds what a DCGM exporter would have given it."""

import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import fmean

import httpx
import pytest
import yaml

from scalewatch.clusters.kubernetes.dcgm import COUNTER, POWER, fill_in_energy
from scalewatch.clusters.kubernetes.remains import Remains
from scalewatch.clusters.submission import JobStatus
from scalewatch.model.placement import Placement
from scalewatch.model.records import Measurement
from scalewatch.probe.results import (
    CaseResult,
    Figure,
    LaunchResult,
    read_cases,
    write_case,
    write_launch,
)
from scalewatch.store.store import Store
from support.jobs import wait_until
from support.kube_node import Image
from support.needs import free_port, program

pytestmark = pytest.mark.slow

BEGAN = int(time.time()) - 7200
START, END = BEGAN + 307, BEGAN + 907
NO_PERMISSION = Figure("energy", None, "J", reason="Insufficient Permissions")


def counter(watts, idle=0):
    """Millijoules of a GPU that idles at 50 W around the window, collected every 30 s."""
    busy = START + idle

    def reading(at):
        at -= (at - BEGAN) % 30
        return 1000 * (50 * (at - BEGAN) + (watts - 50) * (min(max(at, busy), END) - busy))

    return reading


def row(metric, uuid, reading, until=BEGAN + 1200, **labels):
    text = ",".join(f'{name}="{value}"' for name, value in {"UUID": uuid, **labels}.items())
    return [f"{metric}{{{text}}} {reading(at)} {at}" for at in range(BEGAN + 4, until, 15)]


HISTORY = [
    *row(COUNTER, "GPU-1", counter(200), exported_pod="ours", exported_namespace="ns", pod="dcgm"),
    *row(COUNTER, "GPU-2", counter(300), exported_pod="ours", exported_namespace="ns", pod="dcgm"),
    *row(COUNTER, "GPU-3", counter(400), exported_pod="ours", exported_namespace="other"),
    *(
        line
        for slice_id in range(7)
        for line in row(
            COUNTER, "GPU-mig", counter(280), GPU_I_ID=slice_id, pod="sliced", namespace="ns"
        )
    ),
    *row(COUNTER, "GPU-late", counter(400, idle=60)),
    *row(COUNTER, "GPU-reset", lambda at: 1000 * ((at - BEGAN) % 600)),
    *row(COUNTER, "GPU-stuck", lambda at: 0),
    *row(COUNTER, "GPU-gone", counter(200), until=START + 130),
    *row(POWER, "GPU-old", lambda at: 150 if START < at < END else 50),
]


class LiveExporter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(f'{COUNTER}{{UUID="GPU-a0"}} {time.time() * 250_000}\n'.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    (folder / "history").write_text("\n".join([*HISTORY, "# EOF\n"]))
    backfill = ["tsdb", "create-blocks-from", "openmetrics", "history", "data"]
    subprocess.run([program("promtool"), *backfill], cwd=folder, check=True, capture_output=True)
    exporter = ThreadingHTTPServer(("127.0.0.1", 0), LiveExporter)
    threading.Thread(target=exporter.serve_forever, daemon=True).start()
    targets = [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]
    scrape = {"job_name": "dcgm", "scrape_interval": "1s", "static_configs": targets}
    (folder / "config.yaml").write_text(yaml.safe_dump({"scrape_configs": [scrape]}))
    flags = ["--config.file=config.yaml", "--storage.tsdb.path=data"]
    server = subprocess.Popen(
        [program("prometheus"), *flags, f"--web.listen-address={address}"],
        cwd=folder,
        stderr=subprocess.DEVNULL,
    )

    def scrapes():
        with suppress(httpx.HTTPError):
            answer = httpx.get(f"http://{address}/api/v1/query?query=up").raise_for_status()
            return answer.json()["data"]["result"]

    try:
        wait_until(scrapes)
        yield f"http://{address}"
    finally:
        server.kill()
        server.wait()
        exporter.shutdown()
        exporter.server_close()


@pytest.fixture
def filled(make_job, prometheus):
    """The figures of a case of 2 s per call, after DCGM has been asked."""

    def fill(
        uuids,
        *,
        known=(NO_PERMISSION,),
        end=END,
        timed=1,
        pod="ours",
        server=(),
        times=(2, 2),
        **placement,
    ):
        settings = {"url": prometheus, **dict(server)}
        cluster = {"scheduler": "kubernetes", "image": "any", "prometheus": settings}
        job = make_job("true", cluster, Placement(**{"device": "cuda"} | placement))
        folder = job.folder / "results/launch"
        figures = [Figure("time", 2, "s", samples=list(times)), *known]
        calls = round(timed * (end - START) / fmean(times)) * job.placement.copies
        case = CaseResult(0, "ok", figures=figures, window=[START, end], calls=calls)
        write_case(folder, 0, case)
        write_launch(folder, LaunchResult(START, end, None, None, {"gpu_uuids": uuids}))
        remains = Remains(status=JobStatus(state="completed"), namespace="ns", pods=[pod])
        for _ in range(2):  # A fetch may be repeated.
            fill_in_energy(job, job.cluster.prometheus, remains)
        return {figure.metric: figure for figure in read_cases(folder)[0].figures}

    return fill


@pytest.mark.parametrize("uuids", ["GPU-1,GPU-2", "0,1"], ids=["by UUID", "by pod"])
def test_only_the_jobs_own_gpus_count_and_only_while_they_are_timed(filled, uuids):
    energy = filled(uuids, devices_per_node=2)["energy"]
    assert energy.value == pytest.approx((200 + 300) * 2)
    assert (energy.source, energy.components, energy.shared) == ("dcgm", "gpu", False)


@pytest.mark.parametrize("uuids", ["GPU-mig", "0"], ids=["by UUID", "by pod"])
def test_a_gpu_of_seven_slices_counts_once(filled, uuids):
    figures = filled(uuids, pod="sliced", device="mig-1g.5gb", devices_per_node=1, copies=7)
    assert figures["energy"].value == pytest.approx(280 * 2 / 7)
    assert figures["energy"].shared


def test_rounds_with_long_set_ups_between_them_get_no_energy(filled):
    energy = filled("GPU-1", timed=0.5)["energy"]
    assert (energy.value, "untimed work" in energy.reason) == (None, True)


def test_power_is_used_where_there_is_no_counter(filled):
    assert filled("GPU-old")["energy"].value == pytest.approx(300)


def test_the_probes_own_figures_stay(filled):
    own = Figure("energy", 5, "J", source="nvml")
    assert filled("GPU-1", known=[own])["energy"] == own
    cpu = Figure("energy_cpu", 30, "J", source="rapl", components="cpu")
    total = filled("GPU-1", known=[NO_PERMISSION, cpu])["energy"]
    assert (total.value, total.components) == (pytest.approx(430), "cpu+gpu")


@pytest.mark.parametrize(
    ("uuids", "options", "reason"),
    [
        ("GPU-1", {"end": START + 100}, "took 100 s, and readings every 30 s need 150 s"),
        ("GPU-1,GPU-9", {}, "has 1 of the 2 GPUs"),
        ("GPU-9", {}, "no readings"),
        ("GPU-reset", {}, "was reset"),
        ("GPU-stuck", {}, "stands still"),
        ("GPU-gone", {}, "cover too little"),
        ("GPU-late", {"times": [600]}, "the power in the rest may differ"),
        ("GPU-late", {"times": [62] + [2] * 269}, "the power in the rest may differ"),
        ("GPU-1", {"server": {"token_env": "NO_SUCH_TOKEN"}}, "NO_SUCH_TOKEN is not set"),
    ],
)
def test_what_cannot_be_measured_is_null_with_the_reason(filled, uuids, options, reason):
    figures = filled(uuids, **options)
    assert (figures["energy"].value, figures["time"].value) == (None, 2)
    assert figures["energy"].reason.startswith("Insufficient Permissions; DCGM: ")
    assert figures["energy"].reason.count(reason) == 1


def test_a_prometheus_that_is_down_costs_only_the_energy(filled):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"cannot ask {url}" in filled("GPU-1", server={"url": url})["energy"].reason


@pytest.mark.usefixtures("quick_pace")
def test_a_pod_that_may_not_read_its_gpu_gets_its_energy_stored(
    kubernetes, prometheus, nvml, nvml_library, scalewatch, home, tmp_path
):
    nvml.set(nvmlDeviceGetTotalEnergyConsumption=4, nvmlDeviceGetPowerUsage=4)
    folders = {str(folder): folder for folder in (nvml.folder, nvml_library)}
    kubernetes.nodes.images["registry.test/gpu"] = Image(nvml.env, folders)
    source = {"url": prometheus, "interval": 1}
    study = {
        "name": "dcgm",
        "cluster": kubernetes.cluster(image="registry.test/gpu", prometheus=source),
        "matrix": {"device": "cuda"},
        "benchmarks": [{"name": "wait", "python": "suite.py:wait", "rounds": 20, "warmup": 0}],
    }
    (tmp_path / "study").mkdir()
    (tmp_path / "study/suite.py").write_text(
        "import time\ndef wait(benchmark): benchmark(time.sleep, 0.5)"
    )
    (tmp_path / "study/study.yaml").write_text(yaml.safe_dump(study))
    with kubernetes.nodes.extra("gpu", devices={"nvidia.com/gpu": "1"}):
        done = scalewatch("run", tmp_path / "study/study.yaml", "--no-report")

    assert done.code == 0, done
    rows = {row.metric: row for row in Store(home).records(Measurement, "dcgm")}
    assert rows["energy"].source == "dcgm", rows["energy"].error
    assert rows["power"].value == pytest.approx(250, rel=0.25)
