"""What `run` costs a login node when thousands of cases have to be confirmed.

python benchmarks/self/many_cases.py [--cases N] [--history COMMITS] [--against CHECKOUT]

The tests' simulated cluster performs the jobs, on changing nodes and at 2% noise, and its own CPU
time is left out.

A tenth of the cases have become slower. With `--history 0` none has, but every case is launched in
pairs beside the parent commit.
"""

import argparse
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from command_cost import Cost

CHECKOUT = Path(__file__).parents[2]


def store_history(library: Any, cases: int) -> None:
    """Backfills one case, and copies its rows for the others, which is far quicker."""
    from scalewatch.model.records import LaunchRecord, Measurement
    from scalewatch.store.store import Store

    library.study["benchmarks"] = [library.benchmark("solve", params={"n": 0})]
    assert library.command("backfill", "..HEAD").code == 0
    store, noise = Store(library.home), library.cluster.random

    def copied(row: Any, n: int) -> Any:
        changes = {"launch_id": f"{row.launch_id}{n:05}"}
        if isinstance(row, Measurement):
            value = noise.gauss(1, 0.02) if row.metric == "time" else row.value
            params, case = (text.replace('"n": 0', f'"n": {n}') for text in (row.params, row.case))
            changes |= {"params": params, "case": case, "value": value}
        return replace(row, **changes)

    for kind in (Measurement, LaunchRecord):
        for commit, rows in itertools.groupby(library.stored(kind), lambda row: row.commit):
            store.append("lib", commit, [copied(row, n) for row in rows for n in range(1, cases)])
    store.compact()


def measure(folder: Path, cases: int, history: int) -> None:
    """Prints the CPU seconds, the megabytes and the launches of one run."""
    from support import simulated
    from support.simulated_cluster import gaussian

    library = simulated.Simulated(folder)
    cluster, perform, of_cluster = library.cluster, library.cluster.perform, []

    def timed(job: Any) -> None:
        began = time.process_time()
        perform(job)
        of_cluster.append(time.process_time() - began)

    names = itertools.cycle("abc")
    cluster.perform, cluster.noise = timed, gaussian(0.02)
    cluster.nodes, cluster.figures = lambda _: [next(names)], {"memory": 1e8}
    library.study["benchmarks"] = [library.benchmark("solve", params={"n": [*range(cases)]})]
    # Another release's stand-in may keep the whole store in memory.
    with patch.object(simulated, "_decoding_once", lambda read: read, create=True), library:
        for _ in range(history or 1):
            library.commit()
        if history:
            if not os.fork():  # Or its memory would count.
                store_history(library, cases)
                os._exit(0)
            assert os.wait()[1] == 0
        library.commit(solve=lambda call: 1.3 if history and call.params["n"] % 10 == 0 else 1.0)
        began = time.process_time()
        assert library.command("run").code == (1 if history else 0)
        seconds = time.process_time() - began - sum(of_cluster)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(seconds, megabytes, cluster.launches)


def cost_with(checkout: Path) -> Cost:
    path = os.pathsep.join(str(checkout / folder) for folder in ("plugins", "tests"))
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *sys.argv, "--measure-in", folder]
        printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path})
    cpu_seconds, megabytes, launches = map(float, printed.split())
    print(f"{checkout}: {cpu_seconds:.1f} s of CPU, {megabytes:.0f} MB, {launches:,.0f} launches")
    return Cost(time.perf_counter() - began, cpu_seconds, megabytes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--history", type=int, default=30)
    parser.add_argument("--against", type=Path, help="another release, to make the same run")
    parser.add_argument("--measure-in", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure_in:
        measure(arguments.measure_in, arguments.cases, arguments.history)
    elif (ours := cost_with(CHECKOUT)) and arguments.against:
        other = cost_with(arguments.against)
        cpu, memory = ours.cpu_seconds / other.cpu_seconds, ours.megabytes / other.megabytes
        print(f"{cpu:.2f} times the CPU time and {memory:.2f} times the memory")
