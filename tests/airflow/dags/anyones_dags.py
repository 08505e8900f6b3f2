"""Airflow DAGs as anyone might write them, for the tests of the public operators."""

import sys
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, Asset, task

from scalewatch.airflow.operators import MpirunOperator, SlurmOperator

HELLO = "from mpi4py import MPI; c = MPI.COMM_WORLD; print(f'rank {c.rank} of {c.size}')"
# Counts its starts in a folder, then waits there for a file.
GATED = 'echo >>"$0/starts"; echo waiting; until [ -e "$0/go" ]; do sleep 0.2; done'
FAILS_ONCE = 'test -e "$0/tried" && exit; touch "$0/tried"; exit 3'
FOLDER = "{{ dag_run.conf.folder }}"
QUICK_RETRIES = {"retries": 2, "retry_delay": timedelta(seconds=1)}


def note_success(context):
    Path(context["dag_run"].conf["folder"], "callback").touch()


with DAG("commands"):
    MpirunOperator(task_id="hello", command=[sys.executable, "-c", HELLO], ranks_per_node="{{ 2 }}")
    MpirunOperator(task_id="string", command="echo 'two  words' $HOME 100%s")
    MpirunOperator(task_id="talkative", command="seq 3000")
    MpirunOperator(task_id="fails", command=["sh", "-c", "echo sorry >&2; exit 7"])
    MpirunOperator(task_id="fails_once", command=["sh", "-c", FAILS_ONCE, FOLDER], **QUICK_RETRIES)
    MpirunOperator(task_id="typo", command="true", cluster={"partiton": "a"}, **QUICK_RETRIES)
    MpirunOperator(task_id="undeferred", command="echo on a worker", deferrable=False)
    MpirunOperator(
        task_id="callback",
        command="true",
        on_success_callback=note_success,
        outlets=[Asset("made")],
    )


@task
def read_back(folder, all_facts):
    files = {str(file.relative_to(folder)) for file in Path(folder).rglob("*.dat")}
    return [sorted(files), [facts["exit_code"] for facts in all_facts]]


with DAG("facts"):
    writes = MpirunOperator(
        task_id="writes",
        command=["sh", "-c", "mkdir 'a b'; touch 'a b/1.dat' x2.dat y3.dat"],
        cluster={"workdir": FOLDER},
        output_files=["a b", "x*.dat", "missing"],
    )
    both = MpirunOperator.partial(task_id="both", command="true").expand(deferrable=[True, False])
    read_back(writes.output["folder"], both.output)

with DAG("instant"):
    MpirunOperator.partial(task_id="echo").expand(command=[f"echo {n}" for n in range(8)])

with DAG("deadline"):
    MpirunOperator(task_id="job", command="sleep 3000", execution_timeout=timedelta(seconds=15))

with DAG("gated"):
    MpirunOperator(task_id="job", command=["sh", "-c", GATED, FOLDER], **QUICK_RETRIES)

with DAG("gated_on_worker"):
    MpirunOperator(
        task_id="job", command=["sh", "-c", GATED, FOLDER], deferrable=False, **QUICK_RETRIES
    )

with DAG("gated_on_slurm"):
    SlurmOperator(task_id="job", command=["sh", "-c", GATED, FOLDER], **QUICK_RETRIES)

with DAG("slurm"):
    SlurmOperator.partial(
        task_id="hello",
        command=[sys.executable, "-c", HELLO],
        cluster={"launcher": "srun --mpi=pmi2", "time_limit": "5m"},
    ).expand(nodes=[1, 4])
    SlurmOperator(task_id="too_many", command="true", nodes=9)
