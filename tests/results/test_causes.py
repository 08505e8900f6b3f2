"""Rows of the first release store no cause, so it is derived as they are read."""

import pytest

from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from support.rows import STUDY, measurement

JOB = "job sw-abc123-history-0123456789ab-0-1"


@pytest.mark.parametrize(
    ("status", "error", "columns", "cause"),
    [
        ("failed", "ZeroDivisionError", {}, "benchmark"),
        ("timeout", "timed out after 5 s", {}, "benchmark"),
        ("skipped", "needs SciPy", {}, "benchmark"),
        ("failed", "the build failed:\nerror: expected ';'", {"testbed": None}, "build"),
        ("failed", "the build failed:\ncannot lock /w/b: denied", {"testbed": None}, "cluster"),
        ("failed", f"the build did not finish: {JOB} ended as lost", {"testbed": None}, "cluster"),
        ("failed", f"{JOB} ended as node_failure (NODE_FAIL)", {"testbed": None}, "cluster"),
        ("failed", "the ranks ended with exit code 1\nsrun: error: Unable to x", {}, "cluster"),
        ("failed", f"{JOB} ended as cancelled", {"testbed": None}, "cancelled"),
        ("failed", "not launched: its job was never made", {"testbed": None}, "cancelled"),
        ("skipped", "not launched: stopped at the budget of 1", {"testbed": None}, "budget"),
        ("skipped", "NVML is not installed", {"testbed": None}, "no_device"),
        ("skipped", "this node has no energy sensor", {"metric": "energy"}, "no_sensor"),
        ("failed", "the build failed", {"cause": "cluster"}, "cluster"),
    ],
)
def test_a_row_without_a_value_has_a_cause(home, status, error, columns, cause):
    row = measurement("a", None, status=status, error=error, case="{}", **columns)
    Store(home).append(STUDY, "rows", [measurement("a"), row])
    causes = Timeline(Store(home), STUDY).measurements(["cause"])["cause"]
    assert causes.to_pylist() == [None, cause]
