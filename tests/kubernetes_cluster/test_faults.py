"""Each way in which a job can go wrong on Kubernetes ends with its reason and leaves nothing."""

import os

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.kubernetes.api import Api
from scalewatch.model.errors import UnreachableError
from scalewatch.model.placement import Placement
from support.jobs import ending_of, output_of, run, status_of, wait_for_state, wait_until
from support.kube import CORE, JOBS
from support.kube_node import Image

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace", "nothing_left_behind")]

ONE_LAUNCH_DONE = """
mkdir -p results/first
echo '{"started_at": 1, "ended_at": 2, "cpu": null, "gpu": null}' >launch.json
mv launch.json results/first
sleep 600
"""
TWO_PODS = Placement(nodes=2)


def running(job):
    jobs.start(job)
    wait_for_state(job, "running")
    return job


def reason_has(job, text):
    return wait_until(lambda: text in (status := status_of(job)).reason and status)


def test_an_image_that_cannot_be_pulled_is_awaited_and_then_given_up(kubernetes, make_job):
    patient = make_job("true", kubernetes.cluster(image="registry.test/none"))
    hasty = make_job("true", kubernetes.cluster(image="registry.test/none", start_timeout=1))
    jobs.start(patient)
    ending = run(hasty)

    assert ending.state == "refused"
    assert ending.reason == 'ImagePullBackOff: Back-off pulling image "registry.test/none"'
    assert reason_has(patient, "ImagePullBackOff").state == "pending"
    jobs.cancel(patient)


def test_an_image_of_root_needs_a_user(kubernetes, make_job):
    kubernetes.nodes.images["registry.test/root"] = Image(is_root=True)
    refused = run(make_job("id -u", kubernetes.cluster(image="registry.test/root")))
    cured = make_job("id -u", kubernetes.cluster(image="registry.test/root", run_as_user=1234))
    run(cured)
    assert refused.state == "refused"
    assert refused.reason.endswith("set cluster.run_as_user")
    assert output_of(cured) == "1234\n"


@pytest.mark.parametrize(
    ("keys", "placement", "state", "reason"),
    [
        ({"node_selector": {"disk": "none"}}, {}, "refused", "didn't match Pod's node affinity"),
        ({"resources": {"memory": "1Ti"}}, {}, "refused", "Insufficient memory"),
        ({"volumes": {"claim": "lost", "path": "/d"}}, {}, "refused", '"lost" not found'),
        ({"service_account": "nobody"}, {}, "refused", 'serviceaccount "nobody" not found'),
        ({"resources": {"memory": "lots"}}, {}, "refused", "quantities must match"),
        ({"image": "mylib:{commit}"}, {}, "refused", "give the study a `source`"),
        ({}, {"nodes": 3}, "refused", "didn't match pod anti-affinity"),
        ({}, {"device": "rocm", "devices_per_node": 1}, "no_device", "Insufficient amd.com/gpu"),
    ],
)
def test_a_pod_that_can_never_start_ends_its_job(
    kubernetes, make_job, keys, placement, state, reason
):
    job = make_job("true", kubernetes.cluster(start_timeout=1, **keys), Placement(**placement))
    ending = run(job)
    assert (ending.state, ending.started_at) == (state, None)
    assert reason in ending.reason


def test_a_pod_waits_for_busy_devices_as_long_as_the_queue_timeout_allows(kubernetes, make_job):
    def gpu_job(command, **keys):
        cluster = kubernetes.cluster(**keys)
        return make_job(command, cluster, Placement(device="cuda", devices_per_node=1))

    with kubernetes.nodes.extra("busy", devices={"nvidia.com/gpu": "1"}):
        first = running(gpu_job("sleep 600"))
        second = gpu_job("true", start_timeout=1)
        jobs.start(second)
        reason_has(second, "Insufficient nvidia.com/gpu")
        impatient = run(gpu_job("true", queue_timeout=3))
        assert impatient.state == "refused"
        assert "queue_timeout" in impatient.reason
        assert status_of(second).state == "pending"

        jobs.cancel(first)
        assert ending_of(second).state == "completed"


def test_jobs_of_several_pods_never_hold_half_of_the_nodes_each(kubernetes, make_job):
    cluster = kubernetes.cluster(exclusive=True)
    blocker = running(make_job("sleep 600", cluster))
    first, second = (make_job("true", cluster, TWO_PODS) for _ in range(2))
    jobs.start(first)
    jobs.start(second)
    reason_has(first, "anti-affinity")
    reason_has(second, "an earlier job")
    assert not kubernetes.pods(second)

    jobs.cancel(blocker)
    assert [ending_of(job).state for job in (first, second)] == ["completed", "completed"]


def test_the_usual_taint_of_gpu_nodes_needs_no_toleration(kubernetes, make_job):
    taints = [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]
    placement = Placement(device="cuda", devices_per_node=1)
    with kubernetes.nodes.extra("tainted", devices={"nvidia.com/gpu": "1"}, taints=taints):
        ending = run(make_job("true", kubernetes.cluster(), placement))
    assert ending.state == "completed"


