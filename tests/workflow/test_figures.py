from datetime import UTC, datetime

import pytest

from scalewatch.model.records import Measurement
from scalewatch.model.series import Case, params_json
from scalewatch.probe.results import RANKS_SEPARATOR, CaseResult, Figure
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.figures import measurements_of
from scalewatch.workflow.jobs.outputs import figures_in_outputs

TIME = Figure("time", 0.5, "s")
ENERGY = Figure("energy", 100.0, "J", components="cpu+gpu", shared=True)


@pytest.fixture
def rows(tmp_path):
    def rows(figures, outputs=(), copies=1, **keys):
        benchmark = {"name": "b", "command": "x", "weak": {"n": 500}, **keys}
        case = Case("b", {"n": 500}, "weak")
        blank = Measurement(
            study="s",
            benchmark="b",
            cluster="c",
            testbed="t",
            metric="time",
            unit="s",
            params=params_json(case.params),
            ranks=2,
            copies=copies,
            commit=None,
            run_id="r",
            launch_id="l",
            measured_at=datetime.now(UTC),
            value=None,
            case=case.to_json(),
        )
        for number, text in enumerate(outputs):
            if text is not None:
                (tmp_path / str(number)).write_text(text)
        result = CaseResult(0, "ok", figures=figures, outputs=list(map(str, range(len(outputs)))))
        return measurements_of(Study(name="s", benchmarks=benchmark), blank, result, tmp_path)

    return rows


def values(found):
    return {row.metric: row.value for row in found}


def test_figures_are_derived_from_time_energy_and_the_size_that_was_run(rows):
    own = {"per_joule": {"formula": "n / energy", "better": "higher", "unit": "1/J"}}
    found = rows([TIME, ENERGY], operations="2 * n**3", metrics=own)
    assert values(found) == {
        "time": 0.5,
        "energy": 100,
        "power": 200,
        "energy_delay": 50,
        "gflops": 4,
        "gflops_per_watt": 0.02,
        "per_joule": 10,
    }
    last = found[-1]
    assert (last.better, last.unit, last.components, last.shared) == (
        "higher",
        "1/J",
        "cpu+gpu",
        True,
    )


def test_without_a_sensor_nothing_is_estimated(rows):
    missing = Figure("energy", None, "J", reason="no sensor")
    found = rows([TIME, missing], metrics={"twice": {"formula": "2 * power"}})
    assert values(found) == {"time": 0.5, "energy": None, "twice": None}
    assert (found[-1].status, "no sensor" in found[-1].error) == ("skipped", True)


def test_a_figure_without_a_value_says_whether_a_sensor_or_the_benchmark_is_the_cause(rows):
    formulas = {"twice": "2 * power", "on_gpus": "energy_gpu", "infinite": "time / (n - n)"}
    figures = [TIME, Figure("energy", None, "J", reason="none"), Figure("loss", float("nan"))]
    found = rows(figures, metrics={name: {"formula": text} for name, text in formulas.items()})
    assert {row.metric: row.cause for row in found} == {
        "time": None,
        "energy": "no_sensor",
        "twice": "no_sensor",
        "on_gpus": "no_sensor",
        "loss": "benchmark",
        "infinite": "benchmark",
    }


def test_a_loss_that_is_not_a_number_is_a_failure_and_keeps_the_time(rows):
    found = rows([TIME, Figure("loss", float("nan"))])
    assert [(row.status, row.value) for row in found] == [("ok", 0.5), ("failed", None)]


def test_each_round_of_a_command_gives_its_last_match_as_a_sample(rows):
    outputs = ["res 9\nres 1.5D-3\n", "res 2e-3\n", "res 0.004\n"]
    residual = rows([TIME], outputs, metrics={"residual": {"pattern": r"^res (\S+)"}})[-1]
    assert (residual.value, residual.samples) == (0.002, (0.0015, 0.002, 0.004))


def test_a_command_is_read_in_another_tools_format(rows):
    output = "# OSU MPI Latency Test v5.8\n# Size Latency (us)\n1 2.5\n2 3.0\n"
    found = rows([TIME], [output], format="osu")[1:]
    assert [row.value for row in found] == pytest.approx([2.5e-6, 3e-6])
    assert all(row.benchmark.startswith("b::") for row in found)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"expect": "PASSED"}, 'does not match "PASSED"'),
        ({"metrics": {"rate": {"pattern": r"rate (\S+)"}}}, "is not in its output"),
        ({"metrics": {"rate": {"pattern": r"check (\S+)"}}}, '"FAILED" in its output is not a'),
        ({"format": "osu"}, "osu"),
    ],
)
def test_output_that_lacks_what_was_expected_fails_the_case(rows, keys, words):
    (row,) = rows([TIME], ["check FAILED\n"], **keys)
    assert (row.status, row.value) == ("failed", None)
    assert words.lower() in row.error.lower()


def test_an_output_that_did_not_come_back_fails_its_case_only(rows):
    (row,) = rows([TIME], [None], expect="PASSED")
    assert (row.status, "did not come back" in row.error) == ("failed", True)


def test_power_is_that_of_the_whole_process_although_the_command_prints_its_time(rows):
    found = values(rows([TIME, ENERGY], ["t 0.1"], metrics={"time": {"pattern": r"t (\S+)"}}))
    assert found == {"time": 0.1, "energy": 100, "power": 200, "energy_delay": 50}


