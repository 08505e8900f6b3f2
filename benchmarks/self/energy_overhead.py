"""What reading energy adds to the time measured. Limit: 1%.

A pure Python loop, the kind of work that a reading thread disturbs most, is timed with and without
sensors, taking turns. Launches differ by more than the effect, so the reader's own CPU time is
shown too: it is the most that the reader can take from the benchmark.

Without a GPU it uses the tests' stand-ins: the real pynvml on a small C library, and RAPL's files.
A real driver answers more slowly, but outside Python's lock.
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from probe_job import measure

from scalewatch.probe.devices.platforms import find_platform

TURNS = 8
ROUNDS = 100
CASE = """
import time

def work():
    for _ in range(2_000_000):
        pass

def case(benchmark):
    wall, others = time.perf_counter(), time.process_time() - time.thread_time()
    benchmark(work)
    others = time.process_time() - time.thread_time() - others
    benchmark.record("reader", others / (time.perf_counter() - wall))
"""


def stand_ins(folder: Path, *, counter: bool) -> dict[str, str]:
    source = Path(__file__).parents[2] / "tests/support/nvml.c"
    folder.mkdir()
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True
    )
    if not counter:
        (folder / "nvmlDeviceGetTotalEnergyConsumption").write_text("3")
    zones = {"0": "package-0", "0:0": "dram", "1": "package-1", "1:0": "dram"}
    for number, name in zones.items():
        zone = folder / "class/powercap" / f"intel-rapl:{number}"
        zone.mkdir(parents=True)
        (zone / "name").write_text(name)
        (zone / "energy_uj").write_text("1")
    return dict.fromkeys(("LD_LIBRARY_PATH", "FAKE_NVML", "SCALEWATCH_SYSFS"), str(folder))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if find_platform("cuda").gpus:
            setups = {"this machine's sensors": {}}
        else:
            setups = {
                "stand-in counters": stand_ins(Path(folder, "counter"), counter=True),
                "stand-in sampled power": stand_ins(Path(folder, "power"), counter=False),
            }
        ratios = {name: [] for name in setups}
        readers = {name: [] for name in setups}
        for _ in range(TURNS):
            plain = measure(CASE, rounds=ROUNDS, env={"SCALEWATCH_SYSFS": folder})
            for name, env in setups.items():
                read = measure(CASE, rounds=ROUNDS, env=env, device="cuda", devices_per_node=1)
                if read["energy"].value is None:
                    raise SystemExit(read["energy"].reason)
                ratios[name].append(read["time"].value / plain["time"].value)
                readers[name].append(read["reader"].value)
    for name in setups:
        low, middle, high = (ratio - 1 for ratio in statistics.quantiles(ratios[name]))
        print(
            f"{name:23} time {middle:+.2%} (quartiles {low:+.2%} to {high:+.2%})   "
            f"reader's CPU time {statistics.median(readers[name]):.3%}"
        )


if __name__ == "__main__":
    main()
