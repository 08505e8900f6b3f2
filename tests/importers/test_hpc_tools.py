"""The formats of HPC benchmarks and harnesses."""

import json

import pytest
from pytest import approx

from scalewatch.importers.output import read_output
from scalewatch.model.errors import InputError
from support import result_files as files
from support.result_files import HPL, IMB, NCCL, REFRAME, STREAM, data_js, mllog

PLACEMENT = "nodes ranks device devices_per_node"


def test_imb_gives_the_slowest_rank_at_each_number_of_processes(read):
    rows = read(IMB, "metric ranks params value")
    assert [row[1:] for row in rows if row[0] in ("time", "bandwidth")] == [
        (2, '{"size": 1000}', approx(10e-6)),
        (2, '{"size": 1000}', 200e6),
        (4, '{"size": 1000}', approx(20e-6)),
        (4, '{"size": 1000}', 100e6),
    ]


def test_imb_in_one_launch_keeps_its_smaller_worlds_apart():
    times = [each for each in read_output(IMB, "imb") if each.metric == "time"]
    assert [each.params for each in times] == [{"size": 1000, "processes": 2}, {"size": 1000}]


def test_an_older_imb_counts_in_mebibytes(read):
    assert read(IMB.replace("200.00", "190.73"))[3] == approx(200e6, rel=1e-4)


def test_imb_keeps_groups_and_modes_apart_and_names_a_size_that_it_gave_up(read):
    table = "#bytes #repetitions t[usec] Mbytes/sec\n0 10 2.00 0.00\n"
    log = "# Benchmarking Multi-Put\n# ( 3 groups of 2 processes each running simultaneous )\n"
    log += f"# MODE: AGGREGATE\n{table}# MODE: NON-AGGREGATE\n{table}8 out-of-mem.; needed 2 GB\n"
    assert [(json.loads(p), n, s) for p, n, s in read(log, "params ranks status")] == [
        ({"group_size": 2, "mode": "aggregate", "size": 0}, 6, "ok"),
        ({"group_size": 2, "mode": "non-aggregate", "size": 0}, 6, "ok"),
        ({"group_size": 2, "mode": "non-aggregate", "size": 8}, 6, "skipped"),
    ]


def test_nccl_tests_state_their_gpus_and_both_kinds_of_buffer(read):
    assert set(read(NCCL, f"benchmark {PLACEMENT}")) == {("all_reduce", 2, 4, "cuda", 2)}
    assert dict(read(NCCL, "metric value")) == approx(
        {"time": 1e-4, "algbw": 4e9, "busbw": 6e9}
        | {"in_place_time": 2e-4, "in_place_algbw": 2e9, "in_place_busbw": 3e9}
    )


def test_a_collective_that_its_log_does_not_show_must_be_named(read):
    gather = NCCL.replace(" sum", "none")
    with pytest.raises(InputError, match="give --benchmark"):
        read(gather)
    named = f"# Collective test starting: all_gather_perf\n{gather}"
    assert set(read(named, "benchmark")) == {"all_gather"}


def test_hpl_states_its_grid_time_and_rate(read):
    assert read(HPL, "ranks metric value") == [(6, "time", 90), (6, "gflops", 200)]


def test_stream_gives_its_best_rate_and_in_a_launch_that_of_the_slowest_process(read):
    assert read(STREAM, "benchmark threads metric value") == [
        ("STREAM Triad", 4, "bandwidth", 12e9),
        ("STREAM Triad", 4, "time", 0.002),
    ]
    assert read_output(STREAM + STREAM.replace("12000", "9000"), "stream")[0].value == 9e9


@pytest.mark.parametrize(
    "log",
    [
        NCCL.replace("3.00      0", "3.00      7"),
        NCCL.replace("0 OK", "2 FAILED"),
        HPL.replace("PASSED", "FAILED"),
        HPL.rpartition("||Ax")[0],
        STREAM.replace("Solution Validates:", "Failed Validation on array a[],"),
        "# Benchmarking Bcast\n#bytes #repetitions t_max[usec] defects\n8 10 2.00 1.00\n",
    ],
)
def test_a_wrong_or_unchecked_answer_has_no_figure(read, log):
    assert set(read(log, "status value")) == {("failed", None)}


def test_reframe_gives_each_variable_at_the_tests_placement(read):
    assert set(read(REFRAME, "benchmark params nodes ranks testbed")) == {
        ("Solve", '{"n": 5}', 2, 8, "site: cpu, gnu")
    }
    assert read(REFRAME, "metric value better") == [
        ("rate", 2.5e9, "higher"),
        ("time", 0.25, "lower"),
    ]


