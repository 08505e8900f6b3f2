import math

import pandas as pd
import pytest

from scalewatch.model.series import Series
from scalewatch.results.points import points
from scalewatch.results.scaling import scaling_table
from scalewatch.study.study import Study

KEY = Series(study="s", benchmark="b", cluster="c", testbed="t", metric="time").key()
ROW = KEY | {"position": 0, "status": "ok", "cause": None, "error": None, "better": "lower"}


def scaling(primary, *rows, **metric):
    benchmark = {"name": "b", "command": "x", "primary": primary, "metrics": {primary: metric}}
    frame = pd.DataFrame([ROW | row for row in rows])
    return scaling_table(points(frame), Study(name="s", benchmarks=[benchmark]))


@pytest.mark.parametrize(
    ("name", "better", "kind", "larger", "speedup"),
    [
        ("rate", "higher", "strong", {"ranks": 4, "value": 24}, 3),
        ("rate", "higher", "weak", {"ranks": 4, "value": 24}, 3),
        ("solve", "lower", "strong", {"ranks": 4, "value": 4}, 2),
        ("solve", "lower", "weak", {"ranks": 4, "value": 10}, 3.2),
        ("rate", "higher", None, {"copies": 4, "value": 6}, 3),
        ("throughput", "higher", None, {"copies": 4, "value": 24}, 3),
    ],
)
def test_speedup_goes_by_the_figure_of_merit_and_not_by_time(name, better, kind, larger, speedup):
    own = [{"metric": name, "scaling": kind} | row for row in ({"value": 8}, larger)]
    times = [row | {"metric": "time", "value": 60} for row in own]
    table = scaling(name, *own, *times, better=better)
    assert table["metric"].tolist() == [name, name]
    assert table["speedup"].tolist() == pytest.approx([1, speedup])
    assert table["efficiency"].tolist() == pytest.approx([1, speedup / 4])


def test_a_placement_without_the_figure_stays_in_the_table_with_its_reason():
    table = scaling(
        "rate",
        {"ranks": 1, "value": None, "status": "timeout", "cause": "benchmark", "error": "hung"},
        {"ranks": 2, "value": 5},
        {"ranks": 4, "value": 5},
        {"ranks": 4, "metric": "rate", "value": 7, "better": "higher"},
    ).sort_values("ranks")
    assert table["metric"].tolist() == ["rate"] * 3
    assert table["status"].tolist() == ["timeout", "skipped", "ok"]
    assert table["error"].tolist()[:2] == ["hung", "no rate was given"]
    assert table["speedup"].tolist() == pytest.approx([math.nan, math.nan, 1], nan_ok=True)


def test_devices_that_no_rank_uses_are_not_counted():
    on_gpus = {"device": "cuda", "value": 1, "devices_per_node": 7, "nodes": 4, "ranks": 27}
    assert scaling("time", on_gpus)["workers"].tolist() == [27]


def test_an_alerts_efficiency_goes_by_the_primary_rate(simulated):
    simulated.study["matrix"] = {"nodes": [1, 2, 4]}
    simulated.study["metrics"] = {"rate": {"formula": "10 / (time - 1)", "better": "higher"}}
    simulated.study["benchmarks"][0]["primary"] = "rate"
    for _ in range(5):
        simulated.commit(solve=lambda call: 1 + 1 / call.ranks)
    simulated.command("backfill", "..HEAD")
    simulated.commit(solve=lambda call: 1 + 1 / call.ranks**0.5)
    simulated.run()
    details = {each.metric: each.detail for each in simulated.findings()}
    assert "Efficiency on 4 nodes fell from 1.00 to 0.50." in details["rate"]
    assert "Efficiency" not in details["time"]
