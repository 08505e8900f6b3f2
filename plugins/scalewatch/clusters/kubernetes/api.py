"""Calls to the API server through the official client, with its errors turned into ours."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from scalewatch.clusters.kubernetes.settings import KubernetesCluster
from scalewatch.model.connections import find_connection
from scalewatch.model.errors import ClusterError, UnreachableError

Resource = dict[str, Any]
"""An object of the Kubernetes API, as in its JSON."""

_STRICT = {"fieldValidation": "Strict"}
_TIMEOUT_SECONDS = (10, 60)
_OWN_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class RefusedError(ClusterError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Api:
    """Calls the Kubernetes API.

    `kind` is a plural, such as `jobs`. All but `nodes` are in the cluster's namespace.
    """

    def __init__(self, cluster: KubernetesCluster) -> None:
        self._cluster = cluster

    @property
    def namespace(self) -> str:
        return self._cluster.namespace or self._session[1] or "default"

    def list(self, kind: str, labels: dict[str, str], **query: str) -> list[Resource]:
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        answer = self._open("GET", [kind], {"labelSelector": selector, **query})()
        return [*json.loads(answer)["items"]]

    def create(self, kind: str, body: Resource) -> Resource | None:
        """Creates an object and returns it, or None if it exists already."""
        try:
            return dict(json.loads(self._open("POST", [kind], _STRICT, body)()))
        except RefusedError as error:
            if error.code == 409 and "already exists" in str(error):
                return None
            raise

    def patch(self, kind: str, name: str, body: Resource) -> None:
        self._open("PATCH", [kind, name], _STRICT, body)()

    def delete(self, kind: str, name: str) -> None:
        """Deletes an object with all that it owns, whether or not it exists."""
        try:
            self._open("DELETE", [kind, name], {"propagationPolicy": "Background"})()
        except RefusedError as error:
            if error.code != 404:
                raise

    def open_log(self, pod: str, container: str, *, follow: bool) -> Callable[[], bytes]:
        """Opens a container's log.

        Returns what reads it: with `follow`, until the container ends. It may be empty.
        """
        try:
            query = {"container": container, "follow": str(follow).lower()}
            return self._open("GET", ("pods", pod, "log"), query)
        except RefusedError as error:
            if error.code not in (400, 404):
                raise
            return bytes

    def _open(
        self, method: str, path: Sequence[str], query: dict[str, str], body: Resource | None = None
    ) -> Callable[[], bytes]:
        """Sends the request, and returns what reads the answer."""
        group = "/apis/batch/v1" if path[0] == "jobs" else "/api/v1"
        scope = [] if path[0] == "nodes" else ["namespaces", self.namespace]
        with self._our_errors() as client:
            response = client.request(
                method,
                "/".join([group, *scope, *path]),
                body=body,
                query_params=[*query.items()],
                content_type="application/merge-patch+json" if method == "PATCH" else None,
                serialize=False,
                _request_timeout=_TIMEOUT_SECONDS,
            )

        def read() -> bytes:
            with self._our_errors():
                return bytes(response.data)

        return read

    @contextmanager
    def _our_errors(self) -> Iterator[Any]:
        client = self._session[0]
        from kubernetes.client.exceptions import ApiException
        from urllib3.exceptions import HTTPError

        try:
            yield client
        except ApiException as error:
            raise _our_error(error.status or 0, error.body or error.reason) from None
        except (HTTPError, OSError) as error:
            cause = getattr(error, "reason", error)
            raise UnreachableError(
                f"no answer from Kubernetes at {client.configuration.host}: {cause}"
            ) from None

    @cached_property
    def _session(self) -> tuple[Any, str | None]:
        """The client, and the namespace that came with the credentials."""
        try:
            from kubernetes.client import ApiClient, Configuration
            from kubernetes.config import ConfigException
            from kubernetes.dynamic import DynamicClient
        except ImportError:
            raise ClusterError(
                "`scheduler: kubernetes` needs the Kubernetes client; "
                "install it with: pip install 'scalewatch[kubernetes]'"
            ) from None
        from yaml import YAMLError

        configuration = Configuration()
        try:
            namespace = _load_credentials(self._cluster, configuration)
        except (ConfigException, OSError, YAMLError, ValueError, TypeError, KeyError) as error:
            # A parser's message would quote the file, tokens and all.
            cause = "it is not valid YAML" if isinstance(error, YAMLError) else error
            raise ClusterError(
                f"cannot load the Kubernetes credentials: {cause}; "
                "check cluster.kubeconfig and cluster.context, or cluster.connection"
            ) from None
        configuration.retries = 0
        # Plain JSON, because the typed classes are slow to import and drop a misspelt field.
        return DynamicClient(ApiClient(configuration), discoverer=lambda *_: None), namespace


def default_kubeconfig() -> str:
    return os.environ.get("KUBECONFIG") or str(Path("~/.kube/config").expanduser())


def _load_credentials(cluster: KubernetesCluster, configuration: Any) -> str | None:
    import yaml
    from kubernetes.config import kube_config, load_incluster_config

    # The fields of a connection are those that Airflow's own Kubernetes provider reads.
    given = find_connection(cluster.connection).extra if cluster.connection else {}
    given = {key.removeprefix("extra__kubernetes__"): value for key, value in given.items()}
    named = cluster.kubeconfig or given.get("kube_config_path")
    content = given.get("kube_config")
    if cluster.connection and not (named or content or given.get("in_cluster")):
        raise ValueError(
            f'the connection "{cluster.connection}" has none of kube_config, kube_config_path '
            "and in_cluster among its extras"
        )
    files = os.path.expanduser(named or default_kubeconfig())  # noqa: PTH111
    found = any(Path(file).is_file() for file in files.split(os.pathsep))
    in_a_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    if given.get("in_cluster") or (in_a_pod and not (content or named or found)):
        load_incluster_config(client_configuration=configuration)
        return str(given.get("namespace") or _OWN_NAMESPACE_FILE.read_text().strip())
    if not (content or found):
        raise ValueError(f"there is no kubeconfig at {files}")
    loader = kube_config.KubeConfigLoader(
        (yaml.safe_load(content) if isinstance(content, str) else content)
        or kube_config.KubeConfigMerger(files).config,
        active_context=cluster.context or given.get("cluster_context") or None,
        config_base_path=None if not content else "",
    )
    loader.load_and_set(configuration)
    namespace = given.get("namespace") or loader.current_context["context"].get("namespace")
    return str(namespace) if namespace else None


def _our_error(code: int, body: str | bytes) -> Exception:
    try:
        message = str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        message = (body.decode(errors="replace") if isinstance(body, bytes) else body)[:500]
    if code in (0, 408, 429) or code >= 500:
        return UnreachableError(f"no answer from Kubernetes: {message}")
    if code == 401:
        message += "; the credentials have expired or belong to another cluster"
    elif code == 403 and " cannot " in message:
        message += "; grant the role that docs/kubernetes.md lists"
    return RefusedError(code, f"Kubernetes refused: {message}")
