"""A stand-in for kubelets: it runs each pod's commands as processes, and reports on them.

Bubblewrap gives a command what matters of a container: its volumes at their paths, none of the
test's files, process id 1, a read-only root, and a user id that no passwd file knows.
"""

import base64
import json
import os
import random
import signal
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from support.kube import CORE, IMAGE
from support.needs import program

USER_ID = 1000650000


@dataclass
class Image:
    env: dict = field(default_factory=dict)
    folders: dict = field(default_factory=dict)
    """From a path in the container to one here."""
    is_root: bool = False


class Nodes:
    def __init__(self, cluster):
        self.cluster, self.pods = cluster, {}
        self.images = {IMAGE: Image()}
        self.serves_logs = True
        self.hosts = cluster.folder / "hosts"
        self.hosts.write_text("127.0.0.1 localhost\n")
        self.resolver = cluster.folder / "nsswitch.conf"
        self.resolver.write_text("hosts: files\n")

    def __enter__(self):
        trial = [program("bwrap"), "--unshare-user", "--unshare-pid", "--dev-bind", "/", "/"]
        if subprocess.run([*trial, "--proc", "/proc", "true"], capture_output=True).returncode:
            pytest.skip("this kernel allows no user namespaces")
        nodes = self

        class Logs(BaseHTTPRequestHandler):
            def do_GET(self):
                path, _, query = self.path.partition("?")
                *_, name, container = path.split("/")
                pod = nodes.pods[name]
                self.send_response(200 if nodes.serves_logs else 500)
                self.end_headers()
                with (pod.folder / f"{container}.log").open("rb") as log:
                    while "follow=true" in query and pod.process_id:
                        self.wfile.write(log.read())
                        time.sleep(0.05)
                    self.wfile.write(log.read())

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Logs)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.cluster.certificate, self.cluster.key)
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        for task in (self.server.serve_forever, self._watch):
            threading.Thread(target=task, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.server.shutdown()
        self.server.server_close()
        for pod in self.pods.values():
            pod.signal(signal.SIGKILL)

    def add(self, name, labels=(), devices=(), taints=()):
        labels = {"kubernetes.io/hostname": name, **dict(labels)}
        node = {"metadata": {"name": name, "labels": labels}, "spec": {"taints": list(taints)}}
        self.cluster.create("/api/v1/nodes", node)
        self.offer(name, dict(devices))

    def offer(self, name, devices):
        resources = {"cpu": "64", "memory": "64Gi", "pods": "100", **devices}
        status = {
            "capacity": resources,
            "allocatable": resources,
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.server.server_port}},
        }
        self.cluster.patch(f"/api/v1/nodes/{name}/status", {"status": status})

    @contextmanager
    def extra(self, name, **features):
        self.add(name, **features)
        try:
            yield
        finally:
            self.remove(name)

    def remove(self, name):
        self.cluster.admin.delete(f"/api/v1/nodes/{name}")

    def pod_of(self, job, index=0):
        return next(pod for name, pod in self.pods.items() if name[:-6] == f"{job.name}-{index}")

    def _watch(self):
        admin = self.cluster.admin
        with suppress(httpx.HTTPError, RuntimeError):  # The control plane has been stopped.
            while True:
                with admin.stream("GET", f"{CORE}/pods?watch=true", timeout=None) as events:
                    for line in events.iter_lines():
                        self._see(json.loads(line)["object"])

    def _see(self, pod):
        if "nodeName" not in pod.get("spec", {}):
            return
        name = pod["metadata"]["name"]
        if name not in self.pods:
            self.pods[name] = Pod(self, pod)
            threading.Thread(target=self.pods[name].live, daemon=True).start()
        if "deletionTimestamp" in pod["metadata"] and not self.pods[name].deleted.is_set():
            self.pods[name].deleted.set()
            self.pods[name].signal(signal.SIGTERM)


