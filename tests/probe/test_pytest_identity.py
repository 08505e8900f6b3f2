"""Which tests of a suite are measured, and the keys that they get."""

from functools import partial

import numpy as np
import pytest

from scalewatch.probe.parameters import id_of, is_lasting
from support.probe_jobs import ProbeJob, figures


@pytest.fixture
def job(tmp_path):
    return ProbeJob(tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


class Grid:
    def __init__(self, cells):
        self.cells = cells


def with_middle(value):
    array = np.zeros(5000)
    array[2500] = value
    return array


@pytest.mark.parametrize(
    "make",
    [
        np.int64,
        Grid,
        with_middle,
        lambda n: {"grid": Grid(n)},
        lambda n: {Grid(n), Grid(5)},
        lambda n: [0] * 100 + [n],
        lambda n: partial(pow, n),
        lambda n: lambda: n,
        lambda n: eval(f"lambda: [x + {n} for x in ()]"),
        lambda n: f"{object()} {n}",
    ],
)
def test_an_id_follows_a_value_and_not_its_address(make):
    first, same, other = make(1), make(1), make(2)
    assert id_of({"x": first}) == id_of({"x": same}) != id_of({"x": other})
    assert len(id_of({"x": first})) <= 60


def test_ids_that_name_their_values_are_kept():
    assert is_lasting("min-0.5", {"f": min, "x": np.float64(0.5)})
    assert is_lasting("small", {"grid": Grid(1)})
    assert is_lasting("v1", {"v": "v1"})
    assert not is_lasting("5-grid0", {"n": 5, "grid": Grid(1)})
    assert not is_lasting("sum1", {"f": sum})


@pytest.mark.slow
def test_a_case_is_known_by_its_values_or_else_by_their_shape(job):
    job.write(
        "test_a.py",
        """
        import numpy, pytest

        class Grid:
            def __init__(self):
                self.cells = 4

        @pytest.mark.parametrize("n", [numpy.int64(50)])
        def test_scalar(benchmark, n): benchmark(int)

        @pytest.mark.parametrize("grid", [Grid()], ids=repr)
        def test_address(benchmark, grid): benchmark(int)

        @pytest.mark.parametrize("data", [numpy.random.default_rng().random(3)])
        def test_random(benchmark, data): benchmark(int)
        """,
    )
    cases = job.add("pytest", "test_a.py", rounds=1).run()
    assert [(case.status, case.params) for case in cases] == [
        ("ok", {"n": 50}),
        ("ok", {"id": "Grid{'cells': 4}"}),
        ("ok", {"id": "ndarray 3 float64"}),
    ]
    again = job.add("pytest", "test_a.py", rounds=1, selector=cases[2].selector).run()[-1]
    assert (again.status, again.params) == ("ok", cases[2].params)


@pytest.mark.slow
def test_a_marked_test_is_measured_or_named_as_left_out(job):
    job.write("pytest.ini", "[pytest]\naddopts = -k 'not unwanted'")
    job.write(
        "test_a.py",
        """
        import asyncio, time, unittest, pytest
        pytestmark = pytest.mark.benchmark

        def test_plain(tmp_path): time.sleep(0.01)
        async def test_async(): await asyncio.sleep(0.01)
        def test_codspeed(codspeed_benchmark): codspeed_benchmark(time.sleep, 0.01)
        def test_unwanted(): ...

        class TestOld(unittest.TestCase):
            def test_method(self): time.sleep(0.01)
        """,
    )
    unwanted, *cases = job.add("pytest", "test_a.py", rounds=1).run()
    assert (unwanted.name, unwanted.status) == ("test_unwanted", "skipped")
    assert [figures(case)["time"].value >= 0.01 for case in cases] == [True] * 4