@pytest.mark.parametrize(
    ("declared", "joint"),
    [
        ({}, 8),
        ({"formula": "n / time"}, 8000),
        ({"formula": "copies * n / time"}, 8000),
        ({"pattern": r"rate (\S+)"}, 120),
    ],
)
def test_throughput_and_power_are_those_of_all_copies(rows, declared, joint):
    figures = [TIME, ENERGY, Figure("throughput", 8.0, "1/s", "higher")]
    found = values(rows(figures, ["rate 30"], copies=4, metrics={"throughput": declared}))
    assert (found["throughput"], found["power"]) == (joint, 800)


def test_a_printed_time_is_converted_before_anything_is_derived_from_it(rows):
    time = {"pattern": r"took (\S+) ms", "unit": "ms"}
    found = rows([TIME], ["took 250 ms"], operations="1e9", metrics={"time": time})
    assert values(found) == {"time": 0.25, "gflops": 4}
    assert (found[0].unit, found[0].samples) == ("s", (0.25,))


@pytest.mark.parametrize(
    ("recorded", "declared", "stored"),
    [
        (Figure("x", 2, "KiB", rank_values=[2]), {}, (2048, "B")),
        (Figure("x", 2), {"unit": "min"}, (120, "s")),
        (Figure("x", 2, "kJ"), {"unit": "J"}, (2000, "J")),
        (Figure("x", 2, "images/s"), {}, (2, "images/s")),
        (None, {"pattern": r"rate (\d+)", "unit": "TFLOPS"}, (8000, "GFLOP/s")),
        (None, {"pattern": r"rate (.+)"}, (1e9, "B/s")),
        (None, {"pattern": r"rate (.+)", "unit": "MB/s"}, (1e9, "B/s")),
        (None, {"formula": "time * 1000", "unit": "ms"}, (0.5, "s")),
    ],
)
def test_every_figure_is_stored_in_its_base_unit(rows, recorded, declared, stored):
    row = rows([TIME, *filter(None, [recorded])], ["rate 8 Gb/s"], metrics={"x": declared})[-1]
    assert (row.value, row.unit) == stored
    assert set(row.samples + row.rank_values) <= {row.value}


def test_a_formula_takes_the_studys_own_metrics_in_their_declared_units(rows):
    metrics = {"step": {"pattern": r"(\d+)", "unit": "ms"}, "rate": {"formula": "1000 / step"}}
    assert values(rows([TIME], ["250"], metrics=metrics)) == {"time": 0.5, "step": 0.25, "rate": 4}


def test_a_program_may_change_its_unit_from_round_to_round_but_not_its_kind(rows):
    metrics = {"x": {"pattern": "took (.+)"}}
    assert rows([TIME], ["took 900ms", "took 1.5 s"], metrics=metrics)[-1].samples == (0.9, 1.5)
    assert rows([TIME], ["took 900ms", "took 15"], metrics=metrics)[-1].status == "failed"
    assert rows([TIME], ["took 9 MB"], metrics={"time": metrics["x"]})[-1].status == "failed"


@pytest.mark.parametrize(
    "output",
    [
        "\x1b[1;32mres 7\x1b(B\x1b[m\n",
        "\x1b]0;title\ares \x1b[38:5:1m7\x1b[0m\r\n",
        "res 1\rres 7\x1b[K\r\r\n",
        " 0: res 7\n",
        "[0] res 7\n",
        "[1,0]<stdout>:res 7\n",
        "[prterun-node1-42@1,0]<stdout>: res 7\n",
        "[default0]:res 7\n",
    ],
)
def test_patterns_see_the_output_without_colours_and_labels(rows, output):
    found = rows([TIME], [output], expect="^res 7$", metrics={"x": {"pattern": r"^res (\S+)$"}})
    assert values(found)["x"] == 7


def test_a_pattern_may_still_name_a_label(rows):
    found = rows([TIME], ["0: 5\r\n1: 7\r\n"], metrics={"x": {"pattern": r"^0: (\S+)$"}})
    assert values(found)["x"] == 5


def test_a_failure_in_the_output_fails_the_command_but_spares_its_other_cases(rows):
    output = "# OSU MPI Latency Test\n# Size Latency (us) Validation\n1 2.0 Pass\n2 3.0 Fail\n"
    found = rows([TIME], [output], format="osu")
    assert [(row.status, row.value) for row in found] == [
        ("failed", None),
        ("ok", 2e-6),
        ("failed", None),
    ]


def test_the_worst_of_the_ranks_last_figures_counts(tmp_path):
    metrics = {"t": {"pattern": r"t (\d+)"}, "rate": {"pattern": r"r (\d+)", "better": "higher"}}
    study = Study(name="s", benchmarks={"name": "b", "command": "x", "metrics": metrics})
    ranks = ["t 50\nt 9\nr 1\n", "t 2\nr 8\n", "nothing\n"]
    (tmp_path / "0.log").write_text("".join(ranks))
    (tmp_path / "0.ranks").write_text(RANKS_SEPARATOR.join(ranks))
    benchmark = study.benchmark("b")
    found = figures_in_outputs(benchmark, study.metrics_of(benchmark), [tmp_path / "0.log"])
    assert [each.figure.value for each in found] == [9, 1]
