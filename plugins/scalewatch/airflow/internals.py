"""All that we use of Airflow beyond its public interface. Check it before raising the pin.

Each import is local, since a task must not load the API server, nor the reverse.
"""

import asyncio
import fcntl
import termios
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import structlog

from scalewatch.model.errors import UnreachableError

_LONGEST_LOG_WAIT = 30.0


def trigger_dag_run(dag_id: str, run_id: str, conf: dict[str, Any]) -> bool:
    """Starts a DAG run from inside the API server. Returns False if the id is taken.

    It blocks, so call it off the event loop.
    """
    from airflow.api.common.trigger_dag import trigger_dag
    from airflow.exceptions import DagNotFound, DagRunAlreadyExists
    from airflow.utils.types import DagRunTriggeredByType
    from sqlalchemy.exc import IntegrityError

    by = DagRunTriggeredByType.REST_API
    try:
        trigger_dag(dag_id, run_id=run_id, conf=conf, logical_date=None, triggered_by=by)
    except (DagRunAlreadyExists, IntegrityError):  # The latter, when duplicates come at once.
        return False
    except DagNotFound:
        raise UnreachableError(f"Airflow has not read the study {dag_id} yet; try again") from None
    return True


def current_dag() -> Any:
    """Returns the DAG whose `with` block or decorated function is running."""
    from airflow.sdk.definitions._internal.contextmanager import DagContext

    if (dag := DagContext.get_current()) is None:
        raise RuntimeError("this must be called within a DAG")
    return dag


def login_check() -> Any:
    """Returns the FastAPI dependency that refuses a request without a login."""
    from airflow.api_fastapi.core_api.security import requires_authenticated

    return requires_authenticated()


def login_url(next_url: str) -> str:
    from airflow.api_fastapi.app import get_auth_manager

    return get_auth_manager().get_url_login(next_url=next_url)


def is_task_in(dag_id: str, run_id: str, task_id: str, map_index: int, states: list[str]) -> bool:
    """Asks Airflow whether a task is in one of these states. It works only inside a task."""
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    count: int = RuntimeTaskInstance.get_ti_count(
        dag_id, map_index=map_index, task_ids=[task_id], run_ids=[run_id], states=states
    )
    return count > 0


def is_dag_run_active(dag_id: str, run_id: str) -> bool:
    """Asks Airflow whether a DAG run is queued or running. It works only inside a task."""
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    states = ["queued", "running"]
    return bool(RuntimeTaskInstance.get_dr_count(dag_id, run_ids=[run_id], states=states))


def load_airflow_command() -> Callable[[], None]:
    """Returns the `airflow` command as a function, with what reads DAG files already loaded."""
    from airflow.__main__ import main

    import_module("airflow.dag_processing.dagbag")
    return main


async def drain_trigger_log() -> None:
    """Waits until a trigger's log lines have been read from their socket.

    Airflow closes the log when the trigger ends, and leaves out the lines still on their way.
    """
    give_up = time.monotonic() + _LONGEST_LOG_WAIT
    while _has_unread_lines() and time.monotonic() < give_up:
        await asyncio.sleep(0.02)


def _has_unread_lines() -> bool:
    try:
        channel = structlog.get_config()["logger_factory"].io
        return any(fcntl.ioctl(channel, termios.TIOCOUTQ, bytes(4)))
    except (AttributeError, OSError, TypeError, ValueError):
        return False  # No socket, as under dag.test(), or a system that cannot tell.
