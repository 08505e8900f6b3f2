import math

import numpy as np
import pandas as pd
import pytest

from scalewatch import ScalewatchError, fit_scaling
from scalewatch.model.series import Series
from scalewatch.results.changes import changes_table
from scalewatch.results.points import points
from scalewatch.results.scaling import scaling_table
from scalewatch.study.study import Study

STUDY = Study(name="s", benchmarks=[{"name": "b", "command": "true"}])
NULL_KEYS = {
    **Series(study="s", benchmark="b", cluster="c", testbed=None, metric="time").key(),
    **{"commit": None, "position": 0, "status": "ok", "cause": None, "run_id": "r", "error": None},
}


def history(*rows):
    frame = pd.DataFrame([NULL_KEYS | row for row in rows])
    return frame.assign(measured_at=pd.to_datetime(frame.index, unit="s", utc=True))


def failure(**keys):
    return {"value": None, "status": "timeout", "error": "hung", **keys}


def test_a_point_is_the_median_of_the_launches_that_worked():
    found = points(
        history({"value": 3}, failure(position=1), {"value": 1}, {"value": 50}, failure())
    )
    assert found["value"].tolist() == pytest.approx([3, math.nan], nan_ok=True)
    assert found["launches"].tolist() == [3, 0]
    assert found["status"].tolist() == ["ok", "timeout"]
    assert found["error"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("shared", "larger", "speedup", "efficiency"),
    [
        ({"scaling": "strong"}, {"nodes": 4, "ranks": 4, "value": 4}, 2, 0.5),
        ({"scaling": "weak"}, {"nodes": 4, "ranks": 4, "value": 10}, 3.2, 0.8),
        ({}, {"ranks": 2, "value": 5}, 1.6, 0.8),
        ({"scaling": "strong"}, {"threads": 4, "value": 4}, 2, 0.5),
        ({"scaling": "weak"}, {"threads": 2, "value": 4}, 2, 1),
        ({"device": "cuda", "devices_per_node": 1}, {"devices_per_node": 4, "value": 4}, 2, 0.5),
        ({"device": "mig-1g.5gb", "devices_per_node": 1}, {"copies": 7, "value": 10}, 5.6, 0.8),
        ({"nodes": 2, "ranks": 8}, {"nodes": 4, "ranks": 16, "value": 4}, 2, 1),
    ],
)
def test_speedup_is_against_the_smallest_placement(shared, larger, speedup, efficiency):
    table = scaling_table(points(history(shared | larger, shared | {"value": 8})))
    assert table["speedup"].tolist() == pytest.approx([1, speedup])
    assert table["efficiency"].tolist() == pytest.approx([1, efficiency])


@pytest.mark.parametrize(
    "other", [{"position": 1}, {"testbed": "new"}, {"device": "cuda"}, {"params": '{"n": 1}'}]
)
def test_other_commits_testbeds_devices_and_cases_are_no_reference(other):
    table = scaling_table(points(history({"value": 8}, {"ranks": 2, "value": 2} | other)))
    assert table["speedup"].tolist() == [1, 1]


def test_a_failed_placement_has_no_speedup_and_is_no_reference():
    rows = (
        failure(),
        {"ranks": 2, "value": 4},
        {"ranks": 4, "value": 4},
        {"metric": "x", "value": 1},
    )
    table = scaling_table(points(history(*rows)))
    assert table["efficiency"].tolist() == pytest.approx([math.nan, 1, 0.5], nan_ok=True)


def test_each_change_names_the_first_commit_at_its_level():
    rows = [
        {"ranks": ranks, "position": 3 * at - 9, "commit": f"c{at}", "value": value}
        for at in reversed(range(20))
        for ranks, value in ((1, 1), (2, 2 if at >= 12 else 1))
    ]
    table = changes_table(points(history(*rows, failure(ranks=2, position=26))), STUDY)
    assert table[["ranks", "commit", "ratio"]].to_numpy().tolist() == [[2, "c12", 2]]


