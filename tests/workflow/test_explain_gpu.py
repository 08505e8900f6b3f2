"""An explanation of torch's work on a real GPU, through the command."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.repository import Repository

pytestmark = pytest.mark.gpu

# A GPU machine may have only the checkout on its path, and no installed command.
MAIN = "from scalewatch.cli.main import main; main()"
SUITE = """
import torch, lib
def step(benchmark):
    benchmark(lib.step, torch.rand(4096, 4096, device=benchmark.device))
"""
MORE_PRODUCTS = "def step(a):\n    for _ in range({}):\n        b = a @ a\n    return b + 1\n"
OTHER_TYPE = "def step(a):\n    a = a.{}()\n    return (a @ a).sum().item()\n"


def explained(folder, before, after):
    if not shutil.which("nvidia-smi"):
        pytest.skip("there is no NVIDIA GPU")
    repository = Repository(folder / "library")
    commits = [repository.commit(files={"lib.py": text}) for text in (before, after)]
    study = {
        "name": "lib",
        "source": {"repository": str(repository.path)},
        "matrix": {"device": "cuda", "ranks_per_node": 1},
        "benchmarks": [{"name": "step", "python": "suite.py:step"}],
    }
    (folder / "study").mkdir()
    (folder / "study" / "suite.py").write_text(SUITE)
    (folder / "study" / "study.yaml").write_text(json.dumps(study))
    command = [sys.executable, "-c", MAIN, "explain", folder / "study", *commits, "--json"]
    home = {"SCALEWATCH_HOME": str(folder / "home")}
    (row,) = json.loads(subprocess.check_output(command, env=os.environ | home))
    return row


def test_a_kernel_that_nobody_waits_for_is_named_and_counted(tmp_path):
    row = explained(tmp_path, MORE_PRODUCTS.format(2), MORE_PRODUCTS.format(12))
    first = row["kernels"][0]
    assert first["runs"] == pytest.approx([2, 12])
    assert first["seconds"] == pytest.approx([row["old_seconds"], row["new_seconds"]], rel=0.2)
    assert "the GPU works" in row["summary"] and "12 times in place of twice" in row["summary"]


def test_another_kernel_is_told_beside_the_edit_that_waits_for_it(tmp_path):
    row = explained(tmp_path, OTHER_TYPE.format("half"), OTHER_TYPE.format("float"))
    assert row["kernels"][0]["runs"] == pytest.approx([0, 1])
    assert row["origin"]["function"] == "step" and row["summary"].endswith("which is new.")
