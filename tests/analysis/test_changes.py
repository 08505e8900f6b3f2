import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch import ScalewatchError, find_changes, judge
from scalewatch.analysis.paired import compare


def noisy(levels, lengths, sigma=0.02, seed=0):
    values = np.repeat(levels, lengths).astype(float)
    return values * np.exp(np.random.default_rng(seed).normal(0, sigma, len(values)))


def positions(values):
    return [change.position for change in find_changes(values)]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_steps_are_found_at_their_first_point_in_any_unit(unit):
    up, down = find_changes(noisy([1, 1.2, 0.9], [30, 25, 40]) * unit)
    assert (up.position, down.position) == (30, 55)
    assert (up.ratio, down.ratio) == pytest.approx((1.2, 0.75), rel=0.02)
    assert up.after == down.before == pytest.approx(1.2 * unit, rel=0.02)


def test_level_noise_has_hardly_any_changes():
    assert sum(len(find_changes(noisy([1], [200], seed=seed))) for seed in range(50)) <= 1


def test_outliers_and_a_short_burst_are_no_change():
    values = noisy([1], [80])
    values[[0, 10, 40, 41, 42, 79]] *= 3
    assert positions(values) == []


def test_a_step_is_found_among_launches_that_flip_between_two_speeds():
    slow = np.random.default_rng(1).random(120) < 0.4
    (found,) = positions(noisy([1, 1.5], [60, 60], sigma=0.01) * np.where(slow, 1.2, 1))
    assert found == 60


def test_a_step_under_two_percent_is_no_change_even_without_noise():
    assert positions([100] * 30 + [101] * 30) == []
    assert positions([100] * 30 + [103] * 30) == [30]


@pytest.mark.parametrize(("age", "expected"), [(1, []), (2, []), (3, []), (4, [20]), (5, [20])])
def test_a_young_step_waits_for_its_fourth_point_and_is_never_dated_back(age, expected):
    assert positions(noisy([1, 2], [20, age])) == expected


def test_missing_values_keep_the_positions_of_the_others():
    values = [1.0] * 10 + [None, math.nan, math.inf] + [2.0] * 10
    assert positions(values) == [13]
    assert positions(pd.Series(values, index=range(100, 123), dtype="Float64")) == [13]
    assert positions(iter(values)) == [13]


@pytest.mark.parametrize(
    ("before", "after", "ratio"), [(0, 5, None), (5, 0, 0), (-2, -3, 1.5), (-1, 1, -1)]
)
def test_zeros_and_negative_values_have_changes_too(before, after, ratio):
    (change,) = find_changes([before] * 12 + [after] * 12)
    assert (change.position, change.ratio) == (12, ratio)


@pytest.mark.parametrize("values", [[], [1], [0] * 50, [7] * 50, [math.nan] * 50, [1, 1, 5, 5]])
def test_constant_and_short_series_have_no_changes(values):
    assert find_changes(values) == []


@pytest.mark.parametrize("at", [238, 240, 242, 278, 279, 280, 281, 318, 320, 519, 521, 1490])
def test_a_step_near_the_edge_of_a_window_is_found_once(at):
    assert positions(noisy([1, 1.3], [at, 1500 - at])) == [at]


def test_what_is_not_a_series_of_numbers_is_refused():
    for values in (["fast", "slow"], [[1, 2], [3, 4]], 3.0):
        with pytest.raises(ScalewatchError, match="sequence of numbers"):
            find_changes(values)


ANY_VALUES = st.lists(st.floats() | st.sampled_from([0.0, 1.0, -1.0]), max_size=40)


@pytest.mark.filterwarnings("error")
@given(ANY_VALUES, ANY_VALUES)
def test_any_floats_give_finite_results_without_warnings(old, new):
    changes = find_changes(old + new)
    assert [c.position for c in changes] == sorted({c.position for c in changes})
    for result in (*changes, judge(old, new), compare(old, new), compare(old, new, paired=False)):
        assert result.ratio is None or math.isfinite(result.ratio)
