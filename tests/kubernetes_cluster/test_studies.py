"""Whole studies on Kubernetes, from the study file to stored measurements."""

import threading

import pytest
import yaml

from scalewatch.model.records import JobRecord, LaunchRecord, Measurement
from scalewatch.store.store import Store
from support.jobs import wait_until
from support.kube import CORE, EXAMPLE
from support.kube_node import Image
from support.probe_jobs import python39
from support.repository import Repository

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace", "nothing_left_behind")]

SUITE = """
import os, signal, socket, time

def uneven(benchmark):
    benchmark(time.sleep, 0.2 if benchmark.comm.rank == benchmark.comm.size - 1 else 0.01)
    nodes = benchmark.comm.allgather(os.environ["SCALEWATCH_NODE"])
    benchmark.record("nodes", len(set(nodes)))

def raises(benchmark):
    if benchmark.comm.rank == 3:
        raise ValueError("only here")
    benchmark(int)

def crashes(benchmark):
    if benchmark.comm.rank == 2:
        os.kill(os.getpid(), signal.SIGSEGV)
    benchmark(int)

def hangs(benchmark):
    benchmark(time.sleep, 600 * (benchmark.comm.rank == 3))

def wants_mpi(benchmark):
    benchmark.comm.Allreduce

def imports(benchmark):
    import mylib
    benchmark(int)
    benchmark.record("version", min(benchmark.comm.allgather(mylib.VERSION)))

def torch_sum(benchmark):
    import torch, torch.distributed as dist
    address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # As with env://, except that torch would listen on every interface.
    listener = None if rank else socket.create_server((address, port)).detach()
    store = dist.TCPStore(address, port, size, rank == 0, master_listen_fd=listener)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=size)
    def total():
        value = torch.tensor([rank + 1.0])
        dist.all_reduce(value)
        return value.item()
    benchmark.record("total", benchmark(total))
    dist.destroy_process_group()

def mpi_sum(benchmark):
    benchmark.record("total", benchmark(benchmark.comm.allreduce, benchmark.comm.rank + 1))

def stays(benchmark):
    if os.environ["SCALEWATCH_JOB_ID"].endswith("1") and benchmark.comm.rank:
        open("/dev/shm/staying", "w").close()
        time.sleep(600)
    benchmark(int)
"""


@pytest.fixture
def study(tmp_path, kubernetes):
    def write(functions, cluster=(), **keys):
        listed = [
            {"name": name, "python": f"suite.py:{name}", "rounds": 2, "warmup": 0, **settings}
            for name, settings in functions.items()
        ]
        content = {"name": "pods", "cluster": kubernetes.cluster(**dict(cluster))}
        folder = tmp_path / "study"
        folder.mkdir()
        (folder / "suite.py").write_text(SUITE)
        (folder / "study.yaml").write_text(yaml.safe_dump(content | {"benchmarks": listed} | keys))
        return folder / "study.yaml"

    return write


def stored(home, study="pods", **equal):
    rows = Store(home).records(Measurement, study, **equal)
    return {(row.benchmark, row.metric): row for row in rows}


def test_two_pods_are_one_run_and_a_fault_on_any_rank_costs_one_case(
    kubernetes, study, scalewatch, home, tmp_path
):
    python = python39()
    prefix = python.rpartition("/bin/")[0]
    kubernetes.nodes.images["registry.test/3.9"] = Image(folders={prefix: prefix})
    library = Repository(tmp_path / "library")
    library.commit("First", {"mylib.py": "VERSION = 7"})
    names = ["raises", "crashes", "hangs", "wants_mpi", "uneven", "imports"]
    file = study(
        {name: {"timeout": 15 if name == "hangs" else 120} for name in names},
        {"image": "registry.test/3.9", "python": python},
        matrix={"nodes": 2, "ranks_per_node": 2},
        source={"repository": str(library.path)},
    )

    assert scalewatch("run", file, "--no-report").code == 3

    rows = stored(home)
    assert rows["raises", "time"].error.startswith("ValueError: only here (on rank 3)")
    assert rows["crashes", "time"].error.startswith("a rank crashed: Segmentation fault")
    assert rows["hangs", "time"].status == "timeout"
    assert "set cluster.launcher to mpiexec" in rows["wants_mpi", "time"].error
    uneven = rows["uneven", "time"]
    assert uneven.value >= uneven.rank_values[3] >= 0.2
    assert (len(uneven.rank_values), rows["uneven", "nodes"].value) == (4, 2)
    assert rows["imports", "version"].value == 7


def test_torch_distributed_meets_across_pods(study, scalewatch, home):
    file = study({"torch_sum": {}}, {"env": {"GLOO_SOCKET_IFNAME": "lo"}}, matrix={"nodes": 2})
    done = scalewatch("run", file, "--no-report")
    assert done.code == 0, done
    assert stored(home)["torch_sum", "total"].value == 3


def test_mpiexec_works_within_one_pod(study, scalewatch, home):
    file = study({"mpi_sum": {}}, {"launcher": "mpiexec"}, matrix={"ranks_per_node": 2})
    done = scalewatch("run", file, "--no-report")
    assert done.code == 0, done
    assert stored(home)["mpi_sum", "total"].value == 3


def test_losing_a_pod_in_a_launch_repeats_only_that_launch(kubernetes, study, scalewatch, home):
    def evict():
        marks = kubernetes.folder.glob
        [mark] = wait_until(lambda: list(marks(f"pods/{home.job_prefix}*/shm/staying")))
        kubernetes.nodes.pods[mark.parents[1].name].evict("The node is being drained.")

    evicting = threading.Thread(target=evict)
    evicting.start()
    file = study({"uneven": {}, "stays": {}}, matrix={"nodes": 2})
    done = scalewatch("run", file, "--no-report")
    evicting.join()

    assert done.code == 0, done
    jobs = Store(home).records(JobRecord, "pods")
    assert sorted(job.state for job in jobs) == ["completed", "preempted"]
    assert len({launch.job for launch in Store(home).records(LaunchRecord, "pods")}) == 2
    assert stored(home)["stays", "time"].status == "ok"


