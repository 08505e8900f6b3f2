"""The short cuts for large tables give what the plain ways do."""

import numpy as np
import pandas as pd
import pytest

from scalewatch.model.records import Discard
from scalewatch.results.points import group_numbers
from scalewatch.results.timeline import Timeline
from scalewatch.store import files
from scalewatch.store.store import Store
from support.rows import STUDY, day, measurement, record_branch, record_definition


@pytest.mark.parametrize("count", [0, 1, 7, 500])
def test_groups_are_numbered_in_sorted_order_whatever_their_columns_hold(count):
    random = np.random.default_rng(count)
    frame = pd.DataFrame(
        {
            "near": random.integers(-2, 3, count),
            "same": 7,
            "far": random.choice([-(2**62), 0, 2**62], count),
            "text": random.choice(["b", "a", "c"], count),
            "gaps": random.choice([np.nan, 1.5, 2.5], count),
            "many": random.integers(0, 10**6, count),
        }
    )
    for columns in (list(frame), list(frame)[::-1], ["near", "gaps"], ["same"]):
        keys = list(frame[columns].fillna(-1).itertuples(index=False))
        ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
        assert list(group_numbers(frame, columns)) == [ranks[key] for key in keys]


def test_encoded_measurements_equal_plain_ones(home, monkeypatch):
    monkeypatch.setattr(files, "ROW_GROUP", 2)
    store, rate = Store(home), {"metric": "rate", "benchmark": "old"}
    record_branch(store, ["a", "b", "c"])
    record_definition(store, {"name": "new", "renamed_from": ["old"], "earlier_params": {"n": 1}})
    rows = [
        measurement("a", 2, unit="ms", **rate),
        measurement("b", 3, unit="B", **rate),
        measurement("c", None, status="failed", testbed=None),
        measurement("orphan"),
        measurement(None),
    ]
    store.append(STUDY, "many", rows)
    store.append(STUDY, "one", [measurement("c", run_id="again")])
    words = {"study": STUDY, "id": "d", "reason": "noisy", "choice": "a launch"}
    store.append(STUDY, "d", [Discard(launches=("again-0",), recorded_at=day(1), **words)])
    timeline = Timeline(store, STUDY)
    for read, count in ((timeline.measurements, 6), (timeline.counted, 5)):
        plain = read().to_pylist()
        assert len(plain) == count
        assert read(encoded=True).to_pylist() == plain
