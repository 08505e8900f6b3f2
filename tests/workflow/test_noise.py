"""Judging and bisection where no two launches take the same time."""

import pytest

from support.simulated import Simulated
from support.simulated_cluster import gaussian, two_modes

NOISES = pytest.mark.parametrize(
    "noise", [gaussian(0.03), two_modes(1.25, 0.2, 0.01)], ids=["gaussian", "two modes"]
)


@NOISES
def test_noise_alone_blames_no_commit(simulated, noise):
    simulated.cluster.noise = noise
    simulated.study["matrix"] = {"nodes": [1, 2]}
    simulated.with_history()
    for _ in range(8):
        simulated.commit()
        assert simulated.run().code == 0
    assert [each for each in simulated.findings() if each.culprits] == []


@NOISES
def test_a_slowdown_is_found_through_noise_and_bisected_to_its_commit(simulated, noise):
    simulated.cluster.noise = noise
    good = simulated.with_history()[-1]
    commits = [simulated.commit(solve=cost) for cost in (1, 1, 1.6, 1.6, 1.6)]
    assert simulated.run().code == 1
    (finding,) = simulated.findings()
    assert finding.culprits == tuple(commits)
    # Three pairs confirm it, and may all have met the slow mode on one side.
    assert finding.low < 1.6 * 1.25 and finding.high > 1.6 / 1.25
    assert simulated.command("bisect", good, "HEAD", "--json").json["culprits"] == [commits[2]]


def test_a_machine_that_slows_with_each_launch_blames_no_commit(simulated):
    simulated.cluster.noise = gaussian(0.01)
    simulated.with_history()
    simulated.cluster.machine = lambda call: 1.1 + 0.005 * call.number
    for _ in range(4):
        simulated.commit()
        assert simulated.run().code == 0
    assert {(each.kind, each.culprits) for each in simulated.findings()} == {("environment", ())}


def test_a_simulation_repeats_exactly_with_its_seed(tmp_path):
    def measured(name, seed):
        with Simulated(tmp_path / name, seed) as simulated:
            simulated.cluster.noise = gaussian(0.03)
            simulated.commit()
            return simulated.run().json[0]["value"]

    assert measured("a", 1) == measured("b", 1) != measured("c", 2)
