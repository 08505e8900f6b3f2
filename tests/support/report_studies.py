"""Small stores with known answers, covering what the site must be able to show."""

import json
import random
from dataclasses import replace
from datetime import timedelta
from hashlib import sha1
from itertools import pairwise, product

from scalewatch.model.placement import Placement
from scalewatch.model.records import (
    BuildRecord,
    CommitRecord,
    Finding,
    HeadRecord,
    ImportedCommit,
    JobRecord,
    LaunchRecord,
    RunRecord,
    TuneAnswer,
    VerdictRecord,
)
from scalewatch.model.series import params_json
from support.rows import day, measurement

COMMITS = [sha1(bytes([number])).hexdigest() for number in range(30)]
FASTER_QR, UNMEASURED, BROKEN_BUILD, CULPRIT, NEWEST = 10, 14, 18, 24, 29
MARKUP = '<img src=x onerror="document.title=1"> & <a href="https://example.org">b</a></script>'
MARKED_UP_BENCHMARK = '=<b>sum</b> & "más"'
NODES = (1, 2, 4, 8)
NO_SENSOR = "RAPL is readable by root only"


def save(store, study, rows):
    for kind in {type(row) for row in rows}:
        own = [replace(row, study=study) for row in rows if type(row) is kind]
        store.append(study, f"{len(store.records(kind, study))}", own)


def run(number, commit, *, kind="history", names=("kmeans",), metrics=None, **columns):
    definition = {"name": "any", "benchmarks": [{"name": n, "command": "true"} for n in names]}
    definition |= {"metrics": metrics or {}, "matrix": {"nodes": [1, 2, 4, 8]}}
    if commit:
        definition["source"] = {"repository": "git@example.org:team/lib.git", "branch": "main"}
    usual = {"study": "", "run_id": f"run-{number}", "started_at": day(number)}
    return RunRecord(kind=kind, commit=commit, definition=json.dumps(definition), **usual | columns)


def job(number, placement, **columns):
    usual = {
        "study": "",
        "run_id": f"run-{number}",
        "job": f"sw-{number}-{placement.nodes}",
        "purpose": "history",
        "cluster": "slurm",
        "placement": placement.label,
        "nodes": placement.nodes,
        "scheduler_id": str(1000 + number),
        "state": "completed",
        "reason": "",
        "started_at": day(number),
        "ended_at": day(number) + timedelta(minutes=6),
        "node_hours": placement.nodes / 10,
        "energy": 108_000.0 * placement.nodes,
        "log": f"log of run {number} on {placement.nodes} nodes\n",
    }
    return JobRecord(**usual | columns)


def finding(kind, state, **columns):
    usual = {
        "study": "",
        "id": kind,
        "run_id": f"run-{CULPRIT}",
        "benchmark": "kmeans",
        "metric": "time",
        "commit": COMMITS[CULPRIT],
        "good_commit": COMMITS[CULPRIT - 1],
        "culprits": (COMMITS[CULPRIT],),
        "ratio": 1.3,
        "low": 1.26,
        "high": 1.34,
        "recorded_at": day(CULPRIT),
    }
    return Finding(kind=kind, state=state, **usual | columns)


def branch():
    subjects = {CULPRIT: "Gather centroids on rank 0", FASTER_QR: "Use a tree in QR", 27: MARKUP}
    commits = [
        CommitRecord(
            study="",
            commit=commit,
            parent=parent,
            subject=subjects.get(number, f"Merge change {number}"),
            committed_at=day(number),
        )
        for number, (parent, commit) in enumerate(pairwise([None, *COMMITS]))
    ]
    tags = {"v1.0": COMMITS[2], "v1.1": COMMITS[UNMEASURED], "v2.0": COMMITS[26]}
    return [
        *commits,
        HeadRecord(study="", commit=COMMITS[-1], tags=json.dumps(tags), seen_at=day(30)),
    ]


def measured_study():
    """kmeans is 30% slower from 4 nodes up, qr became faster, and cdist fails on 8 nodes."""
    noise, rows = random.Random(0), branch()
    for number, commit in enumerate(COMMITS):
        if number == UNMEASURED:
            continue
        rows.append(run(number, commit, names=("kmeans", "qr", "cdist", MARKED_UP_BENCHMARK)))
        if number == BROKEN_BUILD:
            rows.append(failed_build(number))
            continue
        for nodes in NODES:
            rows += [job(number, Placement(nodes)), _launch(number, nodes)]
            rows += _cases(number, nodes, lambda: noise.lognormvariate(0, 0.01))
    slower = tuple(Placement(nodes).label for nodes in (4, 8))
    rows.append(finding("regression", "open", placements=slower, detail="From 4 nodes up."))
    case = measurement(nodes=8, ranks=8, params='{"rows": 1000000}', scaling="strong")
    verdict = VerdictRecord(
        **case.key(),
        run_id=f"run-{CULPRIT}",
        commit=COMMITS[CULPRIT],
        base=COMMITS[CULPRIT - 1],
        outcome="regressed",
        value=0.244,
        unit="s",
        better="lower",
        ratio=1.3,
        low=1.26,
        high=1.34,
        launches=6,
        finding="regression",
        recorded_at=day(CULPRIT),
    )
    return [*rows, verdict]


def failed_build(number):
    return BuildRecord(
        study="",
        run_id=f"run-{number}",
        job="sw-build",
        commit=COMMITS[number],
        status="failed",
        seconds=12.0,
        log="cc -c ring.c\nring.c:7: error: expected ';' before '<b>'\n",
        recorded_at=day(number),
    )


