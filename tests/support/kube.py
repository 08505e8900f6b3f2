"""A real Kubernetes control plane on loopback. Only its nodes are stand-ins.

scalewatch gets the bundled RBAC role and nothing more, in a namespace that enforces the
`restricted` pod security standard.
"""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from support.jobs import wait_until
from support.needs import free_port, program

EXAMPLE = Path(__file__).parents[2] / "benchmarks" / "mlperf_ssd"
NAMESPACE = "benchmarks"
IMAGE = "registry.test/python:3"
DGX = "dgx-a100"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
JOBS = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs"
_CONTROLLERS = "job,garbagecollector,serviceaccount,resourcequota,persistentvolume-binder"


class Kubernetes:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.url = f"https://127.0.0.1:{free_port()}"
        self.certificate, self.key = folder / "tls.crt", folder / "tls.key"

    def start(self):
        from support.kube_node import Nodes

        self._start_control_plane()
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": restricted}})
        self.apply(EXAMPLE / "rbac.yaml")
        request = {"spec": {"expirationSeconds": 86400}}
        token = self.create(f"{CORE}/serviceaccounts/scalewatch/token", request)["status"]["token"]
        self.kubeconfig = self.write_kubeconfig("scalewatch", token)
        self.nodes = self._stack.enter_context(Nodes(self))
        for name in ("n1", "n2"):
            self.nodes.add(name)
        wait_until(lambda: self.admin.get(f"{CORE}/serviceaccounts/default").is_success)

    def cluster(self, **keys):
        """A study's `cluster` section."""
        given = {"scheduler": "kubernetes", "kubeconfig": str(self.kubeconfig), "image": IMAGE}
        return {key: value for key, value in (given | keys).items() if value is not None}

    def get(self, path):
        return self.admin.get(path).raise_for_status().json()

    def create(self, path, body):
        response = self.admin.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def patch(self, path, body, kind="merge-patch+json"):
        headers = {"Content-Type": f"application/{kind}"}
        response = self.admin.patch(path, content=json.dumps(body), headers=headers)
        assert response.is_success or response.status_code == 404, response.text

    def apply(self, file):
        import yaml

        for body in yaml.safe_load_all(file.read_text()):
            group = "/api/v1" if body["apiVersion"] == "v1" else f"/apis/{body['apiVersion']}"
            scope = "" if body["kind"].startswith("Cluster") else f"/namespaces/{NAMESPACE}"
            path = f"{group}{scope}/{body['kind'].lower()}s/{body['metadata']['name']}"
            self.patch(f"{path}?fieldManager=test&fieldValidation=Strict", body, "apply-patch+yaml")

    @contextmanager
    def having(self, path, body):
        self.create(path, body)
        try:
            yield
        finally:
            self.admin.delete(f"{path}/{body['metadata']['name']}")

    def pods(self, job):
        return self.get(f"{CORE}/pods?labelSelector=job-name={job.name}")["items"]

    def leftovers(self, home):
        paths = [JOBS, *(f"{CORE}/{kind}" for kind in ("pods", "secrets", "services"))]
        names = [each["metadata"]["name"] for path in paths for each in self.get(path)["items"]]
        return [name for name in names if name.startswith(home.job_prefix)]

    def write_kubeconfig(self, name, token, url=None):
        server = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        context = {"cluster": "test", "user": name, "namespace": NAMESPACE}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        file = self.folder / f"{name}.kubeconfig"
        file.write_text(json.dumps(config))
        return file

    def _start_control_plane(self):
        import httpx

        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", self.key, "-out", self.certificate]
        subprocess.run(
            [program("openssl"), *request.split(), *names, *files], check=True, capture_output=True
        )
        token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        etcd = f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            data_dir=self.folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=f"http://127.0.0.1:{free_port()}",
            unsafe_no_fsync="true",
        )
        server = self._run(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.url.rpartition(":")[2],
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.96.0.0/24",
            tls_cert_file=self.certificate,
            tls_private_key_file=self.key,
            token_auth_file=self.folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer="https://127.0.0.1",
            service_account_key_file=self.key,
            service_account_signing_key_file=self.key,
            kubelet_preferred_address_types="InternalIP",
            # OpenShift turns the first on. The second would wait for a node controller.
            enable_admission_plugins="OwnerReferencesPermissionEnforcement",
            disable_admission_plugins="TaintNodesByCondition",
        )
        self.admin = self._stack.enter_context(
            httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {token}"},
                verify=ssl.create_default_context(cafile=self.certificate),
                timeout=120,
                trust_env=False,
            )
        )

        def ready():
            assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-3000:]
            with suppress(httpx.TransportError):
                return self.admin.get("/readyz").is_success

        wait_until(ready)
        kubeconfig = self.write_kubeconfig("admin", token)
        alone = {"kubeconfig": kubeconfig, "secure_port": 0, "leader_elect": "false"}
        self._run("kube-controller-manager", controllers=_CONTROLLERS, **alone)
        self._run("kube-scheduler", **alone)

    def _run(self, name, **options):
        flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen([program(name), *flags], stdout=log, stderr=log, env={})
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


class Dgx:
    """A node of eight A100s under the mixed strategy, and the part of its MIG manager."""

    LAYOUT, STATE = "nvidia.com/mig.config", "nvidia.com/mig.config.state"
    SLICES = (("1g.5gb", 7), ("2g.10gb", 3), ("3g.20gb", 2), ("7g.40gb", 1))

    def __init__(self, cluster):
        self._cluster, self._path = cluster, f"/api/v1/nodes/{DGX}"

    def labels(self):
        return self._cluster.get(self._path)["metadata"]["labels"]

    def label(self, labels):
        self._cluster.patch(self._path, {"metadata": {"labels": labels}})

    def apply_layout(self):
        layout = self.labels()[self.LAYOUT].removeprefix("all-")
        devices = {f"nvidia.com/mig-{each}": 8 * n * (each == layout) for each, n in self.SLICES}
        self._cluster.nodes.offer(DGX, devices | {"nvidia.com/gpu": 8 * (layout == "disabled")})
        self.label({self.STATE: "success"})


@pytest.fixture
def dgx(kubernetes):
    kubernetes.apply(EXAMPLE / "rbac-mig.yaml")
    with kubernetes.nodes.extra(DGX, labels={Dgx.LAYOUT: "all-disabled"}):
        node = Dgx(kubernetes)
        node.apply_layout()
        yield node
    kubernetes.admin.delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/scalewatch-mig")


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory):
    with ExitStack() as stack:
        cluster = Kubernetes(tmp_path_factory.mktemp("kubernetes"), stack)
        cluster.start()
        yield cluster


@pytest.fixture
def nothing_left_behind(kubernetes, home):
    yield
    wait_until(lambda: not kubernetes.leftovers(home))
