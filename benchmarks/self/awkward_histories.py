"""Play awkward histories through the real commands on a simulated cluster, over many seeds.

usage: python awkward_histories.py [STORY ...] [--seeds N] [--first-seed N] [--noise DATA]

DATA is a folder with series.parquet and labels.json, as score_detection.py takes it. With it, the
launches of each seed replay one series of real noise. Each figure is a mean over the seeds.
"""

import argparse
import inspect
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support import histories
from support.simulated import Simulated

STORIES: dict[str, Callable[..., dict[str, float]]] = {
    "creeping": histories.creeping,
    "slow-drift": histories.slow_drift,
    "backfilled": histories.backfilled_changes,
    "uncaught": histories.uncaught_step,
    "moody": histories.moody,
    "flipping": histories.flipping,
    "one-failure": histories.one_failure,
    "plain": histories.push,
    "first-run": histories.first_run,
    "two-culprits": partial(histories.push, steps=(1.3, 1.15)),
    "timeouts": histories.breaking,
    "failures": partial(histories.breaking, fault="broken"),
    "builds": partial(histories.breaking, fault="unbuildable"),
    "adaptive": histories.adaptive,
}
MOST_NOISE = 0.03


def real_noises(folder: Path) -> list[np.ndarray]:
    """Returns the series without steps whose noise is near that of the stories, about 1."""
    labels = json.loads((folder / "labels.json").read_text())
    table = pd.read_parquet(folder / "series.parquet").sort_values(["series", "position"])
    flat = (
        rows["value"].to_numpy() for n, rows in table.groupby("series") if not labels[n]["steps"]
    )
    factors = (values / np.median(values) for values in flat)
    return [each for each in factors if 1.48 * np.median(np.abs(each - 1)) <= MOST_NOISE]


def play(
    story: Callable[..., dict[str, float]], seed: int, noises: list[np.ndarray]
) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, Simulated(Path(folder), seed) as simulated:
        if not noises or "noise" not in inspect.signature(story).parameters:
            return story(simulated)
        factors = cycle(simulated.cluster.random.choice(noises).tolist())
        return story(simulated, noise=lambda _: next(factors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stories", nargs="*", metavar="STORY", help=", ".join(STORIES))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise", type=Path, metavar="DATA")
    given = parser.parse_args()
    noises = real_noises(given.noise) if given.noise else []
    for name in given.stories or STORIES:
        began, seeds = time.process_time(), range(given.first_seed, given.first_seed + given.seeds)
        played = pd.DataFrame([play(STORIES[name], seed, noises) for seed in seeds]).astype(float)
        figures = "; ".join(f"{figure} {mean:.3g}" for figure, mean in played.mean().items())
        cost = time.process_time() - began
        print(f"{name}, {given.seeds} seeds, {cost:.0f} s of CPU: {figures}", flush=True)


if __name__ == "__main__":
    main()
