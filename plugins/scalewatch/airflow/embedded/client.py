"""Starting and watching DAG runs through Airflow's REST API."""

from typing import Any
from urllib.parse import quote

import httpx

from scalewatch.airflow.embedded.settings import USER

ENDED = ("success", "failed")
_PAGE = 100


class AirflowClient:
    def __init__(self, url: str, password: str) -> None:
        # Without keep-alive, since the server closes idle connections as we reuse them.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(base_url=url, timeout=120, trust_env=False, limits=limits)
        answer = self.http.post("/auth/token", json={"username": USER, "password": password})
        self.http.headers["Authorization"] = (
            f"Bearer {answer.raise_for_status().json()['access_token']}"
        )

    def call(self, method: str, *path: str, **arguments: Any) -> Any:
        address = "/api/v2/" + "/".join(quote(part, safe="") for part in path)
        return self.http.request(method, address, **arguments).raise_for_status().json()

    def dag_ids(self) -> set[str]:
        return {dag["dag_id"] for dag in self._all("dags", "dags")}

    def import_errors(self) -> list[str]:
        return [error["stack_trace"] for error in self._all("import_errors", "importErrors")]

    def trigger(self, dag_id: str, **conf: Any) -> str:
        body = {"logical_date": None, "conf": conf}
        return str(self.call("POST", "dags", dag_id, "dagRuns", json=body)["dag_run_id"])

    def runs(self, dag_id: str) -> list[dict[str, Any]]:
        return self._all("dag_runs", "dags", dag_id, "dagRuns")

    def run_state(self, dag_id: str, run_id: str) -> str:
        return str(self.call("GET", "dags", dag_id, "dagRuns", run_id)["state"])

    def tasks(self, dag_id: str, run_id: str) -> list[dict[str, Any]]:
        return self._all("task_instances", "dags", dag_id, "dagRuns", run_id, "taskInstances")

    def _all(self, key: str, *path: str) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while True:
            page = self.call("GET", *path, params={"limit": _PAGE, "offset": len(found)})[key]
            found += page
            if len(page) < _PAGE:
                return found
