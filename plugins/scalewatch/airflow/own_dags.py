"""A study's run as a part of anyone's DAG."""

from pathlib import Path
from typing import Any

from airflow.sdk import TaskGroup

from scalewatch.airflow import forms
from scalewatch.airflow.dag_settings import TASK_DEFAULTS
from scalewatch.airflow.internals import current_dag
from scalewatch.airflow.tasks import run_tasks
from scalewatch.study.file import load_study
from scalewatch.workflow.judge.kind import COMPARE, HISTORY
from scalewatch.workflow.measure.kind import MeasureRequest


def study_tasks(
    study: str | Path,
    *,
    commit: Any = None,
    base: Any = None,
    benchmarks: Any = None,
    nodes: Any = None,
    variants: Any = None,
    fail_on_regression: bool = False,
    group_id: str | None = None,
) -> TaskGroup:
    """Adds the tasks of a study's run to the current DAG, as a group.

    Its last task, `finish`, returns what `run --json` prints, and fails if anything that was
    asked for is not measured.

    :param study: The study's file or folder, relative to the DAG's file.
    :param commit: Default: the head of the study's branch. It and the next four are templated.
    :param base: The commit to judge it against, in place of its history.
    :param fail_on_regression: A regression fails `finish` too. Without `base`, so does an earlier
        one that the commit still has, unless it was accepted.
    :param group_id: Default: the study's name.
    """
    dag = current_dag()
    study_file = load_study(Path(dag.folder, Path(study).expanduser()).resolve())
    retrying: Any = {name: value for name, value in TASK_DEFAULTS.items() if name != "owner"}
    answers = {"commit": commit, "base": base}
    answers |= {"benchmarks": benchmarks, "nodes": nodes, "variants": variants}
    name = group_id or study_file.study.name.replace(".", "_")
    with TaskGroup(name, default_args=retrying) as group:
        run_tasks(
            study_file,
            HISTORY,
            _request,
            run_prefix=f"{dag.dag_id}-{group.group_id}",
            answers=answers,
            fail_on_regression=fail_on_regression,
        )
    return group


def _request(context: forms.Context) -> forms.Asked:
    answers = context["params"]
    commit, base = (forms.text(answers, name) for name in ("commit", "base"))
    request = MeasureRequest(commit=commit, base=base, **forms.narrowing(answers))
    return COMPARE if base else HISTORY, request
