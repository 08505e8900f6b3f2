"""What a timed command pays for the check of what it ran.

Each command is launched without a commit, where nothing is checked, and with one. The first round
is the one that is watched. Run it as `python benchmarks/self/origin_checks.py [LAUNCHES]`.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.probe_jobs import ProbeJob, figures

COMMANDS = {
    "a Python that does nothing": [sys.executable, "-c", "pass"],
    "a script that sleeps for 0.1 s": ["sh", "-c", "sleep 0.1; true"],
}


def main(launches: int) -> None:
    for name, words in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            job = ProbeJob(folder)
            code = job.code("c1", {"lib/__init__.py": ""})
            for each in [None, code] * launches:
                job.add("command", *words, code=each, rounds=2)
            samples = [figures(case)["time"].samples for case in job.run()]
        for number, which in enumerate(["first", "later"]):
            bare, checked = (median(each[number] for each in samples[at::2]) for at in (0, 1))
            print(f"{name}, {which} round: {bare * 1e3:.1f} ms, checked {checked * 1e3:.1f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
