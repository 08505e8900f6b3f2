"""What is said when the figures move and no commit moved them."""

import json

import pytest

from scalewatch.model.records import LaunchRecord, RunRecord
from scalewatch.workflow.jobs import recording
from support import needs

SOURCE = """\
#include <mpi.h>
#include <stdio.h>
int main(void) { MPI_Init(0, 0); printf("seconds %d\\n", COST); return MPI_Finalize(); }
"""
RECIPE = 'mkdir "$SCALEWATCH_PREFIX/bin"\nmpicc -DCOST={} -o "$SCALEWATCH_PREFIX/bin/solve" solve.c'


def slow_down(simulated):
    """Returns the only finding, after a run in which all commits take twice as long."""
    simulated.cluster.machine = 2
    simulated.commit()
    assert simulated.run().code == 0
    (finding,) = simulated.findings()
    assert (finding.kind, finding.culprits) == ("environment", ())
    return finding


@pytest.mark.slow
def test_a_recipe_that_halves_a_c_programs_speed_is_named_everywhere(library, home):
    needs.program("mpicc")
    (library.repository.path / "solve.c").write_text(SOURCE)
    library.study["benchmarks"] = [library.benchmark("solve", command=["solve"])]
    library.study["source"]["build"] = RECIPE.format(1)
    library.with_history()
    library.study["source"]["build"] = RECIPE.format(2)
    library.commit()

    done = library.scalewatch("run", library.save())
    (finding,) = library.findings()
    assert (done.code, finding.culprits, finding.ratio) == (0, (), pytest.approx(2))
    assert finding.differences == ("source.build",)
    change, same = finding.detail.splitlines()[-2:]
    assert "-DCOST=1" in change.partition(" -> ")[0]
    assert "-DCOST=2" in change.partition(" -> ")[2]
    assert same.startswith("The same: ")
    assert {"compiler", "compiler of solve", "launcher", "mpi"} < set(same[:-1].split(", "))
    recorded = json.loads(library.stored(LaunchRecord)[-1].environment)
    assert ("GCC" in recorded["compiler"], "MPICH" in recorded["mpi"]) == (True, True)

    message = library.scalewatch("message", library.file).out
    for text in (done.out + done.err, message):
        assert "Recipe change" in text
        assert "Environment change" not in text
    page = (home.report / "index.html").read_text()
    assert "The recipe changed" in page
    assert "The environment changed" not in page


def test_a_changed_variable_is_named_without_its_value(simulated):
    simulated.study["cluster"]["env"] = {"TOKEN": "hunter2", "CFLAGS": "-O3"}
    simulated.with_history()
    simulated.study["cluster"]["env"]["CFLAGS"] = "-O0"
    finding = slow_down(simulated)
    assert finding.differences == ("cluster.env",)
    assert "The recipe changed.\ncluster.env: changed\n" in finding.detail
    assert "hunter2" not in repr([finding, simulated.stored(RunRecord)])


def test_an_edited_input_file_is_named_but_an_edited_tolerance_is_not(simulated):
    simulated.with_history()
    simulated.study["metrics"] = {"time": {"tolerance": "7%"}}
    assert slow_down(simulated).differences == ()
    simulated.file.with_name("deck.dat").write_text("cells 2000")
    simulated.cluster.machine = 4
    simulated.commit()
    simulated.run()
    assert simulated.findings()[-1].differences == ("benchmark files",)


def test_what_was_never_recorded_is_unknown_and_not_the_same(simulated):
    simulated.with_history()
    assert slow_down(simulated).detail.splitlines()[1:] == [
        "Nothing that was recorded differs.",
        "The same: cluster.env, cluster.setup, benchmark files, command, cpu.",
        "Unknown, as it was not recorded both times: compiler, mpi.",
    ]


def test_a_run_of_the_first_release_is_compared_in_what_it_recorded(simulated, monkeypatch):
    simulated.study["source"]["build"] = "make OPT=-O3"
    with monkeypatch.context() as first_release:
        first_release.setattr(recording, "fingerprints_of", lambda _: {})
        simulated.with_history()
    simulated.study["source"]["build"] = "make OPT=-O0"
    simulated.cluster.environment = {"compiler": "GCC 13", "mpi": "MPICH 4"}
    assert slow_down(simulated).detail.splitlines()[1:] == [
        "The recipe changed.",
        "source.build: make OPT=-O3 -> make OPT=-O0",
        "The same: command, cpu.",
        "Unknown, as it was not recorded both times: "
        "cluster.env, cluster.setup, benchmark files, compiler, mpi.",
    ]


def test_a_new_mpi_is_a_change_of_environment_and_not_of_the_recipe(simulated):
    simulated.cluster.environment = {"mpi": "MPICH 4.1", "package numpy": "2.0"}
    simulated.with_history()
    simulated.cluster.environment = {"mpi": "MPICH 4.3", "package numpy": "2.0", "package a": "1"}
    assert slow_down(simulated).detail.splitlines()[1:3] == [
        "mpi: MPICH 4.1 -> MPICH 4.3",
        "package a: absent -> 1",
    ]


def test_a_regression_says_when_its_two_builds_came_from_different_compilers(simulated):
    simulated.with_history()
    bad = simulated.commit(solve=2)
    simulated.cluster.environment = lambda call: {"compiler": f"GCC {12 + (call.commit == bad)}"}
    simulated.run()
    assert "different compilers (GCC 12 -> GCC 13)" in simulated.findings()[0].detail


def test_the_move_to_whole_cores_is_told_once_and_blames_no_commit(simulated):
    simulated.cluster.environment = {"kernel": "6.1"}
    simulated.cluster.machine = 2
    simulated.with_history()
    simulated.cluster.environment = {"kernel": "6.1", "whole_cores": "yes", "cores": "n1: 0"}
    simulated.cluster.machine = 1
    for _ in range(3):
        simulated.commit()
        assert simulated.run().code == 0

    (finding,) = simulated.findings()
    assert (finding.kind, finding.culprits) == ("environment", ())
    assert finding.differences == ("whole_cores",)
    assert "Slurm is now asked for whole cores" in finding.detail


def test_an_override_is_named_where_it_concerns_the_series(simulated):
    simulated.with_history()
    own = {"env": {"TOKEN": "hush"}}
    simulated.study["cluster"]["per_device"] = {"cpu": own, "cuda": own}

    finding = slow_down(simulated)
    assert finding.differences == ("cluster.per_device.cpu",)
    assert "hush" not in finding.detail
