import math

import numpy as np
import pytest

from scalewatch import ScalewatchError, judge
from scalewatch.analysis.verdicts import noise

HISTORY = np.exp(np.random.default_rng(0).normal(0, 0.01, 30))


@pytest.mark.parametrize(
    ("launches", "better", "outcome"),
    [
        ([1.0], "lower", "unchanged"),
        ([1.1], "lower", "inconclusive"),
        ([1.1, 1.11, 1.09], "lower", "regressed"),
        ([2.0, 2.02], "lower", "regressed"),
        ([1.1, 1.11, 1.09], "higher", "improved"),
        ([0.9, 0.91, 0.89], "lower", "improved"),
        ([0.9, 0.91, 0.89], "higher", "regressed"),
        ([1.5, 1.0, 1.0], "lower", "unchanged"),
        ([2.0, 3.0, 2.5, 4.0, 2.2], "lower", "regressed"),
    ],
)
def test_outcome_follows_the_launches_and_the_direction(launches, better, outcome):
    verdict = judge(HISTORY, launches, better=better)
    assert verdict.outcome == outcome
    assert verdict.ratio == pytest.approx(np.median(launches), rel=0.01)


@pytest.mark.parametrize("history", [HISTORY, np.ones(30)])
@pytest.mark.parametrize("ratio", [1.06, 1.5, 10, 1e6, 1e200])
def test_one_slow_launch_neither_passes_nor_convicts(history, ratio):
    assert judge(history, [ratio]).outcome == "inconclusive"
    assert judge(history, [ratio]).suspect


@pytest.mark.parametrize(
    ("history", "launches"),
    [([], [1]), ([1] * 4, [1]), ([math.nan] * 30, [1]), (HISTORY, []), (HISTORY, [math.nan, None])],
)
def test_without_history_or_launches_it_is_inconclusive(history, launches):
    assert judge(history, launches).outcome == "inconclusive"


def test_a_short_history_is_settled_by_paired_launches():
    assert judge([1, 1], [1]).suspect
    assert noise([1, 1]) is None


@pytest.mark.parametrize(
    ("old", "new", "outcome", "ratio"),
    [
        (0, 0, "unchanged", 1),
        (0, 1e-6, "regressed", None),
        (1, 0, "improved", 0),
        (-2, -2, "unchanged", 1),
        (-2, -1, "regressed", 0.5),
        (-2, -3, "improved", 1.5),
        (100, 101, "unchanged", 1.01),
        (100, 104, "regressed", 1.04),
    ],
)
def test_constant_zero_and_negative_series_keep_their_direction(old, new, outcome, ratio):
    verdict = judge([old] * 20, [new] * 3)
    assert (verdict.outcome, verdict.ratio) == (outcome, ratio)


def test_the_tolerance_is_the_smallest_change_that_counts():
    assert judge(HISTORY, [1.15] * 5, tolerance=0.2).outcome == "unchanged"
    assert judge(HISTORY, [1.25] * 5, tolerance=0.2).outcome == "regressed"
    assert judge([1] * 20, [1.001] * 5, tolerance=0).outcome == "regressed"
    assert judge([1] * 20, [1], tolerance=0).outcome == "unchanged"


def test_the_baseline_is_the_level_after_the_last_change():
    history = np.concatenate([2 * HISTORY, HISTORY[:8]])
    assert judge(history, [1.0]).outcome == "unchanged"
    assert judge(history, [2.0] * 3).outcome == "regressed"
    assert noise(history) == pytest.approx(0.01, rel=0.35)


def test_a_slow_mode_that_the_history_knows_is_no_suspect_but_a_new_level_is():
    history = HISTORY * np.tile([1, 1.3, 1], 10)
    assert not judge(history, [1.3]).suspect
    assert judge(history, [1.12]).suspect


@pytest.mark.parametrize(
    "history",
    [[1, 1, 1, 1, 1, 2], [1, 1, 2, 1, 1], [1, 1.01, 0.99, 1, 1, 2, 2, 2], [*HISTORY, 2, 1, 2, 1]],
)
def test_rare_outliers_and_a_young_step_do_not_excuse_a_slowdown_of_their_size(history):
    assert judge(history, [2]).suspect
    assert not judge(history, [1]).suspect
    assert noise(history) < 0.02


def test_bad_options_are_named():
    with pytest.raises(ScalewatchError, match='"lower" or "higher"'):
        judge(HISTORY, [1], better="less")
    with pytest.raises(ScalewatchError, match="tolerance"):
        judge(HISTORY, [1], tolerance=-0.1)
