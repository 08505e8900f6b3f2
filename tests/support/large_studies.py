"""Small stores in the shapes of large ones: a long history, many machines, and variants."""

import json
import random
from dataclasses import replace

from scalewatch.model.records import BisectionRecord, ImportedCommit
from scalewatch.model.series import params_json
from support.report_studies import COMMITS, branch, finding, job, run
from support.rows import day, measurement

LENGTH, SLOWDOWN, LAST_ON_OLD, RECENT = 260, 30, 240, 250
OLD, NEW = "i7: python 3.7", "i7: python 3.9"
TYPES = ("float32", "float64", "complex128")
MACHINES = [f"machine-{number:02}_GCC-11.3.0_LibSci-21.08.1.2" for number in range(18)]
LAST_GOOD, BISECTED, SEEN = 12, 13, 15


def label(slot):
    return f"c{slot:03}"


def long_history():
    """A retired testbed ends in failures, and today's was backfilled beside it.

    `add` and `sort` took 3 and 2 times as long from SLOWDOWN on, and `add` changed again recently.
    `avx` was only ever measured on the old testbed. That alone has slot 1.
    """
    noise = random.Random(0)
    rows = []
    for slot in range(LENGTH):
        rows.append(ImportedCommit(study="", commit=label(slot), measured_at=day(slot)))
        slower = slot >= SLOWDOWN
        levels = {
            "add": (3 if slower else 1) * (1.2 if slot >= RECENT else 1),
            "sort": 2 if slower else 1,
            "avx": 5 if slower else 1,
        }
        testbeds = [OLD] * (slot <= LAST_ON_OLD) + [NEW] * (slot != 1)
        for testbed in testbeds:
            for name in ("add", "sort", "avx")[: 3 if testbed == OLD else 2]:
                for size, kind in enumerate(TYPES, 1):
                    seconds = size * levels[name] * {"sort": 1e-3}.get(name, 1e-6)
                    row = measurement(
                        label(slot),
                        seconds * (4 if testbed == OLD else 1) * noise.lognormvariate(0, 0.005),
                        benchmark=name,
                        params=params_json({"dtype": kind}),
                        cluster="i7",
                        testbed=testbed,
                        measured_at=day(slot),
                    )
                    if testbed == OLD and slot >= LAST_ON_OLD - 1:
                        row = replace(row, value=None, status="failed", error="no Python 3.7")
                    rows.append(row)
    return rows


def many_machines():
    """One commit. Machine number n takes 100 + 10 n seconds on a node, and a tenth is serial."""
    rows = [ImportedCommit(study="", commit="v1", measured_at=day(0))]
    for number, machine in enumerate(MACHINES):
        for nodes in (1, 2, 4, 8):
            time = (100 + 10 * number) * (0.1 + 0.9 / nodes)
            where = {"cluster": machine, "testbed": None, "nodes": nodes, "ranks": nodes}
            rounds = (time * 0.9, time, time * 1.2)
            rows.append(measurement("v1", time, benchmark="castep", samples=rounds, **where))
    return rows


def variant_study():
    """The figure of merit is a rate. clang's is 25% above gcc's, and icx fails on 4 nodes."""
    benchmark = {"name": "solve", "command": "true", "primary": "rate"}
    benchmark["metrics"] = {"rate": {"pattern": "rate=(.+)", "better": "higher"}}
    speeds = {"gcc": 1, "clang": 1.25, "icx": 0.5}
    definition = {"name": "any", "benchmarks": [benchmark], "matrix": {"nodes": [1, 2, 4]}}
    definition["variants"] = {name: {} for name in speeds}
    rows = branch()
    for number in range(2):
        rows.append(replace(run(number, COMMITS[number]), definition=json.dumps(definition)))
        for variant, speed in speeds.items():
            for nodes in (1, 2, 4):
                where = {"variant": variant, "nodes": nodes, "ranks": nodes}
                time = measurement(
                    COMMITS[number], benchmark="solve", run_id=f"run-{number}", **where
                )
                rate = 100 * speed * (1 + number) / (0.2 + 0.8 / nodes)
                if (variant, nodes) == ("icx", 4):
                    rows.append(replace(time, value=None, status="failed", error="Segfault"))
                else:
                    rows += [
                        time,
                        replace(time, metric="rate", value=rate, unit="steps/s", better="higher"),
                    ]
    return rows


def bisected_study():
    """Every fifth commit is measured. One between them made kmeans take 29 times as long.

    Run 40 bisected the finding, and run 41 the same range without one, for `qr`.
    """
    noise, rows = random.Random(0), branch()

    def launch(number, **columns):
        time = (29 if number >= BISECTED else 1) * noise.lognormvariate(0, 0.01)
        return measurement(COMMITS[number], time, measured_at=day(number), **columns)

    for number in range(0, SEEN + 1, 5):
        rows += [run(number, COMMITS[number]), launch(number, run_id=f"run-{number}")]
    for number in (40, 41):
        rows += [
            run(number, COMMITS[SEEN], kind="bisect", base=COMMITS[10]),
            job(number, launch(0).placement),
        ]
    for number in (LAST_GOOD, BISECTED):
        for pair in range(4):
            usual = {"run_id": "run-40", "purpose": "bisect"}
            rows.append(launch(number, launch_id=f"new-{number}-{pair}", **usual))
            rows.append(launch(10, launch_id=f"old-{number}-{pair}", reference=True, **usual))
    named = {"culprits": (COMMITS[BISECTED],), "good_commit": COMMITS[LAST_GOOD], "ratio": 29.0}
    seen = {"commit": COMMITS[SEEN], "run_id": f"run-{SEEN}", "low": None, "high": None}
    return [
        *rows,
        finding("regression", "open", placements=("1 node, 1 rank, cpu",), **named, **seen),
        BisectionRecord(study="", run_id="run-41", benchmark="qr", metric="time", **named),
    ]
