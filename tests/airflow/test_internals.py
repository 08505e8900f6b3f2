"""What we use of Airflow beyond its public interface, against the installed Airflow.

test_serve.py starts its services with `load_airflow_command`, and covers a webhook's run, the login
and stopped runs end to end. test_operators.py does so for orphans and for a trigger's last lines.
"""

import asyncio
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import structlog
from airflow.sdk._shared.logging.structlog import LoggerFactory
from airflow.sdk.execution_time import task_runner

from scalewatch.airflow import internals


def log_to(monkeypatch, output):
    factory = LoggerFactory(structlog.BytesLogger, io=output)
    monkeypatch.setattr(structlog, "get_config", lambda: {"logger_factory": factory})


@pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux tells what a socket's peer has read"
)
def test_a_trigger_waits_until_its_last_line_has_been_read(monkeypatch):
    async def read_late(reader):
        drained = asyncio.create_task(internals.drain_trigger_log())
        await asyncio.sleep(0.1)
        waited = not drained.done()
        reader.recv(100)
        await asyncio.wait_for(drained, internals._LONGEST_LOG_WAIT / 2)
        return waited

    writer, reader = socket.socketpair()
    with writer, reader:
        log_to(monkeypatch, writer)
        writer.send(b"the last line\n")
        assert asyncio.run(read_late(reader))


def test_a_log_that_is_no_socket_has_nothing_to_wait_for(monkeypatch, tmp_path):
    with (tmp_path / "log").open("wb") as file:
        for output in (file, None):
            log_to(monkeypatch, output)
            assert not internals._has_unread_lines()


@pytest.mark.parametrize("count", [0, 1])
def test_a_task_asks_its_supervisor_about_other_tasks_and_runs(monkeypatch, count):
    from airflow.sdk.execution_time.comms import DRCount, GetTICount, TICount

    asked = []

    def send(msg):
        asked.append(msg)
        return (TICount if isinstance(msg, GetTICount) else DRCount)(count=count)

    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), raising=False)
    assert internals.is_task_in("dag", "run", "task", 3, ["failed"]) is bool(count)
    assert internals.is_dag_run_active("dag", "run") is bool(count)
    task, run = asked
    assert (task.task_ids, task.map_index, task.states) == (["task"], 3, ["failed"])
    assert (run.dag_id, run.run_ids, run.states) == ("dag", ["run"], ["queued", "running"])


INSIDE_THE_API_SERVER = """
import sys
from scalewatch.airflow import internals

sys.argv = ["airflow", "dags", "reserialize"]
internals.load_airflow_command()()
assert [internals.trigger_dag_run("one", "run", {}) for _ in range(2)] == [True, False]
try:
    internals.trigger_dag_run("unread", "run", {})
except internals.UnreachableError:
    pass
else:
    sys.exit("a DAG that does not exist was started")

from airflow.api_fastapi.app import create_app
from fastapi import Depends
from fastapi.testclient import TestClient
from scalewatch.airflow import web

web.app.get("/guarded", dependencies=[Depends(internals.login_check())])(lambda: "secret")
assert TestClient(create_app()).get("/scalewatch/guarded").status_code == 401
assert "/auth/login" in internals.login_url("/scalewatch/report/")
"""


@pytest.mark.slow
def test_runs_start_once_and_a_route_needs_a_login_on_a_real_database(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "one.py").write_text("from airflow.sdk import DAG\ndag = DAG('one')\n")
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    for arguments in (["-m", "airflow", "db", "migrate"], ["-c", INSIDE_THE_API_SERVER]):
        done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
