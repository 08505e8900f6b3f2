import math
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch import ScalewatchError
from scalewatch.analysis.tuning.space import build_space
from scalewatch.analysis.tuning.trials import pareto_front, trials_table
from scalewatch.analysis.tuning.tuner import Tuner
from scalewatch.study.tune import Search

SPACE = build_space({"x": range(12), "y": range(8), "gpu_clock": [600, 800, 1000, 1200, 1400]})
SMALL = build_space({"x": range(6)})


def kernel(x, y=3, gpu_clock=1400):
    """Fastest at x=9. Power grows with x, so the least energy is elsewhere."""
    time = (1 + 0.02 * (x - 9) ** 2 + 0.1 * (y - 3) ** 2) * 1400 / gpu_clock
    power = (1 + x / 2) * (2 + (gpu_clock / 1000) ** 3)
    return {"time": time, "energy": time * power, "rate": 1 / time}


def tuned(measure=kernel, space=SPACE, **settings):
    tuner = Tuner(space, Search(**settings))
    for batch in tuner.batches():
        assert len(tuner.trials.keys() | set(batch)) <= tuner.budget
        for index in batch:
            tuner.tell(index, measure(**space[index]), ["rate"])
    return tuner


def chosen(tuner):
    return {name: each and tuple(each.params.values()) for name, each in tuner.answers().items()}


def test_the_three_answers_differ_and_are_found_within_the_budget():
    assert chosen(tuned(budget=120, per_job=10)) == {
        "race_to_idle": (9, 3, 1400),
        "race_to_idle_clocks": (9, 3, 1000),
        "energy_to_solution": (0, 3, 1000),
    }


@pytest.mark.parametrize("strategy", ["default", "genetic", "random"])
@pytest.mark.parametrize("budget", [1, 2, 7, 30])
def test_any_budget_gives_confirmed_answers_that_agree_with_each_other(strategy, budget):
    fastest, clocks, least, _ = (
        tuned(budget=budget, strategy=strategy, objective="rate").answers().values()
    )
    assert all(each.confirmed for each in (fastest, clocks, least))
    assert fastest.time <= min(clocks.time, least.time)
    assert least.energy <= clocks.energy <= fastest.energy
    assert clocks.params | {"gpu_clock": 0} == fastest.params | {"gpu_clock": 0}


def test_a_lucky_or_flaky_trial_does_not_win():
    launches = Counter()

    def measure(x):
        launches[x] += 1
        if launches[x] == 1 and x < 4:
            return {"time": 0.01 * (x + 1)}
        return None if x < 3 else kernel(x)

    answer = tuned(measure, SMALL).answers()["race_to_idle"]
    assert (answer.params, answer.time, answer.confirmed) == ({"x": 5}, kernel(5)["time"], True)


def test_without_energy_the_whole_budget_goes_to_time():
    tuner = tuned(lambda **at: {"time": kernel(**at)["time"]}, budget=50, objective="GFLOPS/W")
    assert len(tuner.trials) == 50
    assert list(chosen(tuner).values()) == [(9, 3, 1400), None, None, None]


@pytest.mark.parametrize(
    ("settings", "x"),
    [
        ({"objective": "rate"}, 5),
        ({"objective": "rate", "better": "lower"}, 0),
        ({"objective": "1 / energy"}, 0),
        ({"objective": "energy * time**3"}, 5),
        ({"objective": "time / x"}, 5),
    ],
)
def test_an_objective_is_a_metric_or_a_formula_with_its_natural_direction(settings, x):
    assert chosen(tuned(space=SMALL, **settings))["objective"] == (x,)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"objective": "tmie"}, 'needs "tmie".*energy, rate, time'),
        ({"objective": "energy / time"}, "say with `better`"),
        ({"strategy": "Brute Force", "budget": 3}, "needs all 6"),
    ],
)
def test_settings_that_cannot_work_are_named(settings, words):
    with pytest.raises(ScalewatchError, match=words):
        tuned(space=SMALL, **settings)


def test_what_was_not_told_is_asked_for_again():
    tuner = Tuner(SPACE, Search(budget=40))
    for batch in tuner.batches():
        tuner.tell(batch[-1], kernel(**SPACE[batch[-1]]))
    assert len(tuner.trials) > 30
    assert tuner.answers()["race_to_idle"].confirmed


@given(st.lists(st.tuples(*[st.sampled_from([1, 2, 3, 4, math.nan])] * 2), max_size=12))
def test_the_pareto_front_is_what_nothing_dominates(points):
    expected = [
        math.isfinite(t + e) and not any(u <= t and f <= e and u + f < t + e for u, f in points)
        for t, e in points
    ]
    assert pareto_front([t for t, _ in points], [e for _, e in points]).tolist() == expected


def test_the_trials_table_has_a_row_for_each_configuration_in_the_order_tried():
    rows = [
        ("z", "time", 4, "ok", None),
        ("z", "energy", 5, "ok", None),
        ("a", "time", None, "timeout", "hung"),
        ("m", "time", None, "failed", "the job was cancelled"),
        ("m", "time", 1, "ok", None),
        ("m", "energy", None, "skipped", "no sensor"),
        ("z", "time", 6, "ok", None),
    ]
    table = trials_table(
        pd.DataFrame(rows, columns=["params", "metric", "value", "status", "error"])
    )
    assert table[["params", "trial", "status", "launches", "pareto"]].to_numpy().tolist() == [
        ["z", 1, "ok", 2, True],
        ["a", 2, "timeout", 0, False],
        ["m", 3, "ok", 1, False],
    ]
    assert table["throughput"].tolist() == pytest.approx([0.2, math.nan, 1], nan_ok=True)
    assert table["efficiency"].tolist() == pytest.approx([0.2, math.nan, math.nan], nan_ok=True)
