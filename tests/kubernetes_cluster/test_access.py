"""Credentials, rights, and what a pod may do."""

import json
import shutil
import sys

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.kubernetes import api
from scalewatch.clusters.kubernetes.api import Api
from scalewatch.clusters.settings import Cluster
from scalewatch.model.errors import ClusterError
from support.jobs import output_of, run, status_of, wait_until
from support.kube import CORE, JOBS, NAMESPACE
from support.kube_node import USER_ID
from support.needs import free_port

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]


@pytest.fixture(autouse=True)
def no_default_credentials(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def reaches_the_namespace(settings):
    client = Api(Cluster.model_validate(settings))
    return client.namespace == NAMESPACE and client.list("jobs", {"no": "such"}) == []


def test_the_kubeconfig_can_come_from_the_environment(kubernetes, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kubernetes.kubeconfig))
    assert reaches_the_namespace(kubernetes.cluster(kubeconfig=None))


@pytest.mark.parametrize("field", ["kube_config", "kube_config_path"])
def test_an_airflow_connection_gives_the_credentials(kubernetes, monkeypatch, tmp_path, field):
    file = kubernetes.kubeconfig
    extra = {field: file.read_text() if field == "kube_config" else str(file)}
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW_CONN_K8S", json.dumps({"conn_type": "kubernetes", "extra": extra}))
    assert reaches_the_namespace(kubernetes.cluster(kubeconfig=None, connection="k8s"))


def test_in_a_pod_its_own_credentials_are_used(kubernetes, monkeypatch, tmp_path):
    from kubernetes.config import incluster_config

    token = json.loads(kubernetes.kubeconfig.read_text())["users"][0]["user"]["token"]
    (tmp_path / "token").write_text(token)
    (tmp_path / "namespace").write_text(NAMESPACE)
    authority = shutil.copy(kubernetes.certificate, tmp_path)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", authority)
    monkeypatch.setattr(api, "_OWN_NAMESPACE_FILE", tmp_path / "namespace")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", kubernetes.url.rpartition(":")[2])
    assert reaches_the_namespace(kubernetes.cluster(kubeconfig=None))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kubeconfig": None}, "there is no kubeconfig at .*absent"),
        ({"context": "other"}, "other.*check cluster.kubeconfig and cluster.context"),
        ({"namespace": "default"}, 'cannot create resource "jobs".*grant the role'),
    ],
)
def test_a_wrong_set_up_is_named(kubernetes, make_job, keys, message):
    with pytest.raises(ClusterError, match=message):
        jobs.start(make_job("true", kubernetes.cluster(**keys)))


def test_a_bad_token_and_a_damaged_kubeconfig_are_named_but_not_quoted(kubernetes, make_job):
    file = kubernetes.write_kubeconfig("stale", "hunter2")
    with pytest.raises(ClusterError, match="the credentials have expired"):
        jobs.start(make_job("true", kubernetes.cluster(kubeconfig=file)))
    file.write_text("users: [{token: hunter2")
    with pytest.raises(ClusterError, match="not valid YAML") as raised:
        jobs.start(make_job("true", kubernetes.cluster(kubeconfig=file)))
    assert "hunter2" not in str(raised.value)


def test_a_silent_api_server_holds_the_job(kubernetes, make_job):
    file = kubernetes.write_kubeconfig("away", "token", f"https://127.0.0.1:{free_port()}")
    job = make_job("true", kubernetes.cluster(kubeconfig=file))
    jobs.start(job)
    assert status_of(job).state == "held"
    assert "no answer from Kubernetes at https://127.0.0.1" in status_of(job).reason


def test_a_missing_client_names_the_extra(kubernetes, make_job, monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes.client", None)
    with pytest.raises(ClusterError, match=r"pip install 'scalewatch\[kubernetes\]'"):
        jobs.start(make_job("true", kubernetes.cluster()))


def test_a_misspelt_field_would_be_refused(kubernetes):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x"}, "imutable": True}
    with pytest.raises(ClusterError, match='unknown field "imutable"'):
        Api(Cluster.model_validate(kubernetes.cluster())).create("secrets", body)


def test_a_pod_works_as_an_unknown_user_without_api_credentials(kubernetes, make_job):
    name = "python3 -c 'import getpass; print(getpass.getuser())'"
    job = make_job(f"id -u && touch ~/cache && {name}", kubernetes.cluster())
    jobs.start(job)
    spec = kubernetes.get(f"{JOBS}/{job.name}")["spec"]["template"]["spec"]
    assert run(job).state == "completed"
    assert output_of(job) == f"{USER_ID}\nscalewatch\n"
    assert spec["automountServiceAccountToken"] is False
    assert not spec["securityContext"].keys() & {"runAsUser", "runAsGroup", "fsGroup"}


def test_the_study_chooses_the_node_and_the_service_account(kubernetes, make_job):
    taint = {"key": "reserved", "value": "us", "effect": "NoSchedule"}
    keys = {"node_selector": {"fast": True}, "tolerations": "reserved", "service_account": "runner"}
    job = make_job("echo $SCALEWATCH_NODE; sleep 600", kubernetes.cluster(**keys))
    with (
        kubernetes.nodes.extra("reserved", labels={"fast": "true"}, taints=[taint]),
        kubernetes.having(f"{CORE}/serviceaccounts", {"metadata": {"name": "runner"}}),
    ):
        jobs.start(job)
        assert wait_until(lambda: status_of(job) and output_of(job)) == "reserved\n"
        assert kubernetes.pods(job)[0]["spec"]["serviceAccountName"] == "runner"
