import itertools
import math

import numpy as np
import pytest

from scalewatch import ScalewatchError, search
from scalewatch.analysis.tuning.space import build_space

GRID = [dict(zip("abcd", row, strict=True)) for row in itertools.product(range(6), repeat=4)]
BEST = {"a": 4, "b": 1, "c": 3, "d": 5}


def bowl(candidate):
    return sum((candidate[name] - BEST[name]) ** 2 for name in BEST)


def tried_by(cost, candidates=GRID, **options):
    tried = []
    best = search(candidates, lambda each: (tried.append(each), cost(each))[1], **options)
    return best, tried


@pytest.mark.parametrize(("strategy", "budget"), [("bayesian", 60), ("genetic", 250)])
def test_informed_strategies_find_the_optimum_in_a_small_part_of_the_space(strategy, budget):
    for seed in range(3):
        assert search(GRID, bowl, budget=budget, seed=seed, strategy=strategy) == BEST


@pytest.mark.parametrize("strategy", ["bayesian", "genetic", "random"])
def test_the_budget_is_spent_on_distinct_candidates_and_the_seed_fixes_them(strategy):
    best, tried = tried_by(bowl, budget=30, seed=1, strategy=strategy)
    assert len({tuple(each.values()) for each in tried}) == len(tried) == 30
    assert best is min(tried, key=bowl)
    assert tried == tried_by(bowl, budget=30, seed=1, strategy=strategy)[1]
    assert tried != tried_by(bowl, budget=30, seed=2, strategy=strategy)[1]


def test_a_space_within_the_budget_is_searched_in_full():
    assert tried_by(bowl, GRID[:40], budget=200, seed=0)[1] == GRID[:40]


@pytest.mark.parametrize("failure", [None, math.nan, -math.inf])
def test_a_failing_region_is_avoided(failure):
    best, tried = tried_by(lambda c: failure if c["a"] < 3 else bowl(c) - 9, budget=60, seed=0)
    assert best == BEST
    assert sum(each["a"] < 3 for each in tried[15:]) < 15  # Of 45; at random, half.


def test_a_flat_cost_and_candidates_of_any_shape_are_searched():
    odd = [{"kind": kind, "tile": [n, n]} for kind in ("x", None, 2.5) for n in range(9)]
    odd += [{}, {"extra": True}]
    assert search(odd, lambda each: 1, budget=25, seed=0) in odd
    best, tried = tried_by(lambda each: len(str(each)), odd, budget=25, seed=0)
    assert best is min(tried, key=lambda each: len(str(each)))


@pytest.mark.slow
def test_a_budget_beyond_the_models_capacity_goes_on():
    best, tried = tried_by(bowl, budget=700, seed=0)
    assert (best, len({tuple(each.values()) for each in tried})) == (BEST, 700)


@pytest.mark.parametrize(
    ("candidates", "budget", "words"),
    [
        ([], 5, "no configurations"),
        (GRID, 0, "at least 1"),
        ([1, 2], 5, "must be a dict"),
        (itertools.repeat({"a": 1}), 5, "more than 500,000"),
        (GRID, 5, "all 5 candidates that were measured failed"),
    ],
)
def test_a_search_that_cannot_succeed_says_why(candidates, budget, words):
    with pytest.raises(ScalewatchError, match=words):
        search(candidates, lambda each: None, budget=budget, seed=0)


def configurations(space):
    return [space[index] for index in range(len(space))]


def test_the_space_holds_what_python_would_keep():
    params = {"mode": ["a", "b"], "M": [64, 16, 48, 16], "D": [0, 8, 16], "V": [1, 2, 3]}
    space = build_space(params, ["M % (D * V) == 0", "mode == 'a' or V < size"], {"size": 2})
    expected = [
        {"mode": mode, "M": m, "D": d, "V": v}
        for mode, m, d, v in itertools.product("ab", [16, 48, 64], [8, 16], [1, 2, 3])
        if m % (d * v) == 0 and (mode == "a" or v < 2)
    ]
    assert sorted(configurations(space), key=str) == sorted(expected, key=str)
    assert [space.index(each) for each in configurations(space)] == list(range(len(space)))


def test_restrictions_prune_a_product_that_could_never_be_listed():
    params = {f"p{n}": list(range(10)) for n in range(15)}
    space = build_space(params, [f"p{n} == p{n + 1}" for n in range(14)])
    assert np.array_equal(space.codes, np.tile(np.arange(10), (15, 1)))


@pytest.mark.parametrize(
    ("count", "restrictions", "words"),
    [
        (2, ["p0 < 5", "p0 + p1 > 99"], r'left after the restriction "p0 \+ p1 > 99"'),
        (2, ["p0 % 2"], "is not a condition"),
        (2, ["p9 > 1"], '"p9" is not one of'),
        (30, [], "more than 500,000 valid"),
        pytest.param(
            9, ["p0+p1+p2+p3+p4+p5+p6+p7+p8 < 1"], "tested on more", marks=pytest.mark.slow
        ),
    ],
)
def test_a_space_that_is_empty_huge_or_badly_restricted_is_refused(count, restrictions, words):
    with pytest.raises(ScalewatchError, match=words):
        build_space({f"p{n}": list(range(10)) for n in range(count)}, restrictions)
