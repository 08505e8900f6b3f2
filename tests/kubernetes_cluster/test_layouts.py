"""Devices as the scheduler hands them out, and changes of MIG layout.

The tests play NVIDIA's MIG manager themselves, a step at a time.
"""

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.kubernetes.devices import LAYOUT_LABEL
from scalewatch.clusters.kubernetes.layouts import HOLDER_LABEL, STATE_LABEL
from scalewatch.model.placement import Placement
from support.jobs import ending_of, output_of, run, status_of, wait_for_state, wait_until
from support.kube import DGX

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace", "nothing_left_behind")]


@pytest.fixture
def slice_job(kubernetes, make_job):
    def make(device, command="true", **keys):
        selector = {"kubernetes.io/hostname": DGX}
        cluster = kubernetes.cluster(**{"node_selector": selector, "mig_reconfigure": True} | keys)
        return make_job(command, cluster, Placement(device=device, devices_per_node=1))

    return make


def asked_for(dgx, job, layout):
    wait_until(lambda: status_of(job) and dgx.labels()[LAYOUT_LABEL] == layout)


def test_each_device_finds_the_node_that_has_it(kubernetes, make_job):
    nodes = {
        "whole": ({}, {"nvidia.com/gpu": "8"}),
        "amd": ({}, {"amd.com/gpu": "8"}),
        "mixed": ({LAYOUT_LABEL: "all-balanced"}, {"nvidia.com/mig-1g.5gb.me": "6"}),
        "single": ({LAYOUT_LABEL: "all-1g.5gb"}, {"nvidia.com/gpu": "56"}),
    }
    wanted = {
        "whole": ("cuda", "single", "nvidia.com/gpu"),
        "amd": ("rocm", "mixed", "amd.com/gpu"),
        "mixed": ("mig-1g.5gb+me", "mixed", "nvidia.com/mig-1g.5gb.me"),
        "single": ("mig-1g.5gb", "single", "nvidia.com/gpu"),
    }
    for name, (device, strategy, resource) in wanted.items():
        placement = Placement(device=device, devices_per_node=2, copies=3)
        job = make_job(
            "echo $SCALEWATCH_NODE", kubernetes.cluster(mig_strategy=strategy), placement
        )
        others = [other for other in nodes if other != name]
        for other in others:
            kubernetes.nodes.add(other, *nodes[other])
        jobs.start(job)
        wait_until(lambda job=job: "Unschedulable" in status_of(job).reason)
        assert kubernetes.pods(job)[0]["spec"]["containers"][0]["resources"]["limits"] == {
            resource: "6"
        }
        kubernetes.nodes.add(name, *nodes[name])
        ending_of(job)
        for each in nodes:
            kubernetes.nodes.remove(each)
        assert output_of(job) == f"{name}\n"


def test_the_layout_is_left_alone_unless_the_study_asks(dgx, slice_job):
    before = dgx.labels()
    ending = run(slice_job("mig-1g.5gb", mig_reconfigure=False, start_timeout=1))
    assert ending.state == "no_device"
    assert dgx.labels() == before


def test_jobs_take_turns_each_on_its_layout_and_the_first_one_comes_back(
    kubernetes, dgx, slice_job
):
    before = dgx.labels()
    small, large, small_too = map(slice_job, ["mig-1g.5gb", "mig-3g.20gb", "mig-1g.5gb"])
    for job in (small, large, small_too):
        jobs.start(job)

    asked_for(dgx, small, "all-1g.5gb")
    wait_until(lambda: "its turn" in status_of(large).reason)
    assert status_of(small).reason == f"waiting for node {DGX} to apply the MIG layout all-1g.5gb"
    assert not kubernetes.pods(small)
    dgx.apply_layout()
    asked_for(dgx, large, "all-3g.20gb")
    first, second = ending_of(small), ending_of(small_too)
    assert (first.state, second.state) == ("completed", "completed")
    assert first.ended_at < second.started_at
    dgx.apply_layout()

    assert ending_of(large).state == "completed"
    dgx.apply_layout()
    assert dgx.labels() == before


@pytest.mark.parametrize(
    ("state", "reason"),
    [("failed", "failed to apply"), ("pending", "within cluster.start_timeout")],
)
def test_a_layout_that_is_not_applied_ends_the_job_and_is_undone(dgx, slice_job, state, reason):
    job = slice_job("mig-1g.5gb", start_timeout=2 if state == "pending" else 600)
    jobs.start(job)
    asked_for(dgx, job, "all-1g.5gb")
    dgx.label({STATE_LABEL: state})
    ending = ending_of(job)
    assert ending.state == "refused"
    assert reason in ending.reason
    assert dgx.labels()[LAYOUT_LABEL] == "all-disabled"


def test_cancelling_restores_the_layout_once_the_pod_has_stopped(kubernetes, dgx, slice_job):
    job = slice_job("mig-1g.5gb", "sleep 600")
    jobs.start(job)
    asked_for(dgx, job, "all-1g.5gb")
    dgx.apply_layout()
    wait_for_state(job, "running")
    jobs.cancel(job)
    assert dgx.labels()[LAYOUT_LABEL] == "all-disabled"
    assert all(pod["status"]["phase"] == "Failed" for pod in kubernetes.pods(job))


def test_a_node_that_another_home_holds_is_not_touched(dgx, slice_job):
    dgx.label({HOLDER_LABEL: "another"})
    job = slice_job("mig-1g.5gb", queue_timeout=2)
    ending = run(job)
    assert ending.state == "refused"
    assert "another scalewatch home" in ending.reason
    assert dgx.labels()[LAYOUT_LABEL] == "all-disabled"
    assert dgx.labels()[HOLDER_LABEL] == "another"


def test_a_node_without_a_mig_manager_is_named(dgx, slice_job):
    ending = run(slice_job("mig-1g.5gb", node_selector={"kubernetes.io/hostname": "n1"}))
    assert ending.state == "refused"
    assert "is NVIDIA's MIG manager installed?" in ending.reason


def test_nodes_with_the_gpu_operators_default_strategy_are_hinted_at_or_used(
    kubernetes, make_job, request
):
    placement = Placement(device="mig-1g.10gb", devices_per_node=1)
    selector = {"kubernetes.io/hostname": "single"}
    labels = {LAYOUT_LABEL: "all-1g.10gb", "nvidia.com/mig.strategy": "single"}
    cluster = kubernetes.cluster(node_selector=selector)
    with kubernetes.nodes.extra("single", labels=labels, devices={"nvidia.com/gpu": "7"}):
        unseen = run(make_job("true", cluster | {"start_timeout": 1}, placement))
        assert unseen.state == "no_device"
        assert "set `mig_strategy: single`" in unseen.reason

        request.getfixturevalue("dgx")  # It brings the right to list nodes.
        assert run(make_job("true", cluster, placement)).state == "completed"
