"""Small result files of each format that `import` reads."""

import json

COMMIT = "0123abcd" * 5


def pytest_entry(name="test_sort[100]", median=0.25, *, file="test_a.py", params=None, **more):
    return {
        "name": name,
        "fullname": f"{file}::{name}",
        "params": {"rows": 100} if params is None else params,
        "param": name.partition("[")[2][:-1],
        "stats": {"mean": 9.0, "median": median, "data": [0.2, 0.25, 0.5]},
    } | more


def pytest_benchmark(*entries, commit=COMMIT, measured="2026-03-02T10:00:00"):
    return {
        "machine_info": {"node": "login1", "cpu": {"brand_raw": "Xeon 8168"}},
        "commit_info": {"id": commit, "time": "2026-03-01T12:00:00+01:00"},
        "benchmarks": list(entries) or [pytest_entry()],
        "datetime": measured,
    }


def asv(results=None, *, commit=COMMIT, date=1_700_000_000_000, python="3.12"):
    return {
        "commit_hash": commit,
        "date": date,
        "params": {"machine": "rack", "python": python},
        "python": python,
        "requirements": {},
        "result_columns": ["result", "params", "version", "started_at", "samples"],
        "results": results or {"suite.time_sort": [[0.5], [], "f" * 64, 1_800_000_000_000]},
        "version": 2,
    }


def google_row(name="BM_Sort/8", time=250, unit="us", **more):
    return {"name": name, "real_time": time, "cpu_time": time / 2, "time_unit": unit} | more


def google_benchmark(*rows):
    return {"context": {"date": "2026-03-02T10:00:00+01:00"}, "benchmarks": rows or [google_row()]}


def hyperfine(median=1.5, **more):
    result = {"command": "./solve", "mean": 9, "median": median, "times": [1, 1.5, 2]}
    return {"results": [result | {"exit_codes": [0, 0, 0]} | more]}


PERUN = [
    {"name": "my_fit_2026-03-02T10:00:00.5 - RUNTIME", "unit": "ms", "value": 250},
    {"name": "my_fit_2026-03-02T10:00:00.5 - ENERGY", "unit": "kJ", "value": 1.5},
]

OSU = """\
# OSU MPI Allreduce Latency Test v7.4
# Datatype: MPI_INT.
# Size       Avg Latency(us)
4                       2.50
1024                   12.25

# OSU MPI Bandwidth Test v7.4
# Size      Bandwidth (MB/s)
1024                  800.50
"""


def mllog(key, time_ms, value=None, **metadata):
    event = {"time_ms": 1_600_000_000_000 + time_ms, "key": key, "value": value}
    return f":::MLLOG {json.dumps(event | {'metadata': metadata})}\n"


def mlperf(seconds=600.5, *, nodes=1, status="success", start=0):
    return (
        mllog("submission_benchmark", start, "ssd")
        + mllog("submission_platform", start, f"{nodes}xNVIDIA DGX A100")
        + "loading annotations\n"
        + mllog("run_start", start + 1000)
        + mllog("run_stop", start + 1000 + round(seconds * 1000), status=status)
    )


IMB = """\
# Date                  : Mon Mar  2 10:00:00 2026
# Benchmarking Sendrecv
# #processes = 2
# ( 2 additional processes waiting in MPI_Barrier)
       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]   Mbytes/sec
         1000          100         8.00        10.00         9.00       200.00

# Benchmarking Sendrecv
# #processes = 4
       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]   Mbytes/sec
         1000          100        16.00        20.00        18.00       100.00
"""

NCCL = """\
#  Rank  0 Group  0 Pid 11 on  a device  0 [0x07] NVIDIA H100
#  Rank  1 Group  0 Pid 12 on  a device  1 [0x0a] NVIDIA H100
#  Rank  2 Group  0 Pid 11 on  b device  0 [0x07] NVIDIA H100
#  Rank  3 Group  0 Pid 12 on  b device  1 [0x0a] NVIDIA H100
#     size  count   type  redop  root   time  algbw  busbw #wrong   time  algbw  busbw #wrong
#      (B)                              (us) (GB/s) (GB/s)          (us) (GB/s) (GB/s)
    400000 100000  float    sum    -1  100.0   4.00   6.00      0  200.0   2.00   3.00      0
# Out of bounds values : 0 OK
"""

HPL = """\
- The following scaled residual check will be computed:
T/V                N    NB     P     Q               Time                 Gflops
WR11C2R4       30000   192     2     3              90.00             2.0000e+02
HPL_pdgesv() start time Mon Mar  2 10:00:00 2026
||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   3.0e-03 ...... PASSED
"""

STREAM = """\
Array size = 1000000 (elements), Offset = 0 (elements)
Number of Threads counted = 4
Function    Best Rate MB/s  Avg time     Min time     Max time
Triad:          12000.0     0.002500     0.002000     0.003000
Solution Validates: avg error less than 1.000000e-13 on all three arrays
"""

REFRAME = """\
job_completion_time|info|num_tasks|num_tasks_per_node|rate_value|rate_unit|time_value|time_unit
2026-03-02T10:00:00|Solve %tasks=8 %n=5 /0a1b2c3d @site:cpu+gnu|8|4|2.5|GB/s|250|ms
"""


def data_js(*benches, tool="cargo"):
    benches = benches or [("sort", 250, "ns/iter")]
    entry = {
        "commit": {"id": COMMIT, "timestamp": "2026-03-01T12:00:00Z"},
        "date": 1_800_000_000_000,
        "tool": tool,
        "benches": [dict(zip(("name", "value", "unit"), each, strict=True)) for each in benches],
    }
    data = {"lastUpdate": 1, "entries": {"Suite": [entry]}}
    return f"window.BENCHMARK_DATA = {json.dumps(data, indent=2)}"


TABLE = """\
benchmark,nodes,date,time (ms)
Größe,1,2026-03-01,1250.5
Größe,2,2026-03-01,700
"""

CLEAN = {
    "pytest-benchmark": json.dumps(pytest_benchmark(), indent=2),
    "asv": json.dumps(asv(), indent=2),
    "google-benchmark": json.dumps(google_benchmark(), indent=2),
    "hyperfine": json.dumps(hyperfine(), indent=2),
    "github-action-benchmark": data_js(),
    "osu": OSU,
    "imb": IMB,
    "nccl-tests": NCCL,
    "hpl": HPL,
    "stream": STREAM,
    "reframe": REFRAME,
    "mlperf": mlperf(),
    "perun": json.dumps(PERUN, indent=2),
    "paddle": "[9.0]\n[8.0]\n[2.5]\n[3.5]\n",
    "csv": TABLE,
}


def save(path, content):
    """Bytes, text or anything that JSON can hold."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=2)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
