"""The workflow on a cluster with several nodes, GPUs, builds and faults."""

from scalewatch.model.records import JobRecord, Measurement
from support.simulated_cluster import Fault, in_turn


def test_a_node_failure_costs_only_the_launches_that_it_left_undone(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.study["matrix"] = {"nodes": 4, "device": "cuda"}
    simulated.cluster.fault = in_turn(Fault("node_failure", after=1), then=None)
    simulated.commit()
    assert simulated.run().code == 0
    assert sorted(job.state for job in simulated.stored(JobRecord)) == ["completed", "node_failure"]
    assert simulated.cluster.launches == 2
    assert {(row.value, row.testbed) for row in simulated.stored(Measurement, metric="time")} == {
        (0.25, "simulated: Model A, GPU A")
    }


def test_a_commit_is_built_once_and_a_broken_build_fails_the_run(simulated):
    simulated.study["source"]["build"] = "make"
    simulated.commit()
    assert [simulated.run().code, simulated.run().code, simulated.cluster.builds] == [0, 0, 1]
    simulated.commit(builds=False)
    assert simulated.run().code == 3
