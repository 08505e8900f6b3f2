import math

import numpy as np
import pytest
from scipy import stats

from scalewatch.analysis.paired import COMPARISON_LOOKS, LOOKS, compare, quick_looks
from scalewatch.analysis.ranks import RankEstimate
from scalewatch.analysis.sequential import SCREENING_LAUNCHES, Inquiry

SERIES = 200


def gaussian(random, count):
    return np.exp(random.normal(0, 0.02, count))


def heavy_tailed(random, count):
    """One launch in twenty is also disturbed, by 30% on average."""
    disturbed = (random.random(count) < 0.05) * random.exponential(0.3, count)
    return gaussian(random, count) * np.exp(disturbed)


def two_speeds(random, count):
    return gaussian(random, count) * random.choice([1, 8], count)


def pair_until_decided(inquiry, old, new, looks):
    for pairs in looks:
        found = inquiry.compare(old[:pairs], new[:pairs])
        if not inquiry.is_worth_more(found, pairs):
            break
    return found, 2 * pairs


def merge_one_series(random, draw, ratio):
    """The outcome, and the further launches that it took."""
    first = ratio * draw(random, 1)[0]
    inquiry = Inquiry(tuple(draw(random, 30)), series_count=SERIES, first=first)
    if not inquiry.first_look(first).suspect:
        return "unchanged", 0
    screening = SCREENING_LAUNCHES * inquiry.has_seen_the_like(first)
    if screening and inquiry.is_cleared_by(ratio * draw(random, screening)):
        return "unchanged", screening
    old, new = draw(random, LOOKS[-1]), ratio * draw(random, LOOKS[-1])
    found, launches = pair_until_decided(inquiry, old, new, LOOKS)
    return found.outcome, screening + launches


@pytest.mark.parametrize("looks", [COMPARISON_LOOKS, quick_looks(1, with_third_pair=True)])
def test_untouched_code_that_flips_between_two_speeds_seldom_gets_a_verdict(looks):
    random = np.random.default_rng(0)
    sides = ((two_speeds(random, 24), two_speeds(random, 24)) for _ in range(1000))
    found = [pair_until_decided(Inquiry(is_comparison=True), *each, looks)[0] for each in sides]
    false = sum(each.outcome in ("regressed", "improved") for each in found)
    covering = sum(each.low <= 1 <= each.high for each in found)
    print(f"{false} false verdicts; {covering} intervals cover")
    assert (false <= 5, covering >= 950) == (True, True)


@pytest.mark.parametrize("count", [5, 8, 12])
def test_the_chances_of_ranks_are_those_that_scipy_computes(count):
    old, new = np.random.default_rng(count).normal([[0], [0.5]], 1, (2, count))
    exactly = {"alternative": "greater", "method": "exact"}
    for ranks, test in (
        (RankEstimate.of_samples(old, new), stats.mannwhitneyu(new, old, **exactly)),
        (RankEstimate.of_differences(new - old), stats.wilcoxon(new - old, **exactly)),
    ):
        assert ranks.chances[(ranks.shifts < 0).sum()] == pytest.approx(test.pvalue)


@pytest.mark.slow
@pytest.mark.parametrize(("draw", "most_launches"), [(gaussian, 20), (heavy_tailed, 70)])
def test_at_most_one_clean_merge_in_100_raises_an_alert(draw, most_launches):
    random = np.random.default_rng(0)
    merges = [[merge_one_series(random, draw, 1) for _ in range(SERIES)] for _ in range(100)]
    alerts = sum(any(outcome == "regressed" for outcome, _ in merge) for merge in merges)
    launches = sum(spent for merge in merges for _, spent in merge) / len(merges)
    print(f"{alerts} alerts; {launches} further launches a merge")
    assert alerts <= 1
    # Each of a merge's ten disturbed launches looks like a regression, and is launched again.
    assert launches <= most_launches


@pytest.mark.slow
@pytest.mark.parametrize("draw", [gaussian, heavy_tailed])
def test_a_ten_percent_slowdown_in_one_series_is_reported(draw):
    random = np.random.default_rng(0)
    reported = np.mean([merge_one_series(random, draw, 1.1)[0] == "regressed" for _ in range(1000)])
    print(f"{reported} reported")
    assert reported >= 0.95


