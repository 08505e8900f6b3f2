"""An asv suite in a study, beside its imported history."""

import json

import pytest

from scalewatch.model.home import Home
from scalewatch.model.records import Measurement
from scalewatch.store.store import Store
from support.repository import Repository

SUITE = """
import heat

def track_steps(method): return heat.STEPS
track_steps.params, track_steps.param_names = ["euler"], ["method"]
track_steps.unit, track_steps.version = "ms", "0123456789"

def track_other(): return 1
"""
STUDY = """
name: heat
source: {repository: ../heat}
benchmarks: [{name: suite, asv: asv.conf.json}]
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "bench/cases").mkdir(parents=True)
    (tmp_path / "bench/cases/solver.py").write_text(SUITE)
    (tmp_path / "bench/asv.conf.json").write_text('{"benchmark_dir": "cases", // ours\n}')
    (tmp_path / "bench/study.yaml").write_text(STUDY)
    project = Repository(tmp_path / "heat")
    project.commit(files={"heat.py": "STEPS = 5"})
    project.commit(files={"heat.py": "STEPS = 50"})
    return tmp_path / "bench/study.yaml"


@pytest.mark.slow
def test_a_narrowed_run_continues_the_imported_history(scalewatch, study, tmp_path):
    name = "solver.track_steps"
    declared = {name: {"param_names": ["method"], "unit": "ms"}}
    (tmp_path / "benchmarks.json").write_text(json.dumps(declared))
    old = {
        "commit_hash": "a" * 40,
        "result_columns": ["result", "params", "version"],
        "results": {name: [[4.0], [["'euler'"]], "0123456789"]},
    }
    (tmp_path / "old.json").write_text(json.dumps(old))
    assert scalewatch("import", tmp_path / "old.json", "--study", "heat").code == 0

    done = scalewatch("backfill", study, "HEAD~1..", "-b", "track_steps", "--no-report")
    assert done.code == 0, done.out + done.err
    rows = Store(Home.find()).records(Measurement, "heat")
    assert sorted(row.value for row in rows) == [0.004, 0.05]
    assert {(row.benchmark, row.version, row.params, row.metric) for row in rows} == {
        (name, "01234567", '{"method": "euler"}', "time")
    }
    planned = ("backfill", study, "HEAD~1..", "--dry-run")
    assert "1 measured already" in scalewatch(*planned, "-b", "track_steps").out
    assert "0 measured already" in scalewatch(*planned).out


def test_a_mistyped_name_is_refused_before_any_job(scalewatch, study):
    done = scalewatch("run", study, "-b", "track_stepz")
    assert (done.code, 'no benchmark "track_stepz"' in done.err) == (2, True)