@pytest.mark.parametrize(
    "log",
    [
        "2026-03-02T10:00:00|reframe 3.9|Solve on a:b using c|id=1|x=2|ref=3 (l=-0.1, u=None)|kJ",
        "2026-03-02T10:00:00|reframe 3.0|Solve on a:b using c|x=2|kJ|ref=3 (l=-0.1, u=None)|tag",
        '"Job Completion Time"| "Name"| "System"| "x Value"| "x Unit"| "x Lower Thres"\n'
        '"2026-03-02T10:00:00"| "Solve"| "a"| "2"| "kJ"| "-0.1"\nTotal|||2||',
        "result,job_completion_time,name,system,pvar,pval,punit,plower,pupper\n"
        "pass,2026-03-02T10:00:00,Solve,a,x,2,kJ,-0.1,None",
    ],
)
def test_reframes_other_layouts_give_the_same_figure(read, log):
    assert read(log, "benchmark cluster metric value better") == [
        ("Solve", "a", "x", 2e3, "higher")
    ]


def test_reframe_as_a_command_keeps_its_tests_placements_apart():
    log = REFRAME + REFRAME.replace("=8", "=16").replace("|8|", "|16|")
    ranks = [each.params["ranks"] for each in read_output(log, "reframe") if each.metric == "time"]
    assert ranks == [8, 16]


@pytest.mark.parametrize(
    ("tool", "value", "unit", "figure"),
    [
        ("cargo", 250, "ms/iter", ("time", 0.25, "s", "lower")),
        ("go", 250, "ms/op\t 16 B/op", ("time", 0.25, "s", "lower")),
        ("pytest", 4, "iter/sec", ("time", 0.25, "s", "lower")),
        ("benchmarkjs", 4, "ops/sec", ("value", 4, "ops/sec", "higher")),
        ("customBiggerIsBetter", 4, "min", ("value", 240, "s", "higher")),
        ("cargo", None, "ns/iter", ("time", None, "s", "lower")),
    ],
)
def test_data_js_is_read_in_each_tools_unit(read, tool, value, unit, figure):
    rows = read(data_js(("a", value, unit), tool=tool), "benchmark commit metric value unit better")
    assert rows == [("Suite::a", files.COMMIT, *figure)]


def test_namesakes_are_not_repetitions(read):
    benches = [(name, 1, "ns/op") for name in "aaba"]
    assert read(data_js(*benches, tool="go"), "params") == ["{}", "{}", "{}", '{"namesake": 2}']
    rows = [files.google_row(family_index=family) for family in (3, 3, 7)]
    assert read(files.google_benchmark(*rows), "params")[::2] == ["{}", '{"namesake": 2}']
    objects = ["<A object at 0x7f01>", "<A object at 0x7f02>"]
    assert len(set(read(files.asv({"time_a": [[1, 2], [objects]]}), "params"))) == 2


@pytest.mark.parametrize("spelling", ["Infinity", "NaN", "-nan", "inf", "-nan(ind)"])
def test_a_figure_that_is_not_finite_costs_only_itself(read, spelling):
    text = json.dumps(files.google_benchmark(files.google_row("nan, inf]", bytes_per_second=77)))
    rows = read(text.replace("77", spelling), "benchmark status")
    assert rows == [("nan, inf]", status) for status in ("ok", "ok", "skipped")]


def test_hyperfines_second_format_has_units_and_an_exit_code_for_each_run(read):
    def export(code):
        runs = [
            {"time_wall_clock": {"value": value, "unit": "millisecond"}, "exit_code": code}
            for value in (250, 500, 2000)
        ]
        return {"schema_version": 2, "results": [{"command": "solve", "measurements": runs}]}

    assert read(export(0), "value samples") == [(0.5, [0.25, 0.5, 2])]
    assert read(export(1), "status") == ["failed"]


def test_osu_ibarrier_has_headings_without_a_mark(read):
    log = "# OSU MPI Non-blocking Barrier Latency Test v7\n Overall(us) Overlap(%)\n 90.00 -nan\n"
    assert read(log, "metric value") == [("time", approx(90e-6)), ("overlap", None)]


def test_an_mlperf_log_that_states_its_placement_is_believed(read):
    counts = {"number_of_nodes": 32, "number_of_ranks": 128, "accelerators_per_node": 4}
    log = files.mlperf().replace("NVIDIA", "") + "".join(mllog(k, 0, n) for k, n in counts.items())
    assert read(log, PLACEMENT) == [(32, 128, "cuda", 4)]


@pytest.mark.parametrize("heading", ["param_size", "PARAM_SIZE", "Param Size", "param-size"])
def test_a_parameters_heading_may_be_spelled_in_any_way(read, heading):
    assert read(f"benchmark,{heading},seconds\na,8,1\n", "params") == ['{"size": 8}']


@pytest.mark.parametrize("pairs", [1, 8])
def test_osus_pairs_give_the_ranks(read, pairs):
    log = f"# OSU MPI Message Rate Test v5\n# [ pairs: {pairs} ] [ window size: 64 ]\n"
    assert read(log + "# Size MB/s\n8 2.0\n", "ranks") == [2 * pairs]
