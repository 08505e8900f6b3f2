"""`benchmark.stats`, for tests that assert on their own timings."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import Any


class Summary:
    def __init__(self, samples: Sequence[float]) -> None:
        self.data = list(samples)
        self.rounds = len(samples)
        self.min, self.max, self.total = min(samples), max(samples), sum(samples)
        self.mean = statistics.fmean(samples)
        self.median = statistics.median(samples)
        self.stddev = statistics.stdev(samples) if len(samples) > 1 else 0.0
        self.ops = 1 / self.mean
        self.stats = self

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)
