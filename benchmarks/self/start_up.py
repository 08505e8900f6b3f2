"""How long `scalewatch --help` takes, against an interpreter that does nothing.

python benchmarks/self/start_up.py
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 20


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    scalewatch = Path(sys.executable).with_name("scalewatch")
    pairs = [
        (seconds(scalewatch, "--help"), seconds(sys.executable, "-c", "")) for _ in range(ROUNDS)
    ]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    print(f"--help {ours:.3f} s, bare Python {bare:.3f} s, ratio {ours / bare:.1f}")
