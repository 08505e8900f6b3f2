"""The bundled study files fit their suites."""

import ast
from pathlib import Path

import pytest
import yaml

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize("name", ["kernels", "training", "heat"])
def test_each_benchmark_gives_its_function_exactly_its_parameters(scalewatch, name):
    folder = BENCHMARKS / name
    assert scalewatch("plan", folder / "study.yaml").code == 0
    suite = ast.parse((folder / "suite.py").read_text(), feature_version=(3, 9))
    functions = {each.name: each for each in suite.body if isinstance(each, ast.FunctionDef)}
    for benchmark in yaml.safe_load((folder / "study.yaml").read_text())["benchmarks"]:
        taken = functions[benchmark["python"].removeprefix("suite.py:")].args.args
        given = (
            benchmark.get("params", {}) | benchmark.get("strong", {}) | benchmark.get("weak", {})
        )
        assert {each.arg for each in taken} == {"benchmark", *given}