def test_an_empty_history_gives_empty_tables():
    empty = points(history({"value": 1}).iloc[:0])
    assert scaling_table(empty)["efficiency"].empty
    assert changes_table(empty, STUDY)["ratio"].empty


NODES = np.array([1, 2, 4, 8, 16, 32])


def test_amdahls_law_is_recovered():
    model = fit_scaling(NODES, 5 + 95 / NODES)
    assert (model.serial_fraction, model.growth) == (pytest.approx(0.05), None)
    assert model.largest_efficient(0.7) == 8
    assert (model.predict().nodes, model.predict().time) == (64, pytest.approx(5 + 95 / 64))


@pytest.mark.parametrize(("growth", "term"), [("log", np.log2(NODES)), ("linear", NODES - 1)])
def test_communication_is_fitted_where_the_data_shows_it(growth, term):
    model = fit_scaling(NODES, 1 + 99 / NODES + 2 * term)
    assert (model.growth, model.communication) == (growth, pytest.approx(2))


def test_noise_rarely_passes_for_communication_and_the_interval_holds():
    random, covered, communicating = np.random.default_rng(0), 0, 0
    for _ in range(200):
        *times, next_time = (5 + 95 / np.append(NODES, 64)) * np.exp(random.normal(0, 0.03, 7))
        model = fit_scaling(NODES, times)
        covered += model.predict().low < next_time < model.predict().high
        communicating += model.growth is not None
    assert covered >= 190
    assert communicating <= 15


def test_the_interval_covers_curves_that_leave_the_law_without_being_useless():
    random, covered, widths = np.random.default_rng(0), 0, []
    for _ in range(200):
        exponents = 1.05 + np.cumsum(random.normal(-0.12, 0.15, 6))
        *times, next_time = 100 * 2.0 ** -np.cumsum([0, *exponents])
        prediction = fit_scaling(NODES, times).predict(64)
        covered += prediction.low < next_time < prediction.high
        widths.append(prediction.high / prediction.low)
    assert covered >= 180
    assert np.median(widths) < 3.2


def test_a_curve_that_is_faster_than_linear_is_continued_from_where_it_is():
    times = 100 / NODES**1.25
    prediction = fit_scaling(NODES, times).predict(64)
    assert 100 / 64**1.25 < prediction.time < times[-1] / 2
    assert prediction.low < 100 / 64**1.25


def test_a_measured_node_count_is_predicted_as_measured_and_a_far_one_more_vaguely():
    model = fit_scaling([1, 2, 4, 8], [8, 4.4, 2.1, 1.5])
    assert model.predict(4).time == pytest.approx(2.1)
    widths = [model.predict(n).high / model.predict(n).low for n in (8, 16, 64, 512)]
    assert widths == sorted(set(widths))


def test_input_that_makes_no_curve_is_refused():
    with pytest.raises(ScalewatchError, match="3 node counts, but 2 times"):
        fit_scaling([1, 2, 4], [4, 2])
    with pytest.raises(ScalewatchError, match="on 0 nodes"):
        fit_scaling(NODES, 1 / NODES).predict(0)


def test_no_more_nodes_are_called_efficient_than_were_measured_to_be():
    assert fit_scaling(NODES, 1 / NODES).largest_efficient() == 32
    assert fit_scaling([1, 2, 4, 8, 16], [16, 8, 4, 3.45, 3]).largest_efficient() == 4


def test_the_interval_leaves_room_for_a_cliff():
    prediction = fit_scaling(NODES, 1 / NODES).predict(64)
    assert prediction.high / prediction.time > 1.8 > 1.5 > prediction.time / prediction.low


def test_too_few_node_counts_give_no_model():
    assert fit_scaling([1, 1, 2, 2], [4, 4, 2, 2]) is None
    assert fit_scaling([1, 2, 4, 8], [4, 2, math.nan, 0]) is None
