"""A real Airflow for tests, and ways to wait for what it does."""

import json
import time
from contextlib import contextmanager

import yaml

from scalewatch.airflow.embedded.client import ENDED, AirflowClient
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import JobFolder

DEADLINE = 600


def wait_for(condition, what, seconds=DEADLINE):
    """Returns the condition's first true value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.4)
    return value


def write_study(folder, name, **keys):
    """In a folder of its own, since a study's whole folder travels with each job."""
    path = folder / name / "study.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump({"name": name, "explain": False, **keys}))
    return path


class Driver(AirflowClient):
    """Does over the REST API what users do in the UI."""

    def __init__(self, url, password, home):
        super().__init__(url, password)
        self.url, self.password, self.home = url, password, home

    def wait_for_dags(self, *dag_ids):
        wait_for(lambda: self.dag_ids() >= set(dag_ids), f"the DAGs {dag_ids}")

    def finish(self, dag_id, run_id):
        wait_for(lambda: self.run_state(dag_id, run_id) in ENDED, f"the end of {dag_id} {run_id}")
        return self.run_state(dag_id, run_id)

    def succeed(self, dag_id, run_id):
        if self.finish(dag_id, run_id) != "success":
            failed = [task for task in self.tasks(dag_id, run_id) if task["state"] == "failed"]
            raise AssertionError("\n".join(map(self.log, failed)))

    def task(self, dag_id, run_id, task_id):
        return next(task for task in self.tasks(dag_id, run_id) if task["task_id"] == task_id)

    def wait_for_task(self, dag_id, run_id, task_id, state):
        wait_for(
            lambda: self.task(dag_id, run_id, task_id)["state"] == state,
            f"{task_id} of {dag_id} to be {state}",
        )
        return self.task(dag_id, run_id, task_id)

    def log(self, task):
        index = {"map_index": task["map_index"]}
        answer = self.call("GET", *_path(task), "logs", str(task["try_number"]), params=index)
        return "\n".join(
            f"{line['event']} {json.dumps(line.get('error_detail', ''))}"
            for line in answer["content"]
        )

    def links(self, task):
        index = {"map_index": task["map_index"]}
        return self.call("GET", *_path(task), "links", params=index)["extra_links"]

    def returned(self, task):
        index = {"map_index": task["map_index"], "deserialize": True}
        return self.call("GET", *_path(task), "xcomEntries", "return_value", params=index)["value"]

    def mark(self, task, state):
        self.call("PATCH", *_path(task), str(task["map_index"]), json={"new_state": state})

    @contextmanager
    def paused(self, dag_id):
        self.call("PATCH", "dags", dag_id, json={"is_paused": True})
        yield
        self.call("PATCH", "dags", dag_id, json={"is_paused": False})

    def clear(self, task):
        body = {
            "dry_run": False,
            "only_failed": False,
            "include_downstream": True,
            "dag_run_id": task["dag_run_id"],
            "task_ids": [task["task_id"]],
        }
        self.call("POST", "dags", task["dag_id"], "clearTaskInstances", json=body)

    def jobs(self, name):
        """Of a study or of a DAG, oldest first."""
        files = (self.home.jobs / name).glob(f"*/sw-*/{JobFolder.submission}")
        return [Job.load(file.parent) for file in sorted(files, key=lambda f: f.stat().st_mtime)]

    def job_of(self, task):
        """The latest job that the task started."""
        wanted = {key: task[key] for key in ("dag_id", "task_id", "map_index")}
        wanted["run_id"] = task["dag_run_id"]
        files = sorted(self.home.jobs.glob("*/*/*/task.json"), key=lambda f: -f.stat().st_mtime)
        owned = (file for file in files if wanted.items() <= json.loads(file.read_text()).items())
        return Job.load(next(owned).parent)


def _path(task):
    return "dags", task["dag_id"], "dagRuns", task["dag_run_id"], "taskInstances", task["task_id"]
