"""Each scenario goes through the command and through a served Airflow, and must end alike.

`dag.test()` would not do: it resumes every deferred task, where a triggerer ends most itself.
"""

import re
from dataclasses import dataclass, field

import pytest

from scalewatch.model.home import Home
from scalewatch.model.records import JobRecord, Measurement
from scalewatch.store.store import Store
from scalewatch.workflow.see.status import status_of
from support.airflow_server import write_study
from support.airflow_studies import served_on
from support.repository import Repository

pytestmark = pytest.mark.slow

# The last of three commits takes twice as long.
WORKS = 'echo seconds $(cat "$SCALEWATCH_CHECKOUT/cost")'
# Its job's name ends with the attempt.
DISK_FULL_ONCE = """\
case $PWD in */sw-*-1/work/*) echo "No space left on device"; exit 1;; esac; echo seconds 1
"""
NO_BUDGET = {"budget": {"per_run": 1e-9}}
VARIANTS = {"variants": {"a": {}, "b": {}}, "source": None}


@dataclass(frozen=True)
class Scenario:
    command: str
    """With STUDY for the study file."""
    form: dict
    code: int
    words: str
    """A pattern for what both say."""
    statuses: set | None = None
    """Those of the stored times."""
    program: str = WORKS
    study: dict = field(default_factory=dict)
    dag: str = ""
    jobs: int | None = None


SCENARIOS = {
    "passing-fault": Scenario(
        "run STUDY", {}, 0, "1.00 s", {"ok"}, DISK_FULL_ONCE, {"source": None}, jobs=2
    ),
    "failing-trial": Scenario(
        "run STUDY --trial", {"trial": True}, 3, "it broke", set(), "echo it broke; exit 1"
    ),
    "all-skipped": Scenario(
        "run STUDY",
        {},
        3,
        "Nothing was measured",
        {"skipped"},
        study={"matrix": {"device": "mig-1g.5gb"}, "source": None},
    ),
    "explain-at-budget": Scenario(
        "explain STUDY main~1 main",
        {"base": "main~1", "commit": "main"},
        3,
        "stopped at the budget",
        study={"explain": True, **NO_BUDGET},
        dag="_explain",
    ),
    "variants-at-budget": Scenario(
        "compare STUDY --variants a b",
        {},
        3,
        "stopped at the budget",
        program="echo seconds 1",
        study=VARIANTS | NO_BUDGET,
        dag="_variants",
    ),
    "dry-run": Scenario(
        "backfill STUDY ..main --dry-run",
        {"range": "..main", "dry_run": True},
        0,
        "3 commits, of which 0 measured already",
        set(),
        dag="_backfill",
    ),
    "backfill": Scenario(
        "backfill STUDY ..main~1",
        {"range": "..main~1"},
        0,
        r"time +2 +1.00 s at \w+ +1.00 s at",
        {"ok"},
        dag="_backfill",
    ),
    "nothing-failed": Scenario(
        "run STUDY --failed --commit main",
        {"failed": True, "commit": "main"},
        0,
        "Nothing has failed",
        set(),
    ),
    "size": Scenario(
        "size STUDY --measure-up-to 2 --calls 3600",
        {"up_to": 2, "calls": "3600"},
        0,
        r"only one placement(?s:.*)2 nodes, 2 ranks, cpu was not tried",
        {"ok"},
        dag="_size",
    ),
    "refused-bisection": Scenario(
        "bisect STUDY main main~2",
        {"good": "main", "bad": "main~2"},
        2,
        "must be an ancestor of the bad one",
        set(),
        dag="_bisect",
    ),
    "bisection": Scenario(
        "bisect STUDY main~1 main",
        {"good": "main~1", "bad": "main"},
        1,
        r"Culprit: \w+ Cost 2",
        {"ok"},
        dag="_bisect",
    ),
}


@dataclass(frozen=True)
class Ended:
    is_green: bool
    text: str
    home: Home


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doors")
    repository = Repository(folder / "library")
    for cost in (1, 1.0, 2):
        repository.commit(f"Cost {cost}", {"cost": str(cost)})
    for name, scenario in SCENARIOS.items():
        keys = {
            "source": {"repository": str(repository.path), "branch": "main"},
            "metrics": {"time": {"pattern": r"seconds (\S+)"}, "memory": {"tolerance": "900%"}},
            "benchmarks": [{"name": "b", "command": ["sh", "b.sh"], "rounds": 1, "warmup": 0}],
        } | scenario.study
        given = {key: value for key, value in keys.items() if value is not None}
        write_study(folder / "studies", name, **given).with_name("b.sh").write_text(
            scenario.program
        )
    return folder / "studies"


@pytest.fixture(scope="module")
def through_airflow(studies):
    """Starts all the DAG runs at once, and gives a function that waits for one."""
    with served_on(studies.parent, studies) as (_, airflow):
        dags = {name: name + scenario.dag for name, scenario in SCENARIOS.items()}
        airflow.wait_for_dags(*dags.values())
        runs = {name: airflow.trigger(dag, **SCENARIOS[name].form) for name, dag in dags.items()}

        def wait(name):
            state = airflow.finish(dags[name], runs[name])
            ends = (airflow.task(dags[name], runs[name], task) for task in ("resolve", "finish"))
            return Ended(state == "success", "\n".join(map(airflow.log, ends)), airflow.home)

        yield wait


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_command_and_the_dag_end_alike(name, studies, through_airflow, scalewatch, home):
    scenario = SCENARIOS[name]
    words = [studies / name if word == "STUDY" else word for word in scenario.command.split()]
    done = scalewatch(*words, "--no-report")
    assert done.code == scenario.code, done
    for ended in (Ended(done.code < 2, done.out + done.err, home), through_airflow(name)):
        assert ended.is_green == (scenario.code < 2), ended.text
        assert re.search(scenario.words, ended.text), ended.text
        times = Store(ended.home).records(Measurement, name, metric="time")
        assert scenario.statuses in (None, {row.status for row in times})
        assert scenario.jobs in (None, len(Store(ended.home).records(JobRecord, name)))
        assert name not in [run.study for run in status_of(ended.home).runs]
