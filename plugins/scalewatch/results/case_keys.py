"""The names and parameters that tests are stored under, which they keep as their suite changes."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.series import Case, params_json
from scalewatch.probe.results import CaseResult
from scalewatch.results.timeline import Timeline

_COLUMNS = ["benchmark", "full_name", "case", "params"]
_OF_TESTS = pc.field("full_name").is_valid() | pc.match_substring(pc.field("case"), '"selector": "')


class CaseKeys:
    """A test's full name has its suite, file and class. Its stored name may have only the suite."""

    def __init__(self, timeline: Timeline) -> None:
        self._names: dict[str, str] = {}
        self._owners: dict[str, str] = {}
        self._params: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        """By full name, then by selector."""
        rows = timeline.measurements(_COLUMNS, _OF_TESTS)
        rows = rows.append_column("row", pa.array(np.arange(rows.num_rows)))
        distinct = rows.group_by(_COLUMNS).aggregate([("row", "max")]).sort_by("row_max")
        for row in distinct.to_pylist():
            full_name = row["full_name"]
            if row["case"]:
                case = Case.from_json(row["case"])
                full_name = _full_name(case.benchmark, case.selector)
                own = {k: v for k, v in json.loads(row["params"]).items() if k not in case.params}
                self._params[full_name][_bare(case.selector)] = own
            self._give(row["benchmark"], full_name)

    def name_of(self, full_name: str, proposed: str, *, may_have_moved: bool = False) -> str:
        """Returns a test's earlier name, or else the proposed one unless another test has it."""
        name = self._names.get(full_name)
        if name is None or self._owners[name] != full_name:
            name = proposed if may_have_moved or proposed not in self._owners else full_name
            self._give(name, full_name)
        return name

    def settle(self, suite: str, cases: list[CaseResult]) -> list[CaseResult]:
        """Gives the tests of one launch their stored keys."""
        # A test that lacks a namesake today is the one that had its name, in another file.
        all_collected = all(case.selector for case in cases)
        families = defaultdict(list)
        for case in cases:
            families[_full_name(suite, case.selector)].append(case)
        settled = []
        for case in cases:
            if case.selector and case.name:
                full_name = _full_name(suite, case.selector)
                proposed = f"{suite}::{case.name}"
                name = self.name_of(full_name, proposed, may_have_moved=all_collected)
                params = _params_of(case, families[full_name], self._params[full_name])
                case = replace(case, name=name.removeprefix(f"{suite}::"), params=params)
            settled.append(case)
        return settled

    def _give(self, name: str, full_name: str) -> None:
        self._names[full_name], self._owners[name] = name, full_name


def _params_of(
    case: CaseResult, family: list[CaseResult], stored: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    """Returns the parameters that the same case was stored with, whatever stood in as its `id`."""
    selector, node_ids = _bare(case.selector), {each.node_id for each in family}
    earlier = stored.get(selector)
    # The first release went by place in the list, which holds while the list keeps its length.
    by_place = stored.keys() - ({_bare(each.selector) for each in family} - node_ids)
    if earlier is None and case.node_id and by_place == node_ids:
        earlier = stored[case.node_id]
    if earlier is None:
        return case.params
    then, now = (_without_id(params) for params in (earlier, case.params))
    goes_by_values = case.node_id not in (None, selector)
    return earlier if then == now or (goes_by_values and then <= now) else case.params


def _without_id(params: dict[str, Any]) -> set[str]:
    return {params_json({name: value}) for name, value in params.items() if name != "id"}


def _bare(selector: str | None) -> str:
    return (selector or "").removeprefix("./")


def _full_name(suite: str, selector: str | None) -> str:
    return f"{suite}::{_bare(selector).partition('[')[0]}"
