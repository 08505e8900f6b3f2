"""The time and memory that the probe adds to a bare mpi4py rank. Limits: 150 ms and 15 MB.

Both run as two ranks under mpiexec, taking turns. The first comparison is of the launcher's own
lifetime. The second also counts the job's driver, which a job pays for once.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from probe_job import measure

TURNS = 15
MPIEXEC = ["mpiexec", "-n", "2"]
BARE = """
from mpi4py import MPI
MPI.COMM_WORLD.barrier()
if MPI.COMM_WORLD.rank == 0:
    print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
CASE = "def case(benchmark):\n    benchmark.pedantic(benchmark.comm.barrier)"


def timed(clock: Path) -> list[str]:
    """A launcher that leaves mpiexec's seconds in `clock`."""
    script = 'TIMEFORMAT=%3R; { time "$@" 2>&3; } 3>&2 2>"$0"'
    return ["env", "LC_ALL=C", "bash", "-c", script, str(clock), *MPIEXEC]


def main() -> None:
    bare, probe = [], []
    with tempfile.TemporaryDirectory() as folder:
        clock = Path(folder, "seconds")
        for _ in range(TURNS):
            began = time.perf_counter()
            kilobytes = subprocess.check_output([*timed(clock), sys.executable, "-c", BARE])
            whole = time.perf_counter() - began
            bare.append((float(clock.read_text()), whole, int(kilobytes) * 1024))

            began = time.perf_counter()
            memory = measure(CASE, launcher=timed(clock), ranks_per_node=2)["memory"].value
            probe.append((float(clock.read_text()), time.perf_counter() - began, memory))

    rows = [("launch", 1e3, "ms"), ("whole job", 1e3, "ms"), ("rank's peak memory", 1e-6, "MB")]
    for place, (name, scale, unit) in enumerate(rows):
        without, with_probe = (
            statistics.median(turn[place] for turn in turns) * scale for turns in (bare, probe)
        )
        print(
            f"{name:19} bare {without:6.1f} {unit}   probe {with_probe:6.1f} {unit}   "
            f"adds {with_probe - without:6.1f} {unit}"
        )


if __name__ == "__main__":
    main()
