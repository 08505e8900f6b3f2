"""Tells whether the slow launches of a series share a node."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from scalewatch.analysis.relative import worse_sign

_FEWEST_OTHERS = 3
_DEVIATIONS = 7.5
"""In median absolute deviations, which makes five standard deviations."""
_MOST_FLUKES = 0.1
_JOBS_TO_SUSPECT = 2
_JOBS_TO_BE_SURE = 3


@dataclass(frozen=True)
class Sample:
    """The median of one job's launches at one commit."""

    job: str
    nodes: frozenset[str]
    value: float


@dataclass(frozen=True)
class SlowNode:
    names: tuple[str, ...]
    """Several where all the slow jobs had each of them."""
    ratio: float
    jobs: tuple[str, ...]
    is_sure: bool
    """It has lasted, and other nodes kept their speed meanwhile."""


def slow_node(samples: Sequence[Sample], better: str, tolerance: float) -> SlowNode | None:
    """Finds the nodes whose latest jobs were all slow, while jobs without them were not.

    Samples come oldest first.
    """
    names = sorted(set().union(*(sample.nodes for sample in samples)))
    found = [each for name in names if (each := _if_slow(samples, name, better, tolerance))]
    if not found:
        return None
    best = max(found, key=lambda each: len(each.jobs))
    alike = tuple(each.names[0] for each in found if each.jobs == best.jobs)
    return SlowNode(alike, best.ratio, best.jobs, best.is_sure)


def _if_slow(
    samples: Sequence[Sample], name: str, better: str, tolerance: float
) -> SlowNode | None:
    others = [sample for sample in samples if name not in sample.nodes]
    if len(others) < _FEWEST_OTHERS:
        return None
    usual = statistics.median(sample.value for sample in others)
    deviation = statistics.median(abs(sample.value - usual) for sample in others)
    margin = max(tolerance * abs(usual), _DEVIATIONS * deviation)

    def is_slow(sample: Sample) -> bool:
        return worse_sign(better) * (sample.value - usual) > margin

    own = [at for at, sample in enumerate(samples) if name in sample.nodes]
    slow = list(takewhile(lambda at: is_slow(samples[at]), reversed(own)))[::-1]
    jobs = tuple(dict.fromkeys(samples[at].job for at in slow))
    if len(jobs) < _JOBS_TO_SUSPECT or usual <= 0:
        return None
    meanwhile = [sample for sample in samples[slow[0] :] if name not in sample.nodes]
    if any(map(is_slow, meanwhile)) or sum(map(is_slow, others)) > _MOST_FLUKES * len(others):
        return None
    ratio = statistics.median(samples[at].value for at in slow) / usual
    return SlowNode((name,), ratio, jobs, bool(meanwhile) and len(jobs) >= _JOBS_TO_BE_SURE)
