"""The nodes and cores that a launch records."""

import os
import re

import pytest

from scalewatch.probe.rank.seats import Seat, describe_seats
from support.probe_jobs import ProbeJob, figures


def seat(node, *cpus):
    """On a node whose CPUs n and n + 64 are the threads of one core."""
    return Seat(node, cpus, sorted({cpu % 64 for cpu in cpus}))


def test_nodes_that_are_used_alike_are_listed_together():
    seats = [seat(node, *cpus) for node in ("n1", "n2") for cpus in ([0, 1, 64, 65], [2, 3])]
    seats += [seat("n7", 4, 5), seat("n7", 8, 10)]

    assert describe_seats(seats, threads=2) == {
        "nodes": "n1,n2,n7",
        "cores": "n1,n2: 0-1,64-65 2-3; n7: 4-5 8,10",
    }


@pytest.mark.parametrize(
    ("cpus", "threads", "crowding"),
    [
        ([[0], [1]], 1, None),
        ([[0, 1, 64, 65]] * 2, 1, None),
        ([[0], [64]], 1, "2 ranks share core 0 of n1"),
        ([[5], [5], [0, 1, 2, 3]], 1, "2 ranks share core 5 of n1"),
        ([[0, 1, 64, 65]] * 3, 1, "3 ranks share the 2 cores 0-1 of n1"),
        ([[0, 1], [1, 2]], 2, "4 threads share the 3 cores 0-2 of n1"),
        ([[0, 64], [1, 65]], 2, "2 threads share core 0 of n1"),
    ],
)
def test_ranks_share_cores_only_where_too_many_are_confined_to_them(cpus, threads, crowding):
    facts = describe_seats([seat("n1", *each) for each in cpus], threads)

    assert facts.get("shared_cores") == crowding


def test_a_launch_on_two_threads_of_one_core_is_measured_with_a_warning(tmp_path):
    job = ProbeJob(tmp_path, ranks_per_node=2, env={"SCALEWATCH_NODE": "n1"})
    for cpu in os.sched_getaffinity(0):
        topology = tmp_path / f"sys/devices/system/cpu/cpu{cpu}/topology"
        topology.mkdir(parents=True)
        (topology / "thread_siblings_list").write_text("0-1023\n")
    job.add("command", "true", rounds=2)

    assert figures(job.run()[0])
    assert job.output.count("warning: 2 ranks share core 0 of n1") == 1
    environment = job.launch().environment
    assert (environment["nodes"], environment["oversubscribed"]) == ("n1", "yes")
    assert len(environment["cores"].removeprefix("n1: ").split()) == 2


def test_the_command_warns_of_shared_cores(library):
    library.commit()
    library.study["matrix"] = {"threads": os.cpu_count() + 1}
    assert re.search(r"warning: measure .* threads share ", library.run().err)
