"""Each tool's own format."""

import math
from datetime import UTC, datetime

import pytest
from pytest import approx

from scalewatch.importers.formats import NAMES
from scalewatch.importers.output import read_output
from scalewatch.importers.readers import READERS
from scalewatch.model.errors import InputError
from support import result_files as files
from support.result_files import COMMIT, google_row, mllog, pytest_entry, save


def test_the_list_of_names_has_every_reader():
    assert {*READERS, "csv"} == set(NAMES) == set(files.CLEAN)


def test_pytest_benchmark_gives_the_median_with_its_commit_and_hardware(read):
    columns = "benchmark params value samples commit committed_at testbed"
    assert read(files.pytest_benchmark(), columns) == [
        (
            *("test_sort", '{"rows": 100}', 0.25, [0.2, 0.25, 0.5], COMMIT),
            *(datetime(2026, 3, 1, 11, tzinfo=UTC), "imported: Xeon 8168"),
        )
    ]


def test_tests_keep_apart_by_their_file_or_id_only_where_they_must(read):
    document = files.pytest_benchmark(
        pytest_entry("test_a", params={}),
        pytest_entry("test_a", params={}, file="test_b.py"),
        pytest_entry("test_c[lu]", params={"solve": "UNSERIALIZABLE[<function at 0x7f>]"}),
        commit="unversioned",
    )
    assert read(document, "benchmark params commit") == [
        ("test_a.py::test_a", "{}", None),
        ("test_b.py::test_a", "{}", None),
        ("test_c", '{"id": "lu"}', None),
    ]


def test_heats_list_has_a_commit_in_each_entry(read):
    entries = [
        pytest_entry(heat_commit_id=commit, commit_info={"id": "other"}, stats={"median": value})
        for commit, value in (("aaaaaaa", 1), ("bbbbbbb", 2))
    ]
    assert read(entries, "commit value samples") == [("aaaaaaa", 1, []), ("bbbbbbb", 2, [])]


def test_asv_names_its_parameters_and_keeps_failures_and_skips(read, tmp_path):
    declared = {"s.time_a": {"param_names": ["n", "mode"], "unit": "seconds"}, "version": 2}
    save(tmp_path / "benchmarks.json", declared)
    axes = [["10", "20"], ["'x'", "<Solver at 0x7f12>"]]
    row = [[1.0, None, math.nan, 4.0], axes, "abcdef0123", 1_800_000_000_000, [[1.0, 1.5]]]
    document = files.asv({"s.time_a": row})
    assert read(document, "params value status samples version", name="rack/r.json") == [
        ('{"mode": "x", "n": 10}', 1.0, "ok", [1.0, 1.5], "abcdef01"),
        ('{"mode": "<Solver>", "n": 10}', None, "failed", [], "abcdef01"),
        ('{"mode": "x", "n": 20}', None, "skipped", [], "abcdef01"),
        ('{"mode": "<Solver>", "n": 20}', 4.0, "ok", [], "abcdef01"),
    ]


def test_asv_rows_may_be_short_and_kinds_follow_from_names(read):
    results = {"peakmem_a": [[2048]], "track_accuracy": [[0.9], []], "time_c": [None, [["1", "2"]]]}
    assert read(files.asv(results), "metric unit better params status") == [
        ("memory", "B", "lower", "{}", "ok"),
        ("value", "", "higher", "{}", "ok"),
        ("time", "s", "lower", '{"param1": 1}', "failed"),
        ("time", "s", "lower", '{"param1": 2}', "failed"),
    ]


def test_asvs_first_format_is_read(read):
    results = {"time_a": 0.5, "time_b": None, "time_c": {"params": [["1", "2"]], "result": [1, 2]}}
    document = files.asv(results) | {"version": 1, "started_at": {"time_a": 1_800_000_000_000}}
    del document["result_columns"]
    assert read(document) == [0.5, None, 1, 2]
    assert [date.year for date in read(document, "measured_at")] == [2027, 2023, 2023, 2023]


def test_each_asv_environment_is_a_testbed(read):
    assert read(files.asv(python="3.9"), "cluster testbed") == [("rack", "rack: python 3.9")]


def test_google_benchmark_converts_each_rows_unit_and_leaves_out_aggregates(read):
    document = files.google_benchmark(
        *(google_row("A", time, "ms", run_type="iteration") for time in (1, 2, 9)),
        google_row("A_mean", 4, "ms", run_name="A", run_type="aggregate", aggregate_name="mean"),
        {"name": "A_BigO", "run_name": "A", "run_type": "aggregate", "aggregate_name": "BigO"},
        google_row("B_median", 3, "s", run_type="aggregate", aggregate_name="median"),
        *(google_row(name, 5, "ns") for name in ("old", "old_mean", "old_stddev", "row_mean")),
        google_row("C", 0, error_occurred=True, error_message="no input"),
    )
    times = [row[1:] for row in read(document, "metric benchmark value error") if row[0] == "time"]
    assert times == [
        ("A", 0.002, None),
        ("B", 3, None),
        ("old", 5e-9, None),
        ("row_mean", 5e-9, None),
        ("C", None, "no input"),
    ]


def test_google_benchmarks_rates_are_better_higher(read):
    document = files.google_benchmark(google_row(bytes_per_second=1e9))
    assert read(document, "metric value better") == [
        ("time", 250e-6, "lower"),
        ("cpu_time", 125e-6, "lower"),
        ("bytes_per_second", 1e9, "higher"),
    ]


