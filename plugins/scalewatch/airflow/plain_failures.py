"""Ends a task with one line where the cause is no fault of ours, and hands it on to `finish`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk.exceptions import AirflowFailException

from airflow import sdk
from scalewatch.airflow.run_ids import sibling_ids
from scalewatch.model import full_disk
from scalewatch.model.errors import ScalewatchError, StoreError, UnreachableError
from scalewatch.model.fields import as_list
from scalewatch.model.problems import problem_of

log = logging.getLogger(__name__)

_KEY = "problem"


class Refusal(SystemExit):
    """Fails a task for good. Airflow logs a traceback for every exception but an exit."""


@contextmanager
def failing_plainly() -> Iterator[None]:
    try:
        yield
    except (Exception, AirflowFailException) as error:
        is_verdict = isinstance(error, AirflowFailException)
        problem = str(error) if is_verdict else problem_of(error)
        if problem is None:
            raise
        log.error("%s", problem)
        sdk.get_current_context()["ti"].xcom_push(_KEY, problem)
        may_pass = isinstance(error, UnreachableError | StoreError) or full_disk.is_told_in(problem)
        is_final = is_verdict or (isinstance(error, ScalewatchError) and not may_pass)
        raise (Refusal if is_final else SystemExit)(1) from None


def task(function: Callable[..., Any] | None = None, **settings: Any) -> Callable[..., Any]:
    """Stands for Airflow's `task` decorator, and makes the task fail plainly."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        made: Callable[..., Any] = sdk.task(**settings)(failing_plainly()(function))
        return made

    return decorate(function) if function else decorate


def problems_of_failed_tasks(ti: Any) -> list[str]:
    """Says of each failed task of this task's run why it failed."""
    names, problems = sibling_ids(ti.task), []
    if not ti.get_ti_count(ti.dag_id, task_ids=names, run_ids=[ti.run_id], states=["failed"]):
        return []
    for name in names:
        if ti.get_ti_count(ti.dag_id, task_ids=[name], run_ids=[ti.run_id], states=["failed"]):
            told = ti.xcom_pull(task_ids=name, key=_KEY)
            reasons = as_list(told) if isinstance(told, str | None) else list(told)
            reasons = list(dict.fromkeys(filter(None, reasons))) or ["see its log"]
            problems += [f"The task {name} failed: {reason}" for reason in reasons]
    return problems
