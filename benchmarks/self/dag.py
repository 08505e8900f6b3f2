"""Jobs through a study's DAG, against mapped deferred tasks that do nothing, on one Airflow.

    python benchmarks/self/dag.py            # 50 jobs against 50 empty tasks
    python benchmarks/self/dag.py --large    # then 500 jobs against 50; about ten minutes more

Each job is real: a folder, the probe, mpiexec and `true`, on the local scheduler, one at a time.
The study's time is that of its whole run, from resolving the commit to publishing the report.
"""

import json
import shutil
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import scalewatch
from scalewatch.airflow.embedded.client import ENDED, AirflowClient
from scalewatch.airflow.embedded.server import EmbeddedAirflow
from scalewatch.airflow.embedded.settings import dags_folder
from scalewatch.model.home import Home

EMPTY_DAGS = """\
from datetime import timedelta

from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, task


class Nothing(BaseOperator):
    def __init__(self, *, number, in_trigger, **kwargs):
        super().__init__(**kwargs)
        self.in_trigger = in_trigger

    def execute(self, context):
        trigger = TimeDeltaTrigger(timedelta(0), end_from_trigger=self.in_trigger)
        self.defer(trigger=trigger, method_name="resume")

    def resume(self, context, event=None):
        pass


@task
def plan():
    return list(range(50))


for name, in_trigger in {"resumed": False, "ended_in_trigger": True}.items():
    with DAG(name, default_args={"retries": 4, "retry_delay": timedelta(0)}):
        Nothing.partial(task_id="measure", in_trigger=in_trigger).expand(number=plan())
"""


def write_study(studies: Path, jobs: int) -> None:
    study = {
        "name": f"jobs{jobs}",
        "matrix": {"threads": list(range(1, jobs + 1))},
        "benchmarks": [{"name": "true", "command": ["true"], "rounds": 1, "warmup": 0}],
    }
    (studies / str(jobs)).mkdir(parents=True)
    (studies / str(jobs) / "study.yaml").write_text(json.dumps(study))


def seconds(client: AirflowClient, dag_id: str) -> tuple[float, float]:
    """Of a whole run, and from the end of `plan` to the end of the last mapped task."""
    while dag_id not in client.dag_ids():
        time.sleep(1)
    run_id = client.trigger(dag_id)
    while (state := client.run_state(dag_id, run_id)) not in ENDED:
        time.sleep(2)
    assert state == "success", f"{dag_id} failed"
    run, tasks = client.runs(dag_id)[-1], client.tasks(dag_id, run_id)
    plan, mapped = (
        max(task["end_date"] for task in tasks if task["task_id"] == name)
        for name in ("plan", "measure")
    )
    return _between(run["start_date"], run["end_date"]), _between(plan, mapped)


def _between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def main() -> None:
    sizes = [50, 500] if "--large" in sys.argv else [50]
    with tempfile.TemporaryDirectory() as scratch:
        folder, home = Path(scratch), Home(Path(scratch, "home"))
        for jobs in [1, *sizes]:
            write_study(folder / "studies", jobs)
        shutil.copytree(dags_folder(), folder / "dags")
        (folder / "dags" / "empty.py").write_text(EMPTY_DAGS)
        airflow = EmbeddedAirflow(home, folder / "studies", 0, dags=folder / "dags")
        airflow.settings["AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE"] = "False"
        times = {}
        with airflow.running():
            client = AirflowClient(airflow.url, airflow.password)
            seconds(client, "jobs1")  # warms Airflow up
            print(f"{'':20}{'whole run':>12}{'mapped tasks':>14}")
            for dag_id in ["resumed", "ended_in_trigger", *(f"jobs{jobs}" for jobs in sizes)]:
                times[dag_id] = whole, mapped = seconds(client, dag_id)
                print(f"{dag_id:20}{whole:10.1f} s{mapped:12.1f} s", flush=True)
        for jobs in sizes:
            rows = scalewatch.read(home=home.path, study=f"jobs{jobs}")
            assert len(rows.query("metric == 'time' and status == 'ok'")) == jobs
    pairs = [("jobs50", "resumed", 1.5), ("jobs50", "ended_in_trigger", 1.5)]
    for ours, other, goal in pairs + [("jobs500", "jobs50", 12)] * (500 in sizes):
        whole, mapped = (a / b for a, b in zip(times[ours], times[other], strict=True))
        print(f"{ours} / {other}: {whole:.2f}, mapped tasks alone {mapped:.2f} (goal: {goal})")


if __name__ == "__main__":
    main()