def test_an_eviction_is_a_passing_fault_and_finished_launches_are_kept(kubernetes, make_job):
    job = running(make_job(ONE_LAUNCH_DONE, kubernetes.cluster()))
    wait_until(lambda: status_of(job) and (job.folder / "results/first/launch.json").exists())
    name = kubernetes.pods(job)[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    kubernetes.create(f"{CORE}/pods/{name}/eviction", eviction)
    wait_until(lambda: not kubernetes.pods(job))

    ending = ending_of(job)
    assert ending.state == "preempted"
    assert f"evicted: Pod benchmarks/{name}" in ending.reason
    assert ending.started_at < ending.ended_at


def test_a_node_under_pressure_gives_its_own_words(kubernetes, make_job):
    job = running(make_job("sleep 600", kubernetes.cluster()))
    kubernetes.nodes.pod_of(job).evict("The node was low on resource: memory.")
    wait_until(lambda: kubernetes.pods(job)[0]["status"]["phase"] == "Failed")
    ending = ending_of(job)
    assert (ending.state, ending.reason) == (
        "preempted",
        "Evicted: The node was low on resource: memory.",
    )


@pytest.mark.parametrize("index", [0, 1])
def test_any_pod_that_runs_out_of_memory_ends_the_job(kubernetes, make_job, index):
    job = running(make_job(ONE_LAUNCH_DONE, kubernetes.cluster(), TWO_PODS))
    leader = kubernetes.nodes.pod_of(job)
    wait_until(lambda: b"launch.json" in (leader.folder / "stage-0.log").read_bytes())
    kubernetes.nodes.pod_of(job, index).run_out_of_memory()

    ending = ending_of(job)
    assert ending.state == "out_of_memory"
    assert f"OOMKilled: pod {job.name}-{index}-" in ending.reason
    assert (job.folder / "results/first/launch.json").exists()


def test_a_set_up_line_that_fails_in_another_pod_is_shown(kubernetes, make_job):
    setup = '[ "$JOB_COMPLETION_INDEX" = 0 ] || ls /only-on-one-node'
    job = make_job("true", kubernetes.cluster(setup=setup), TWO_PODS)
    assert run(job).state == "failed"
    assert "cannot access '/only-on-one-node'" in output_of(job)


def test_a_job_that_someone_deletes_is_cancelled(kubernetes, make_job):
    job = running(make_job("sleep 600", kubernetes.cluster()))
    kubernetes.admin.delete(f"{JOBS}/{job.name}?propagationPolicy=Background")
    ending = ending_of(job)
    assert (ending.state, ending.reason) == ("cancelled", "its Kubernetes Job was deleted")


def test_the_time_limit_ends_the_job_and_keeps_what_it_wrote(kubernetes, make_job):
    job = make_job("mkdir results; touch results/a; sleep 600", kubernetes.cluster(time_limit=3))
    assert run(job).state == "timeout"
    assert (job.folder / "results/a").exists()


def test_results_are_awaited_while_the_node_serves_no_log(kubernetes, make_job, monkeypatch):
    monkeypatch.setattr(kubernetes.nodes, "serves_logs", False)
    job = make_job("mkdir results; touch results/a", kubernetes.cluster())
    jobs.start(job)
    assert reason_has(job, "cannot be read").state == "running"

    monkeypatch.setattr(kubernetes.nodes, "serves_logs", True)
    assert ending_of(job).state == "completed"
    assert (job.folder / "results/a").exists()


def test_a_submission_that_broke_off_is_completed(kubernetes, make_job, monkeypatch):
    job = make_job("mkdir results; cksum large >results/sum", kubernetes.cluster())
    (job.folder / "large").write_bytes(os.urandom(2_500_000))
    create, outages = Api.create, [UnreachableError("the connection dropped")]

    def flaky(api, kind, body):
        if body["metadata"]["name"] == f"{job.name}-2" and outages:
            raise outages.pop()
        return create(api, kind, body)

    monkeypatch.setattr(Api, "create", flaky)
    assert run(job).state == "completed"
    assert not outages
    assert (job.folder / "results/sum").read_text().split()[1:] == ["2500000", "large"]


def test_a_crash_after_the_job_was_deleted_does_not_run_it_again(kubernetes, make_job):
    job = make_job("echo $SCALEWATCH_POD_IP", kubernetes.cluster())
    ending, output = run(job), output_of(job)
    (job.folder / "ending.json").unlink()
    job.files.status.unlink()
    assert (run(job), output_of(job)) == (ending, output)


def test_files_past_the_limit_are_refused_with_the_cure(kubernetes, make_job):
    job = make_job("true", kubernetes.cluster())
    (job.folder / "data").write_bytes(os.urandom(33_000_000))
    ending = run(job)
    assert ending.state == "refused"
    assert "take 33 MB, and at most 32 MB" in ending.reason
    assert "volume claim" in ending.reason


def test_a_full_quota_holds_the_job(kubernetes, make_job):
    quota = {"metadata": {"name": "none"}, "spec": {"hard": {"count/jobs.batch": "0"}}}
    job = make_job("true", kubernetes.cluster())
    with kubernetes.having(f"{CORE}/resourcequotas", quota):
        wait_until(lambda: kubernetes.get(f"{CORE}/resourcequotas/none")["status"].get("used"))
        jobs.start(job)
        assert reason_has(job, "exceeded quota").state == "held"
    assert ending_of(job).state == "completed"
