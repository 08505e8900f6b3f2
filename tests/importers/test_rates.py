import pytest

from scalewatch.model.units import likely_better


@pytest.mark.parametrize("unit", ["ops/ms", "ops/µs", "ns/day", "steps per hour", "MB/s", "it/sec"])
def test_an_amount_per_time_is_better_higher(unit):
    assert likely_better("perf", unit) == "higher"


@pytest.mark.parametrize("unit", ["fps", "Gbps", "IOPS", "MLUPS", "GTEPS", "QPS"])
def test_a_rate_with_a_name_of_its_own_is_better_higher(unit):
    assert likely_better("perf", unit) == "higher"


@pytest.mark.parametrize(
    "unit", ["steps", "ps", "ms/op", "hour/ns", "days/ns", "s/day", "ms", "B/op"]
)
def test_a_cost_is_better_lower(unit):
    assert likely_better("perf", unit) == "lower"
