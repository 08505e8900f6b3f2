"""What a finding's rows add up to, in whichever order the homes have pushed them."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import permutations

import pytest

from scalewatch.model.records import Finding
from scalewatch.results.findings import current_findings
from scalewatch.store.store import Store

FOUND = Finding(
    study="lib",
    id="first",
    run_id="run",
    kind="regression",
    state="open",
    benchmark="solve",
    metric="time",
    commit="c",
    good_commit="old",
    culprits=("a", "b", "c"),
    ratio=1.5,
    recorded_at=datetime(2026, 1, 1, tzinfo=UTC),
)


def folded(home, *rows):
    Store(home).append("lib", "rows", rows)
    return current_findings(Store(home), "lib")


COPIES = [
    replace(FOUND, state="accepted", reason="Exact sums"),
    replace(FOUND, culprits=("b",), good_commit="a"),
    replace(FOUND, explanation="It is in `sum`"),
]


@pytest.mark.parametrize("copies", list(permutations(COPIES)))
def test_a_stale_copy_undoes_no_acceptance_bisection_or_explanation(home, copies):
    (finding,) = folded(home, FOUND, *copies)
    assert (finding.state, finding.reason) == ("accepted", "Exact sums")
    assert (finding.culprits, finding.good_commit) == (("b",), "a")
    assert finding.explanation == "It is in `sum`"


def test_a_stale_copy_undoes_no_recovery(home):
    recovered = replace(FOUND, state="recovered", closed_by="d", closed_in="later")
    (finding,) = folded(home, FOUND, recovered, COPIES[1])
    assert (finding.state, finding.closed_by, finding.culprits) == ("recovered", "d", ("b",))


def test_a_stale_copy_does_not_shrink_a_slowdown_that_creeps_on(home):
    first = replace(FOUND, gradual=True)
    total = replace(first, commit="d", culprits=("a", "b", "c", "d"), ratio=1.8)
    (finding,) = folded(home, first, total, replace(first, state="accepted", reason="Known"))
    assert (finding.state, finding.commit, finding.ratio) == ("accepted", "d", 1.8)


def test_what_a_cleared_run_withdrew_opens_when_it_finds_it_again(home):
    withdrawn = replace(FOUND, state="recovered", closed_by="c", closed_in="run")
    assert [each.state for each in folded(home, FOUND, withdrawn, FOUND)] == ["open"]


def test_accepting_either_twin_accepts_the_finding(home):
    twin = replace(FOUND, id="second", run_id="elsewhere", ratio=1.6)
    (finding,) = folded(home, FOUND, twin, replace(twin, state="accepted", reason="Known"))
    assert (finding.id, finding.state, finding.ratio) == ("first", "accepted", 1.5)


@pytest.mark.parametrize(("onset", "count"), [("good run", 1), ("later run", 2)])
def test_findings_without_culprits_are_one_if_they_began_together(home, onset, count):
    first = replace(FOUND, commit=None, culprits=(), onset="good run")
    assert len(folded(home, first, replace(first, id="2", run_id="2", onset=onset))) == count


@pytest.mark.parametrize(
    "change",
    [{"metric": "memory"}, {"commit": "e", "culprits": ("d", "e")}, {"state": "noted"}],
    ids=["another metric", "other commits", "off the branch"],
)
def test_other_findings_stay_apart(home, change):
    assert len(folded(home, FOUND, replace(FOUND, id="2", run_id="2", **change))) == 2
