"""asv suites in the probe."""

import json

import pytest

from support.probe_jobs import ProbeJob, figures, python39

SUITE = """
    import os, time
    from asv_runner.benchmarks.mark import SkipNotImplemented

    class Lists:
        params = [[1, 2], ["a"]]
        param_names = ["size", "kind"]
        repeat = 3
        warmup_time = 0

        def setup_cache(self):
            open("made", "x").close()
            return os.getpid()

        def setup(self, cache, size, kind):
            if size == 2:
                raise NotImplementedError
            assert cache != os.getpid() and os.path.exists("made")
            self.items = [0]

        def time_pop(self, cache, size, kind):
            self.items.pop()

    def time_by_own_clock(): pass
    ticks = iter(range(10**9))
    time_by_own_clock.timer = lambda: next(ticks)
    time_by_own_clock.number = 4

    def time_hangs(): time.sleep(100)
    time_hangs.timeout = 0.2

    def time_skips(): raise SkipNotImplemented("not here")
    def timeraw_import(): return "import json"
    timeraw_import.repeat = timeraw_import.number = 1
    def mem_bytes(): return bytearray(1_000_000)
    def peakmem_bytes(): b"x" * 200_000_000
    def track_answer(): return 42
    track_answer.unit = "ms"
    track_answer.version = "mine"
"""


def run(folder, *asked, selector=None, **settings):
    job = ProbeJob(folder, **settings)
    job.write("suite/one.py", SUITE)
    job.write("suite/two.py", "import not_installed")
    job.add("asv", "suite", "[]", json.dumps(asked), selector=selector)
    return {case.selector or case.name: case for case in job.run()}


def test_every_type_of_benchmark_runs_on_a_bare_python(tmp_path):
    cases = run(tmp_path, python=python39())
    assert {name: case.status for name, case in cases.items() if case.status != "ok"} == {
        "two": "failed",
        "one.Lists.time_pop(2, 'a')": "skipped",
        "one.time_skips": "skipped",
        "one.time_hangs": "timeout",
    }
    assert len(figures(cases["one.Lists.time_pop(1, 'a')"])["time"].samples) == 3
    assert figures(cases["one.time_by_own_clock"])["time"].value == pytest.approx(0.25, rel=0.05)
    assert list(figures(cases["one.timeraw_import"])) == ["time"]
    assert figures(cases["one.mem_bytes"])["asv"].value == pytest.approx(1e6, rel=0.01)
    assert figures(cases["one.peakmem_bytes"])["memory"].value > 2e8
    tracked = cases["one.track_answer"]
    assert (figures(tracked)["asv"].value, tracked.version) == (42, "mine")


def test_a_chosen_class_runs_on_two_ranks_whatever_other_modules_lack(tmp_path):
    cases = run(tmp_path, "Lists", ranks_per_node=2)
    assert [case.status for case in cases.values()] == ["ok", "skipped"]
    assert len(figures(cases["one.Lists.time_pop(1, 'a')"])["time"].rank_values) == 2


def test_one_case_is_launched_alone(tmp_path):
    [case] = run(tmp_path, selector="one.Lists.time_pop(1, 'a')").values()
    assert (case.status, case.params) == ("ok", {"size": "1", "kind": "'a'"})
