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
        self.sorted_data = ordered = sorted(samples)
        self.q1, self.q3 = _lower_quartile(ordered), _lower_quartile(ordered[::-1])
        self.iqr = self.q3 - self.q1
        usual = [x for x in ordered if self.q1 - 1.5 * self.iqr <= x <= self.q3 + 1.5 * self.iqr]
        self.ld15iqr, self.hd15iqr = usual[0], usual[-1]
        self.iqr_outliers = self.rounds - len(usual)
        self.stddev_outliers = sum(abs(x - self.mean) > self.stddev for x in ordered)
        self.outliers = f"{self.stddev_outliers};{self.iqr_outliers}"
        self.ops = 1 / self.mean
        self.stats = self

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)


def _lower_quartile(ordered: Sequence[float]) -> float:
    """Interpolates between the samples, each of which stands in the middle of its share."""
    index, fraction = divmod(max(len(ordered) / 4 - 0.5, 0), 1)
    low, high = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
    return low + fraction * (high - low)
