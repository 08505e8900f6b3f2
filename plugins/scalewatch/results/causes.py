"""Why a row has no value, and whether the code under test can be held to account for it."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.records import Cause
from scalewatch.store.schemas import decoded, with_column

OF_THE_CODE = ("benchmark", "build")
FAILED = ("failed", "timeout")

NOT_MEASURED = "not measured"
"""Stands for the status of a point that lacks its value through no fault of the code."""

DERIVED_FROM = ("value", "status", "error", "testbed", "metric", "case")
"""The columns that `with_causes` needs."""

# The first release stored only these words. Nothing that is written today depends on them.
_FIRST_WORDS: dict[str, Cause] = {
    r"the build failed:\ncannot lock ": "cluster",
    r"the build failed": "build",
    r"not launched: stopped at the budget": "budget",
    r"not launched: ": "cancelled",
    r"(the build did not finish: )?job \S+ (ended as cancelled|was given up)": "cancelled",
    r"job \S+ ended as no_device": "no_device",
    r"(the build did not finish: )?job \S+ ended as ": "cluster",
    r"the build is missing|cannot lock |cannot start the launcher": "cluster",
    r"the ranks ended with .*srun: error: (Unable to|Task launch for|Node failure)": "cluster",
}
_OF_A_SENSOR = re.compile(r"(energy|power)\w* was not measured")


def is_failure(status: str, cause: str | None) -> bool:
    """Tells whether the code under test failed, rather than what it ran on."""
    return status in FAILED and cause in OF_THE_CODE


def shown_status(status: str, cause: str | None) -> str:
    """Returns a row's status, unless it would lay an outage or a cancellation on the code."""
    return NOT_MEASURED if status in FAILED and cause not in OF_THE_CODE else status


def with_causes(table: pa.Table) -> pa.Table:
    """Fills in `cause` for imported rows and those of the first release, which store none."""
    lacking = pc.and_(table["value"].is_null(), table["cause"].is_null()).combine_chunks()
    if not pc.any(lacking).as_py():
        return table
    columns = table.select(DERIVED_FROM[1:]).filter(lacking).to_pydict().values()
    facts = list(zip(*columns, strict=True))
    causes = {each: cause_of(*each) for each in set(facts)}
    derived = pa.array([causes[each] for each in facts], pa.string())
    filled = pc.replace_with_mask(decoded(table["cause"]).combine_chunks(), lacking, derived)
    return with_column(table, "cause", filled)


def cause_of(
    status: str, error: str | None, testbed: str | None, metric: str, case: str | None
) -> Cause:
    """Derives the cause of a row that has neither a value nor a stored cause."""
    for words, cause in _FIRST_WORDS.items():
        if re.match(words, error or "", re.DOTALL):
            return cause
    if status != "skipped":
        return "cluster" if case and testbed is None else "benchmark"
    if metric.startswith(("energy", "power")) or _OF_A_SENSOR.match(error or ""):
        return "no_sensor"
    return "no_device" if testbed is None else "benchmark"
