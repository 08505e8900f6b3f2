"""A series keeps its key, and never holds two cases or two units."""

import json
from datetime import UTC, datetime
from itertools import count

import pytest

import scalewatch
from scalewatch.importers.figures import Options
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case, params_json
from scalewatch.probe.results import CaseResult
from scalewatch.results.case_keys import CaseKeys
from scalewatch.results.metrics import policy_of
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.workflow.importing import import_paths
from support import result_files as files


@pytest.fixture
def stored(home):
    """Stores a row as a run of its own, and returns the study's timeline."""
    runs = count()

    def stored(**fields):
        run_id = f"run-{next(runs)}"
        row = {"benchmark": "b", "metric": "time", "value": 1.0, "unit": "s", "commit": None}
        row |= {"run_id": run_id, "launch_id": run_id, "measured_at": datetime.now(UTC)}
        row = Measurement(study="s", cluster="c", testbed="t", **row | fields)
        Store(home).append("s", run_id, [row])
        return Timeline(Store(home), "s")

    return stored


@pytest.fixture
def keys(home, stored):
    """Settles and stores the tests of a launch, and returns their names and parameters."""

    def keys(*cases):
        settled = CaseKeys(Timeline(Store(home), "s")).settle("b", list(cases))
        for each in settled:
            case = Case("b", selector=each.selector).to_json()
            stored(benchmark=f"b::{each.name}", params=params_json(each.params), case=case)
        return [(each.name, each.params) for each in settled]

    return keys


def found(name, selector, node_id=None, **params):
    return CaseResult(0, "ok", name=name, params=params, selector=selector, node_id=node_id)


def test_a_test_keeps_its_name_as_namesakes_come_and_go(keys):
    assert keys(found("t", "a.py::t")) == [("t", {})]
    both = found("a.py::t", "./a.py::t"), found("b.py::t", "./b.py::t")
    assert keys(*both) == [("t", {}), ("b.py::t", {})]
    assert keys(found("t", "b.py::t")) == [("b.py::t", {})]
    assert keys(found("t", "moved.py::t")) == [("t", {})]


def test_a_test_keeps_its_parameters_when_it_gets_a_twin(keys):
    keys(found("t", "a.py::t[x]", n=1))
    twins = found("t", "a.py::t[x]", n=1, id="x"), found("t", "a.py::t[y]", n=1, id="y")
    assert keys(*twins) == [("t", {"n": 1}), ("t", {"n": 1, "id": "y"})]
    assert keys(found("t", "a.py::t[x]", n=2)) == [("t", {"n": 2})]


def by_value(*sizes):
    return [found("t", f"a.py::t[{n}]", f"a.py::t[n{at}]", n=n) for at, n in enumerate(sizes)]


def test_a_series_that_went_by_its_place_in_a_list_stays_with_its_value(keys):
    keys(found("t", "a.py::t[n0]", id="n0"))
    assert keys(*by_value(50)) == [("t", {"id": "n0"})]
    assert keys(*by_value(60)) == [("t", {"n": 60})]
    assert keys(*by_value(5, 50)) == [("t", {"n": 5}), ("t", {"id": "n0"})]


def test_such_a_series_is_not_continued_from_a_list_that_has_changed(keys):
    keys(found("t", "a.py::t[n0]", id="n0"))
    assert keys(*by_value(5, 50)) == [("t", {"n": 5}), ("t", {"n": 50})]


@pytest.fixture
def imported(home, tmp_path):
    def imported(*entries):
        file = files.save(tmp_path / "results.json", files.pytest_benchmark(*entries))
        result = import_paths(home, [file], "s", Options())
        assert not result.refusals
        return result.added[0].to_pydict()

    return imported


def test_an_imported_test_keeps_its_name_as_namesakes_come_and_go(imported):
    def names(median, *places):
        return imported(*(files.pytest_entry("t[1]", median, file=f) for f in places))["benchmark"]

    assert names(1, "b.py") == ["t"]
    assert names(2, "a.py", "b.py") == ["a.py::t", "t"]
    assert names(3, "a.py") == ["a.py::t"]
    assert names(4, "c.py") == ["c.py::t"]
    assert names(2, "a.py", "b.py") == []


def test_imported_parameters_go_by_their_values(imported):
    values = ["UNSERIALIZABLE[np.int64(50)]", {"a": 1}, "UNSERIALIZABLE[<G at 0x7f0012345678>]"]
    entries = [files.pytest_entry(f"t[n{at}]", params={"n": n}) for at, n in enumerate(values)]
    params = list(map(json.loads, imported(*entries)["params"]))
    assert params == [{"n": 50}, {"id": "{'a': 1}"}, {"id": "<G>"}]


def test_history_is_read_in_base_units_and_exported_as_stored(home, stored):
    stored(value=250.0, unit="ms", samples=(250.0, 500.0))
    history = stored(value=0.25, samples=(0.25,)).history()
    assert (list(history["value"]), set(history["unit"])) == ([0.25, 0.25], {"s"})
    assert list(map(list, history["samples"])) == [[0.25, 0.5], [0.25]]
    assert list(scalewatch.read(home=home.path)["unit"]) == ["ms", "s"]


def test_a_unit_that_does_not_convert_starts_a_series_that_alerts_like_the_first(stored):
    for unit in ("", "images/s", "tokens/s"):
        timeline = stored(metric="rate", unit=unit)
    assert list(timeline.history()["components"]) == ["", "", "in tokens/s"]
    first, _, last = timeline.records(None)
    assert policy_of(timeline.study, last).alert
    assert (
        timeline.units.set_apart(Measurement(**vars(first) | {"unit": "tokens/s"})).series
        == last.series
    )