def test_twofold_is_decided_by_the_second_look_despite_a_wild_launch_on_a_noisy_machine():
    random = np.random.default_rng(0)
    for _ in range(50):
        old, new = np.exp(random.normal(0, 0.08, (2, 12)))
        assert compare(old[:6], 2 * new[:6]).outcome == "regressed"
        old[random.integers(6)] *= 3
        assert compare(old, 2 * new).outcome == "regressed"


@pytest.mark.parametrize(("sigma", "least"), [(0.1, 0.99), (0.2, 0.85)])
def test_half_as_slow_again_is_confirmed_within_the_looks_on_a_very_noisy_machine(sigma, least):
    random, confirmed = np.random.default_rng(0), []
    for _ in range(100):
        old, new = np.exp(random.normal(0, sigma, (2, COMPARISON_LOOKS[-1])))
        looks = (compare(old[:n], 1.5 * new[:n], series_count=10).outcome for n in COMPARISON_LOOKS)
        confirmed.append(next((o for o in looks if o != "inconclusive"), None) == "regressed")
    assert np.mean(confirmed) >= least


def test_the_interval_holds_the_true_ratio_about_19_times_in_20():
    random = np.random.default_rng(0)
    found = [compare(gaussian(random, 12), 1.1 * gaussian(random, 12)) for _ in range(400)]
    assert 0.9 <= np.mean([each.low < 1.1 < each.high for each in found]) <= 0.98


def test_drift_that_both_commits_share_cancels():
    random, drift = np.random.default_rng(0), np.repeat([1, 1.6], 6)
    old, new = drift * gaussian(random, 12), drift * gaussian(random, 12)
    assert compare(old, new).outcome == "unchanged"
    assert compare(old, 1.1 * new).outcome == "regressed"


def test_launches_that_flip_between_two_speeds_are_not_a_step():
    assert compare([1, 1, 1, 2, 1, 1], [2, 1, 2, 2, 2, 2]).outcome == "inconclusive"


def test_more_series_need_more_evidence():
    old = [1.0, 1.02, 0.98, 1.01, 0.99, 1.0]
    new = [1.08, 1.04, 1.05, 1.07, 1.06, 1.05]
    assert compare(old, new).outcome == "regressed"
    assert compare(old, new, series_count=1000).outcome == "inconclusive"


def test_a_noisy_history_outweighs_launches_that_happen_to_agree():
    assert compare([1] * 6, [1.05] * 6).outcome == "regressed"
    assert compare([1] * 6, [1.05] * 6, noise=0.1).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("old", "new", "better", "outcome", "ratio"),
    [
        (0.5, 0.5, "lower", "unchanged", 1),
        (0, 0, "lower", "unchanged", 1),
        (0, 3, "lower", "regressed", None),
        (3, 0, "higher", "regressed", 0),
        (-2, -1, "lower", "regressed", 0.5),
        (-2, -1, "higher", "improved", 0.5),
        (-2, -4, "lower", "improved", 2),
        (100, 101.9, "lower", "unchanged", 1.019),
    ],
)
def test_constant_figures_are_decided_at_the_first_look(old, new, better, outcome, ratio):
    found = compare([old] * COMPARISON_LOOKS[0], [new] * COMPARISON_LOOKS[0], better=better)
    assert (found.outcome, found.ratio) == (outcome, pytest.approx(ratio))


def test_failed_launches_are_passed_over_but_never_pass():
    assert compare([1, None, 1, 1, 1, 1], [2, 2, 2, math.nan, 2, 2]).outcome == "regressed"
    assert compare([1] * 6, [None] * 6).outcome == "inconclusive"
    assert compare([1] * 6, [1] + [None] * 5).outcome == "inconclusive"


def test_against_history_the_luck_of_one_job_is_no_change():
    history = gaussian(np.random.default_rng(0), 30)
    assert compare(history, [1.04] * 6, paired=False).outcome != "regressed"
    assert compare(history, [1.2] * 6, paired=False).outcome == "regressed"