def test_hyperfine_gives_parameters_and_fails_with_its_command(read):
    assert read(files.hyperfine(parameters={"n": "8"}), "params value") == [('{"n": 8}', 1.5)]
    assert read(files.hyperfine(exit_codes=[0, 3]), "value error") == [(None, "exited with 3")]


def test_osu_gives_a_case_for_each_size(read):
    assert read(files.OSU, "benchmark params metric value unit better") == [
        ("OSU MPI Allreduce Latency", '{"size": 4}', "time", approx(2.5e-6), "s", "lower"),
        ("OSU MPI Allreduce Latency", '{"size": 1024}', "time", approx(12.25e-6), "s", "lower"),
        ("OSU MPI Bandwidth", '{"size": 1024}', "bandwidth", 800.5e6, "B/s", "higher"),
    ]


def test_osus_other_layouts_are_read(read):
    text = """\
# OSU MPI Barrier Latency Test v7.4
# Avg Latency(us)   Min Latency(us) Max Latency(us)  Iterations
             2.00              1.00            3.00        1000
# OSU MPI Multiple Bandwidth / Message Rate Test v7.4
# [ pairs: 1 ] [ window size: 64 ]
# Size                  MB/s        Messages/s   Validation
8                       2.00         250000.00         Pass
2 ranks reported
16                      4.00         250000.00         Fail
# OSU MPI Latency Test v7.4
Abort(1) on node 0
"""
    assert read(text, "metric value better") == [
        *(("time", 2e-6, "lower"), ("min_latency", 1e-6, "lower"), ("max_latency", 3e-6, "lower")),
        *(("bandwidth", 2e6, "higher"), ("messages_s", 250_000, "higher")),
        *(("bandwidth", None, "higher"), ("messages_s", None, "higher")),
        ("time", None, "lower"),
    ]


def test_mlperf_times_from_run_start_to_run_stop(read):
    text = "+ srun --ntasks=16 --ntasks-per-node=8 ./run\n" + files.mlperf(340.015, nodes=2)
    columns = "benchmark value nodes ranks device devices_per_node"
    assert read(text, columns) == [("ssd", 340.015, 2, 16, "cuda", 8)]
    assert read(text, "ranks device", ranks=4, device="rocm") == [(4, "rocm")]


def test_mlperf_counts_a_run_that_every_rank_logs_once(read):
    text = mllog("run_start", 0).strip() + mllog("run_start", 9)
    text += mllog("run_stop", 5000, status="success") * 2
    assert read(text * 2, benchmark="bert") == [5, 5]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (files.mlperf(status="aborted"), 'the run stopped with the status "aborted"'),
        (files.mlperf().rpartition(":::")[0], "the log ends before run_stop"),
        (mllog("submission_benchmark", 0, "ssd"), "the run never started"),
    ],
)
def test_an_mlperf_run_counts_only_with_success(read, text, error):
    assert read(text, "value status error") == [(None, "failed", error)]


def test_peruns_list_loses_its_time_stamps_and_prefixes(read):
    assert read(files.PERUN, "benchmark metric value unit") == [
        ("my_fit", "time", 0.25, "s"),
        ("my_fit", "energy", 1500, "J"),
    ]


def test_peruns_tree_gives_the_script_and_each_region(read):
    def metric(kind, unit, mag=1.0, **value):
        return {"type": kind, "metric_md": {"unit": unit, "mag": mag}} | value

    def node(children, **fields):
        return {"metadata": {}, "metrics": {}, "nodes": [dict(enumerate(children))]} | fields

    hosts = [node([], metadata={"mpi_ranks": ranks}) for ranks in ([0, 1], [2, 3])]
    run = node(
        hosts,
        metrics={"energy": metric("energy", "J", 1000.0, value=2)},
        regions={"fit": {"metrics": [metric("runtime", "s", mean=0.5, sum=9)]}},
    )
    assert read(node([node([run])], id="main"), "benchmark metric value nodes ranks") == [
        ("main", "energy", 2000, 2, 4),
        ("fit", "time", 0.5, 2, 4),
    ]


def test_paddle_averages_after_the_head(read):
    text, name = files.CLEAN["paddle"], "train_duration_factor.txt"
    assert read(text, "metric value unit", name=name) == [("time", 3, "s")]
    assert read(text, name=name, skip_head=0) == [5.75]
    assert read("[[0.5, 1.0]]", "value better", name="test_acc_factor.txt") == [(0.75, "higher")]
    assert read("[1]\n[1]\n[NaN]", "value status", name=name) == [(None, "failed")]


def test_paddle_follows_the_tasks_declaration_without_running_it(read, tmp_path):
    script = "print 'old'\nkpi = AccKpi(\n  'gain', 0.1, 1, unit_repr='ms', desc='a (b)')\n"
    save(tmp_path / "mnist/continuous_evaluation.py", script)
    found = read("[9]\n[4]\n[2]", "benchmark metric value better", name="mnist/x/gain_factor.txt")
    assert found == [("mnist", "gain", approx(0.003), "higher")]


@pytest.mark.parametrize("format", NAMES)
def test_a_commands_output_is_read_like_a_file(read, format):
    figures = read_output(f"starting\n{files.CLEAN[format]}\ndone\n", format)
    in_the_file = read(files.CLEAN[format])
    assert [each.value for each in figures] == in_the_file[: 1 if format == "csv" else None]
    with pytest.raises(InputError, match="output"):
        read_output("Segmentation fault\n", format)


def test_the_slowest_rank_counts_where_each_prints_its_own():
    text = "\n".join(files.CLEAN["hyperfine"].replace('n": 1.5', f'n": {n}') for n in (2, 7, 3))
    assert [each.value for each in read_output(text, "hyperfine")] == [7]
