"""CPU time of `find_changes` beside Apache Otava's, and how it grows with the series' length."""

import time
from collections.abc import Callable

import numpy as np
from otava.analysis import compute_change_points

from scalewatch import find_changes

SERIES = 10


def series(length: int, steps: int, seed: int) -> list[float]:
    """2% noise, with steps of 10% up or down."""
    random = np.random.default_rng(seed)
    jumps = np.zeros(length)
    jumps[random.choice(length, steps, replace=False)] = random.choice([-0.1, 0.1], steps)
    return np.exp(np.cumsum(jumps) + random.normal(0, 0.02, length)).tolist()


def seconds(detect: Callable[[list[float]], object], values: list[float]) -> float:
    start = time.process_time()
    detect(values)
    return time.process_time() - start


if __name__ == "__main__":
    for warm_up in (find_changes, compute_change_points):
        warm_up(series(100, 1, seed=0))
    for steps in (0, 3, 20):
        samples = [series(1000, steps, seed) for seed in range(SERIES)]
        turns = [(seconds(find_changes, s), seconds(compute_change_points, s)) for s in samples]
        ours, otava = np.median(turns, axis=0)
        print(
            f"1,000 points, {steps} steps: scalewatch {ours * 1e3:.1f} ms, "
            f"Otava {otava * 1e3:.1f} ms, {otava / ours:.1f} times as fast"
        )
    for length in (1000, 10_000, 100_000, 1_000_000):
        each = seconds(find_changes, series(length, length // 300, seed=0)) / length
        print(f"{length:,} points: {each * 1e6:.1f} µs a point")
