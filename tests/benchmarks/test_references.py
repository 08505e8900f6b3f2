"""The bundled workloads, under real mpiexec, against single-process references."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.needs import program

pytestmark = pytest.mark.slow

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
MODELS = ["image", "audio", "text", "clicks"]


def call_once(suite, calls, ranks, out):
    """For each label, what each rank saw."""
    import torch

    script = Path(__file__).with_name("call_once.py")
    arguments = [sys.executable, script, BENCHMARKS / suite, json.dumps(calls), out]
    subprocess.run(
        [program("mpiexec"), "-n", str(ranks), *arguments],
        env={**os.environ, "OMP_NUM_THREADS": "1", "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"},
        check=True,
        timeout=600,
    )
    seen = [torch.load(out / f"{rank}.pt") for rank in range(ranks)]
    return {label: [each[label] for each in seen] for label in calls}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    # Three ranks and sizes that they do not divide, so that the blocks differ.
    calls = {
        "kmeans": {"rows": 500, "clusters": 5},
        "distances": {"rows": 50},
        "qr": {"rows": 100, "columns": 7},
        "matmul": {"size": 20},
        "allreduce": {"elements": 9},
    }
    labelled = {name: (name, params) for name, params in calls.items()}
    return call_once("kernels", labelled, 3, tmp_path_factory.mktemp("kernels"))


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    calls = {name: ("train", {"model": name, "samples": 8192, "batch": 128}) for name in MODELS}
    return call_once("training", calls, 2, tmp_path_factory.mktemp("training"))


def whole_input(ranks, position=0):
    return np.concatenate([rank["inputs"][position].numpy() for rank in ranks]).astype(float)


def whole_result(ranks):
    return np.concatenate([rank["result"].numpy() for rank in ranks])


def test_the_ranks_hold_the_rows_of_one_seeded_matrix(kernels):
    expected = np.random.default_rng(0).random((100, 7))
    assert whole_input(kernels["qr"]) == pytest.approx(expected)


def test_kmeans_agrees_with_scipy(kernels):
    from scipy.cluster.vq import kmeans2, vq

    points = whole_input(kernels["kmeans"])
    start = kernels["kmeans"][0]["inputs"][1].numpy().astype(float)
    centres, _ = kmeans2(points, start, iter=10, minit="matrix")
    for rank in kernels["kmeans"]:
        assert rank["result"][0].numpy() == pytest.approx(centres, abs=1e-5)
        assert rank["inertia"] == pytest.approx((vq(points, centres)[1] ** 2).sum(), rel=1e-5)


def test_ring_distances_are_those_between_all_points(kernels):
    points = whole_input(kernels["distances"])
    expected = np.linalg.norm(points[:, None] - points, axis=2)
    assert whole_result(kernels["distances"]) == pytest.approx(expected, abs=1e-5)


def test_tall_skinny_qr_agrees_with_numpy_up_to_signs(kernels):
    expected_q, expected_r = np.linalg.qr(whole_input(kernels["qr"]))
    q = np.concatenate([rank["result"][0].numpy() for rank in kernels["qr"]])
    r = kernels["qr"][-1]["result"][1].numpy()
    signs = np.sign(np.diag(r) * np.diag(expected_r))
    assert q * signs == pytest.approx(expected_q, abs=1e-5)
    assert r * signs[:, None] == pytest.approx(expected_r, abs=1e-5)


def test_matmul_gives_the_whole_product(kernels):
    expected = whole_input(kernels["matmul"], 0) @ whole_input(kernels["matmul"], 1)
    assert whole_result(kernels["matmul"]) == pytest.approx(expected, rel=1e-5)


def test_allreduce_sums_over_the_ranks_and_leaves_its_input_alone(kernels):
    assert whole_result(kernels["allreduce"]).tolist() == [3] * 27
    assert whole_input(kernels["allreduce"]).tolist() == [1] * 27


@pytest.mark.parametrize("name", MODELS)
def test_two_ranks_learn_what_a_plain_training_loop_does(training, name):
    import torch
    from torch.nn.functional import cross_entropy

    torch.manual_seed(0)
    tasks = runpy.run_path(BENCHMARKS / "training" / "tasks.py")["TASKS"]
    model, inputs, labels = tasks[name](8192 + 1024)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for start in range(0, 8192, 128):
        optimizer.zero_grad()
        cross_entropy(model(inputs[start : start + 128]), labels[start : start + 128]).backward()
        optimizer.step()
    with torch.no_grad():
        losses = cross_entropy(model(inputs), labels, reduction="none")
        accuracy = (model(inputs[8192:]).argmax(dim=1) == labels[8192:]).float().mean().item()

    for rank in training[name]:
        assert rank["training_loss"] == pytest.approx(losses[:8192].mean().item(), rel=0.01)
        assert rank["validation_loss"] == pytest.approx(losses[8192:].mean().item(), rel=0.01)
        assert rank["accuracy"] == pytest.approx(accuracy, abs=0.01)
    assert 0.7 < accuracy < 1