class Pod:
    def __init__(self, nodes, pod):
        self.nodes, self.cluster, self.raw, self.spec = nodes, nodes.cluster, pod, pod["spec"]
        self.path = f"{CORE}/pods/{pod['metadata']['name']}"
        self.folder = self.cluster.folder / "pods" / pod["metadata"]["name"]
        self.address = "127." + ".".join(str(n) for n in random.Random().sample(range(1, 255), 3))
        self.containers = [*self.spec.get("initContainers", []), *self.spec["containers"]]
        self.states = [{"waiting": {"reason": "PodInitializing"}} for _ in self.containers]
        self.deleted, self.process_id = threading.Event(), None
        self.cause, self.pod_cause = None, {}

    def signal(self, number):
        if self.process_id:
            with suppress(ProcessLookupError):
                os.kill(self.process_id, number)

    def run_out_of_memory(self):
        self.cause = "OOMKilled"
        self.signal(signal.SIGKILL)

    def evict(self, message):
        """As a kubelet does under pressure, which leaves the pod's record."""
        self.pod_cause = {"reason": "Evicted", "message": message}
        self.signal(signal.SIGTERM)

    def live(self):
        with suppress(httpx.HTTPError, RuntimeError):
            self._publish_name()
            volumes = {volume["name"]: self._mount(volume) for volume in self.spec["volumes"]}
            codes = (self._run(place, volumes) for place in range(len(self.containers)))
            self._report("Failed" if any(codes) else "Succeeded", **self.pod_cause)
            self.deleted.wait()
            self.cluster.admin.delete(f"{self.path}?gracePeriodSeconds=0")

    def _publish_name(self):
        domain = self.spec.get("subdomain")
        if domain and (found := self.cluster.admin.get(f"{CORE}/services/{domain}")).is_success:
            service = found.json()["spec"]
            selected = service["selector"].items() <= self.raw["metadata"]["labels"].items()
            if selected and service["clusterIP"] == "None":
                with self.nodes.hosts.open("a") as hosts:
                    hosts.write(f"{self.address} {self.spec['hostname']}.{domain}\n")

    def _mount(self, volume):
        if claim := volume.get("persistentVolumeClaim"):
            name = self.cluster.get(f"{CORE}/persistentvolumeclaims/{claim['claimName']}")
            found = self.cluster.get(f"/api/v1/persistentvolumes/{name['spec']['volumeName']}")
            return found["spec"]["hostPath"]["path"]
        folder = self.folder / volume["name"]
        folder.mkdir(parents=True)
        for source in volume.get("projected", {}).get("sources", []):
            secret = self.cluster.admin.get(f"{CORE}/secrets/{source['secret']['name']}").json()
            for name, data in secret.get("data", {}).items():
                (folder / name).write_bytes(base64.b64decode(data))
        return folder

    def _run(self, place, volumes):
        container = self.containers[place]
        image = self.nodes.images.get(container["image"])
        if waiting := self._obstacle(container, image):
            self.states[place] = {"waiting": waiting}
            self._report("Pending")
            self.deleted.wait()
            return 1
        reading, writing = os.pipe()
        with (self.folder / f"{container['name']}.log").open("wb") as log:
            process = subprocess.Popen(
                [*self._sandbox(container, image, volumes), "--info-fd", str(writing)]
                + container["command"]
                + container["args"],
                env=self._environment(container, image),
                stdout=log,
                stderr=log,
                pass_fds=[writing],
            )
        os.close(writing)
        with os.fdopen(reading) as info:
            self.process_id = json.load(info)["child-pid"]
        self.states[place] = {"running": {"startedAt": _now()}}
        self._report("Running" if place == len(self.containers) - 1 else "Pending")
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            # The first signal may have come before any handler.
            if self.deleted.is_set() or self.pod_cause:
                self.signal(signal.SIGTERM)
        code, self.process_id = process.returncode, None
        reason = self.cause or ("Error" if code else "Completed")
        self.states[place] = {
            "terminated": {"exitCode": code, "reason": reason, "finishedAt": _now()}
        }
        return code

    def _obstacle(self, container, image):
        if image is None:
            message = f'Back-off pulling image "{container["image"]}"'
            return {"reason": "ImagePullBackOff", "message": message}
        if image.is_root and "runAsUser" not in self.spec["securityContext"]:
            message = "container has runAsNonRoot and image will run as root"
            return {"reason": "CreateContainerConfigError", "message": message}
        return None

    def _sandbox(self, container, image, volumes):
        user = self.spec["securityContext"].get("runAsUser", USER_ID)
        words = f"--unshare-user --uid {user} --gid 0 --unshare-pid --as-pid-1 --die-with-parent"
        arguments = [program("bwrap"), *words.split()]
        arguments += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/"]
        system = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/sys", sys.base_prefix, sys.prefix]
        names = {"/etc/hosts": self.nodes.hosts, "/etc/nsswitch.conf": self.nodes.resolver}
        for inside, outside in ({path: path for path in system} | names | image.folders).items():
            arguments += ["--ro-bind-try", outside, inside]
        for mount in container["volumeMounts"]:
            bind = "--ro-bind" if mount.get("readOnly") else "--bind"
            arguments += [bind, volumes[mount["name"]], mount["mountPath"]]
        return [*arguments, "--remount-ro", "/"]

    def _environment(self, container, image):
        index = "batch.kubernetes.io/job-completion-index"
        fields = {
            "spec.nodeName": self.spec["nodeName"],
            "status.podIP": self.address,
            f"metadata.labels['{index}']": self.raw["metadata"]["labels"][index],
        }
        given = {
            each["name"]: fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            if "valueFrom" in each
            else each.get("value", "")
            for each in container["env"]
        }
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        return {"PATH": path, "HOME": "/", "LANG": "C.UTF-8", **image.env, **given}

    def _report(self, phase, **more):
        statuses = [
            {"name": each["name"], "image": each["image"], "state": state}
            for each, state in zip(self.containers, self.states, strict=True)
        ]
        status = {"initContainerStatuses": statuses[:-1], "containerStatuses": statuses[-1:]}
        self.cluster.patch(f"{self.path}/status", {"status": {"phase": phase, **status, **more}})


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