def test_two_commits_take_turns_in_one_pod_each_in_its_own_image(
    kubernetes, study, scalewatch, home, tmp_path
):
    library = Repository(tmp_path / "library")
    commits = [library.commit(f"Version {version}", {"a": str(version)}) for version in (1, 2)]
    for seconds, commit in enumerate(commits, 1):
        kubernetes.nodes.images[f"registry.test/lib:{commit}"] = Image(env={"COST": str(seconds)})
    printed = {"time": {"pattern": r"took (\S+)"}, "memory": {"alert": False}}
    solve = {"name": "solve", "command": ["sh", "-c", "echo took $COST"], "rounds": 1, "warmup": 0}
    file = study(
        {},
        {"image": "registry.test/lib:{commit}"},
        source={"repository": str(library.path)},
        benchmarks=[solve | {"metrics": printed}],
    )

    done = scalewatch("compare", file, *commits, "--json", "--no-report")

    assert done.code == 1, done
    assert [row["ratio"] for row in done.json if row["metric"] == "time"] == [pytest.approx(2)]
    assert len(Store(home).records(JobRecord, "pods")) == 2


TRAINING = """
import json, os, sys, time

assert os.listdir(sys.argv[sys.argv.index("--data") + 1]) == ["images"]
assert int(os.environ["LOCAL_RANK"]) < len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
time.sleep(3)
ranks = int(os.environ["WORLD_SIZE"])

def log(milliseconds, key, value=None, **metadata):
    event = {"time_ms": 10**12 + milliseconds, "key": key, "value": value, "metadata": metadata}
    print(":::MLLOG", json.dumps(event))

if os.environ["RANK"] == "0":
    log(0, "run_start")
    print(f"Iteration: 20, Average Loss: 0.4, avg. samples / sec: {1000.5 * ranks}")
    log(1, "eval_accuracy", 0.231)
    log(4_000_000 // ranks, "run_stop", status="success")
"""


@pytest.fixture
def coco(kubernetes, tmp_path):
    (tmp_path / "coco/coco2017/images").mkdir(parents=True)
    size, modes = {"storage": "1Gi"}, ["ReadOnlyMany"]
    volume = {"capacity": size, "accessModes": modes, "hostPath": {"path": str(tmp_path / "coco")}}
    claim = {"resources": {"requests": size}, "accessModes": modes}
    named = {"metadata": {"name": "coco"}}
    with (
        kubernetes.having("/api/v1/persistentvolumes", named | {"spec": volume}),
        kubernetes.having(f"{CORE}/persistentvolumeclaims", named | {"spec": claim}),
    ):
        yield


@pytest.mark.usefixtures("coco")
def test_the_mlperf_example_compares_gpus_and_slices(
    kubernetes, dgx, nvml, nvml_library, scalewatch, home, tmp_path
):
    """With a program that prints what SSD's training does, at two of the study's placements."""
    example = yaml.safe_load((EXAMPLE / "study.yaml").read_text())
    cluster = example["cluster"]
    del cluster["prometheus"], cluster["python"]
    cluster["kubeconfig"] = str(kubernetes.kubeconfig)
    example["matrix"]["devices_per_node"] = 2
    del example["benchmarks"][0]["matrix"]["include"][1:]
    (tmp_path / "study").mkdir()
    (tmp_path / "study/study.yaml").write_text(yaml.safe_dump(example))
    (tmp_path / "train.py").write_text(TRAINING)
    folders = {str(folder): folder for folder in (nvml.folder, nvml_library)}
    folders["/workspace/single_stage_detector/train.py"] = tmp_path / "train.py"
    kubernetes.nodes.images[cluster["image"]] = Image(nvml.env, folders, is_root=True)
    nvml.set(gpus=2)
    stop = threading.Event()

    def manage_mig():
        while not stop.wait(0.2):
            if (labels := dgx.labels())[dgx.STATE] == "pending":
                sliced = labels[dgx.LAYOUT] != "all-disabled"
                nvml.set(gpus=1 if sliced else 2, slices=7 * sliced)
                dgx.apply_layout()

    manager = threading.Thread(target=manage_mig)
    manager.start()
    try:
        done = scalewatch("run", tmp_path / "study/study.yaml", "--no-report")
    finally:
        stop.set()
        manager.join()

    assert done.code == 0, done
    whole = stored(home, "mlperf_ssd", device="cuda")
    assert whole["to_target::mlperf", "time"].value == 2000
    assert whole["to_target", "accuracy"].value == 0.231
    assert whole["epoch", "joint_images_per_second"].value == 2001
    assert whole["epoch", "power"].value == pytest.approx(500, rel=0.25)
    slices = stored(home, "mlperf_ssd", device="mig-1g.5gb")
    assert len(slices["epoch", "copy_time"].samples) == 7
    assert slices["epoch", "joint_images_per_second"].value == 7 * 1000.5
    assert slices["epoch", "power"].value == pytest.approx(250, rel=0.25)
    assert slices["epoch", "images_per_joule"].value == 117266 / slices["epoch", "energy"].value
    assert dgx.labels()[dgx.LAYOUT] == "all-disabled"


def test_doctor_tries_two_pods(study, scalewatch):
    done = scalewatch("doctor", study({"uneven": {}}, matrix={"nodes": [1, 2]}))
    assert done.code == 0, done
    assert "`podrun` starts 2 ranks on 2 nodes" in done.out