def _launch(number, nodes):
    return LaunchRecord(
        study="",
        run_id=f"run-{number}",
        launch_id=f"kmeans-{number}-{nodes}",
        job=f"sw-{number}-{nodes}",
        commit=COMMITS[number],
        started_at=day(number),
        seconds=3.0,
        environment=json.dumps({"cpu": "EPYC 7742", "mpi": "MPICH 4.3", "python": "3.11.7"}),
        log="converged after 12 iterations\n",
    )


def _cases(number, nodes, noise):
    def row(value, benchmark="kmeans", **columns):
        usual = {
            "run_id": f"run-{number}",
            "launch_id": f"{benchmark}-{number}-{nodes}",
            "measured_at": day(number),
            "nodes": nodes,
            "ranks": nodes,
            "params": '{"rows": 1000000}',
            "scaling": "strong",
            "testbed": "slurm: EPYC 7742",
        }
        return measurement(COMMITS[number], value, benchmark=benchmark, **usual | columns)

    amdahl = 0.1 + 0.9 / nodes
    time = amdahl * noise() * (1.3 if number >= CULPRIT and nodes >= 4 else 1)
    ranks = tuple(time * (1 - 0.03 * rank) for rank in range(nodes))
    energy = {"metric": "energy", "unit": "J"}
    crash = {"status": "failed", "error": "Traceback:\n  ...\nMemoryError: <b>8 GiB</b>"}
    return [
        row(time, rank_values=ranks),
        row(
            time * nodes * 250, **energy, components="cpu+memory", source="rapl", shared=nodes == 1
        ),
        row(0.2 * (1 + 0.02 * nodes) * noise(), scaling="weak", params='{"rows": 200000}'),
        row(0.004 * amdahl * noise() * (0.6 if number >= FASTER_QR else 1), "qr"),
        *([row(0.008, "qr", params='{"rows": 3000000}')] if nodes == 1 else []),
        row(None, "qr", **energy, status="skipped", error=NO_SENSOR),
        row(None, "cdist", testbed=None, **crash)
        if nodes == 8 and number >= NEWEST - 1
        else row(12 * amdahl * noise(), "cdist"),
        row(3e-5 * noise(), MARKED_UP_BENCHMARK, params=params_json({"<i>": MARKUP}), scaling=None),
    ]


def gpu_study():
    """Has no source. Eight GPUs are fastest, and seven MIG slices need the least energy."""
    placements = {
        Placement(1, 1, 1, "cuda", 1): (2.0, 500.0),
        Placement(1, 2, 1, "cuda", 2): (1.1, 540.0),
        Placement(1, 8, 1, "cuda", 8): (0.4, 720.0),
        Placement(1, 1, 1, "mig-3g.20gb", 1, 2): (3.6, 460.0),
        Placement(1, 1, 1, "mig-1g.5gb", 1, 7): (10.0, 350.0),
    }
    rows = []
    for number in range(3):
        rows += [run(number, None, names=("ssd",)), job(number, Placement(), energy=None)]
        usual = {"benchmark": "ssd", "run_id": f"run-{number}", "measured_at": day(number)}
        for placement, (time, energy) in placements.items():
            key = {name: getattr(placement, name) for name in ("ranks", "device", "copies")}
            row = measurement(
                None, time, devices_per_node=placement.devices_per_node, **usual | key
            )
            sensor = {"components": "gpu", "source": "nvml", "shared": placement.copies > 1}
            rows += [row, replace(row, metric="energy", unit="J", value=energy, **sensor)]
        absent = {"device": "rocm", "devices_per_node": 1, "testbed": None}
        rows.append(measurement(None, None, status="skipped", error="no ROCm", **usual | absent))
    return rows


def tuning_run():
    """The highest clock is fastest, 1000 MHz needs the least energy, and block 8 fails."""
    rows, figures = [run(5, None, kind="tune", names=("ssd",))], {}
    space = list(product((8, 16, 32, 64), (800, 1000, 1200, 1400)))
    random.Random(0).shuffle(space)
    for trial, (block, clock) in enumerate(space):
        params = params_json({"block": block, "gpu_clock": clock})
        time = (0.010 + 0.00005 * abs(block - 32)) * 1400 / clock
        figures[block, clock] = params, time, time * (100 + 50 * (clock / 1000) ** 3)
        usual = {"run_id": "run-5", "launch_id": f"t{trial}", "measured_at": day(5 + trial / 99)}
        row = measurement(None, time, benchmark="gemm", params=params, purpose="tune", **usual)
        if block == 8:
            rows.append(replace(row, value=None, status="failed", error="too many registers"))
        else:
            rows += [row, replace(row, metric="energy", unit="J", value=figures[block, clock][2])]
    winners = {"race_to_idle": 1400, "race_to_idle_clocks": 1000, "energy_to_solution": 1000}
    for answer, clock in winners.items():
        found = dict(zip(("params", "time", "energy"), figures[32, clock], strict=True))
        usual = {"study": "", "run_id": "run-5", "benchmark": "gemm", "recorded_at": day(6)}
        rows.append(TuneAnswer(answer=answer, **usual | found))
    return rows


def imported_study(levels=(1.0, 1.5), length=8):
    """Has no runs, findings or repository. Each level lasts for `length` releases."""
    rows = []
    for number in range(len(levels) * length):
        label, when = f"1.{number}", {"measured_at": day(number)}
        value = levels[number // length] * (1 + 0.004 * (number % 3))
        rows.append(ImportedCommit(study="", commit=label, **when))
        rows.append(measurement(label, value, benchmark="parse", testbed=None, **when))
    return rows
