"""What only real jobs can show of variants and their builds."""

import os
import shutil
import socket

import pytest

from scalewatch.clusters import dispatcher
from scalewatch.model.records import JobRecord, Measurement

pytestmark = pytest.mark.slow

RECIPE = 'cp costs.sh "$SCALEWATCH_PREFIX"; echo "solve=$COST" >>"$SCALEWATCH_PREFIX/costs.sh"'


def times(library, **equal):
    rows = library.stored(Measurement, metric="time", **equal)
    return [(row.variant, row.value) for row in rows]


def test_two_variants_alternate_in_one_job_and_neither_sees_the_others_set_up(library):
    library.set_machine("machine=$((${FACTOR:-1} * ${SHARED:-0}))")
    library.study["source"]["build"] = RECIPE
    library.study["cluster"] = {"setup": ["export SHARED=1"], "env": {"COST": "9"}}
    library.study["variants"] = {
        "old": {"env": {"COST": "2"}, "setup": ["export FACTOR=3"]},
        "new": {"env": {"COST": "5"}},
    }
    library.commit()
    done = library.command("compare", "--variants", "old", "new", "--json")
    assert done.outcomes() == {("solve", 1): "improved"}, done
    assert times(library)[:4] == [("old", 6), ("new", 5), ("new", 5), ("old", 6)]
    assert len(library.stored(JobRecord, purpose="compare")) == 1


def test_a_wrapper_goes_before_a_command_and_before_a_python_benchmark(library):
    library.set_machine("machine=${INSIDE:-1}")
    library.file.with_name("suite.py").write_text(
        "import os\ndef inside(benchmark):\n    benchmark(int)\n"
        "    benchmark.record('inside', int(os.environ.get('INSIDE', 1)))\n"
    )
    library.study["benchmarks"].append({"name": "py", "python": "suite.py:inside", "rounds": 1})
    library.study["variants"] = {"bare": None, "image": {"wrapper": "env INSIDE=4"}}
    library.commit()
    assert library.run().code == 0
    assert sorted(times(library, benchmark="solve")) == [("bare", 1), ("image", 4)]
    inside = {row.variant: row.value for row in library.stored(Measurement, metric="inside")}
    assert inside == {"bare": 1, "image": 4}


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
def test_a_cluster_that_is_down_costs_only_its_own_jobs(library, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "SHORT_PATIENCE_SECONDS", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = tmp_path / "ssh_config"
        config.write_text(f"HostName 127.0.0.1\nPort {closed.getsockname()[1]}\n")
        away = {"name": "away", "ssh": {"host": "away", "config": str(config)}}
        library.study["source"]["build"] = RECIPE
        library.study["cluster"] = {"env": {"COST": "2"}}
        library.study["variants"] = {"away": {"cluster": away}, "here": {}}
        library.commit()
        done = library.run()
    assert done.code == 3, done
    assert sorted(times(library)) == [("away", None), ("here", 2)]
    (lost,) = library.stored(Measurement, variant="away")
    assert lost.cause == "cluster"
    assert "cannot reach away" in lost.error
    assert library.findings() == []


def test_a_kept_build_is_made_again_after_the_sites_compiler_changes(library, tmp_path):
    compiler = tmp_path / "compiler"
    compiler.write_text("1")
    library.study["source"]["build"] = (
        f'COST=$(cat {compiler}); {RECIPE}; echo "GCC $COST" >"$SCALEWATCH_PREFIX/.compilers"'
    )
    library.with_history()
    for file in library.home.path.glob("builds/**/.compilers"):
        os.utime(file, (0, 0))
    compiler.write_text("2")
    library.commit()
    assert library.run().code == 0
    (finding,) = library.findings()
    assert (finding.kind, finding.culprits) == ("environment", ())
    assert "compiler: GCC 1" in finding.detail
