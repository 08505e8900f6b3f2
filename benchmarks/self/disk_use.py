"""The size of a home as runs add up, with a 5 MB repository and 5 MB of data.

    python benchmarks/self/disk_use.py [RUNS]

Each run is `scalewatch run` at a new commit. The cluster is simulated; the archives, the job
folders, the store and the report are real.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from scalewatch.workflow.pruning import size_of
from support.simulated import Simulated

PARTS = ("jobs", "mirrors", "report", "store")


def main(runs: int = 300) -> None:
    print(f"{'run':>5} {'all but the store':>18}", *(f"{part:>8}" for part in PARTS), " (MB)")
    with TemporaryDirectory() as folder, Simulated(Path(folder), archives=True) as library:
        library.add_bulk(5 * 10**6)
        home = library.home
        for number in range(1, runs + 1):
            library.commit()
            is_shown = number in (1, 10, 25, runs) or number % 50 == 0
            done = library.scalewatch("run", library.save(), *([] if is_shown else ["--no-report"]))
            assert done.code == 0, done
            if is_shown:
                rest = size_of(home.path) - size_of(home.store)
                sizes = (f"{size_of(home.path / part) / 1e6:8.1f}" for part in PARTS)
                print(f"{number:5} {rest / 1e6:18.1f}", *sizes, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
