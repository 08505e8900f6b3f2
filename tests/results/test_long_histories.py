"""Retired series, the geometric mean, and the models of old commits."""

import pytest

from scalewatch.results.fits import fits_of
from scalewatch.results.history import read_history
from scalewatch.results.study import StudyResults
from scalewatch.results.trend import geometric_mean
from scalewatch.store.store import Store
from support.rows import STUDY, measurement, record_branch


@pytest.fixture
def history_of(home):
    """Takes series as (their values by slot, their columns)."""

    def read(*series):
        store, count = Store(home), 1 + max(slot for values, _ in series for slot in values)
        record_branch(store, [f"c{slot}" for slot in range(count)])
        rows = [
            measurement(f"c{slot}", value, **columns)
            for values, columns in series
            for slot, value in values.items()
        ]
        store.append(STUDY, "rows", rows)
        return read_history(StudyResults(store, STUDY))

    return read


def flat(slots, value=1.0):
    return dict.fromkeys(slots, value)


@pytest.mark.parametrize(
    ("other_slots", "other", "is_retired"),
    [
        (range(5, 6), {"testbed": "new"}, True),
        (range(8), {"testbed": "new"}, True),
        (range(7), {"testbed": "new"}, False),
        (range(5, 6), {"version": "2"}, True),
        (range(8), {"params": '{"n": 2}'}, True),
        (range(9), {"cluster": "lumi", "testbed": "lumi: EPYC"}, False),
        (range(9), {"nodes": 2, "ranks": 2}, False),
        (range(9), {"benchmark": "qr"}, False),
        (range(9), {"benchmark": "qr", "testbed": "new"}, True),
    ],
)
def test_a_series_retires_when_another_took_its_place(history_of, other_slots, other, is_retired):
    history = history_of((flat(range(5)), {}), (flat(other_slots, 2.0), other))
    assert {line.values[0]: line.retired for line in history.lines} == {1: is_retired, 2: False}


@pytest.mark.parametrize(("commits", "is_retired"), [(300, False), (400, True)])
def test_a_series_retires_after_a_year_of_daily_commits_without_it(history_of, commits, is_retired):
    other = {"benchmark": "qr", "cluster": "lumi", "testbed": "lumi: EPYC"}
    history = history_of((flat(range(5)), {}), (flat(range(commits), 2.0), other))
    assert {line.values[0]: line.retired for line in history.lines} == {1: is_retired, 2: False}


def test_the_mean_weighs_benchmarks_alike_and_a_new_testbed_makes_no_jump(history_of):
    history = history_of(
        ({0: 1.0, 1: 4.0}, {}),
        ({2: 50.0, 3: 50.0}, {"testbed": "new"}),
        *((flat(range(4)), {"benchmark": "qr", "params": f'{{"n": {n}}}'}) for n in range(3)),
    )
    assert list(geometric_mean(history)) == pytest.approx([1, 2, 2, 2])


def test_a_run_of_one_benchmark_does_not_give_it_the_weight_of_all(history_of):
    history = history_of(({0: 1.0, 1: 1.0, 2: 4.0}, {}), (flat(range(2)), {"benchmark": "qr"}))
    assert geometric_mean(history)[-1] == pytest.approx(2)


def test_a_sparse_series_lays_no_old_change_on_the_commit_where_it_resumes(history_of):
    dense = flat(range(5)) | flat(range(5, 30), 2.0)
    history = history_of((dense, {}), ({0: 1.0, 28: 2.0, 29: 2.0}, {"testbed": "new"}))
    assert list(geometric_mean(history)[4:]) == pytest.approx([1] + [2] * 25)


def test_every_commit_of_a_long_history_has_a_model_of_its_own_level(history_of):
    def times(nodes):
        return flat(range(30), 0.1 + 0.9 / nodes) | flat(range(30, 60), 0.3 + 0.7 / nodes)

    history = history_of(*((times(n), {"nodes": n, "ranks": n}) for n in (1, 2, 4, 8)))
    fits = fits_of(history.lines)
    fractions = {slot: fit.model.serial_fraction for fit in fits for slot in fit.slots}
    assert [fractions[slot] for slot in range(60)] == pytest.approx([0.1] * 30 + [0.3] * 30)
    assert len(fits) == 2
