import bz2
import gzip
import json
import re
from pathlib import Path

import pytest

from scalewatch.importers import kernel_tuner
from scalewatch.model.records import Measurement, TuneAnswer
from scalewatch.store.store import Store

ENTRIES = [
    {"block": 32, "nvml_gr_clock": 1400, "time": 10.0, "nvml_power": 300, "GFLOP/s": 90},
    {"block": 32, "nvml_gr_clock": 1000, "time": 12.5, "nvml_power": 200, "GFLOP/s": 72},
    {"block": 64, "nvml_gr_clock": 1400, "time": "RuntimeFailedConfig"},
    {"block": 96, "nvml_gr_clock": 1400, "time": 1.0, "__error__": "InvalidConfig"},
    {"block": 96, "nvml_gr_clock": 1000, "time": 1e20},
    {"block": 64, "nvml_gr_clock": 1000, "time": 20, "nvml_energy": 2, "times": [19, 21]},
]


def unclosed(entries=ENTRIES):
    head = {"kernel_name": "k", "tune_params_keys": ["block", "nvml_gr_clock"], "tune_params": {}}
    lines = [f'"{at}": {json.dumps(entry)}' for at, entry in enumerate(entries)]
    return (json.dumps(head)[:-1] + ', "cache": {\n' + ",\n".join(lines)).encode()


CLOSED = unclosed() + b"}\n}"


@pytest.fixture
def replay(scalewatch, tmp_path):
    def call(content, *options):
        file = tmp_path / "my cache.json"
        file.write_bytes(content)
        done = scalewatch("tune", "--replay", file, "--json", *options)
        assert file.read_bytes() == content
        return done

    return call


@pytest.mark.parametrize(
    "content",
    [
        CLOSED,
        unclosed(),
        unclosed() + b",\n",
        unclosed() + b"}",
        unclosed() + b',\n"6": {"block": 128, "nvml_gr_clock": 1400, "time": 0.',
        gzip.compress(unclosed() + b",", mtime=0),
        bz2.compress(CLOSED),
        CLOSED.decode().replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["closed", "unclosed", "comma", "one brace", "cut", "gzip", "bzip2", "windows"],
)
def test_a_cache_gives_the_three_answers_in_seconds_and_joules(replay, content):
    def answer(block, clock, time, energy):
        return {"params": {"block": block, "nvml_gr_clock": clock}, "time": time, "energy": energy}

    done = replay(content, "--no-report")
    assert done.code == 0
    assert done.json == {
        "race_to_idle": answer(32, 1400, 0.01, 3),
        "race_to_idle_clocks": answer(32, 1000, 0.0125, 2.5),
        "energy_to_solution": answer(64, 1000, 0.02, 2),
    }
    assert "6 of 6 configurations; 3 failed" in done.err


def test_the_objective_may_use_kernel_tuners_names(replay):
    objective = replay(CLOSED, "--objective", "GFLOPS/W", "--no-report").json["objective"]
    assert (objective["params"]["nvml_gr_clock"], objective["value"]) == (1000, pytest.approx(0.36))


def test_a_cache_without_energy_is_tuned_for_time_and_says_so(replay):
    done = replay(CLOSED.replace(b"nvml_power", b"a").replace(b"nvml_energy", b"b"), "--no-report")
    assert [each and each["energy"] for each in done.json.values()] == [None] * 3
    assert done.json["race_to_idle"]["time"] == 0.01
    assert "neither nvml_energy nor nvml_power" in done.err


def test_the_least_energy_says_which_trials_it_could_not_consider(replay):
    done = replay(CLOSED.replace(b"nvml_energy", b"other"), "--no-report")
    assert done.json["energy_to_solution"]["energy"] == 2.5
    assert "leaves out 1 configuration without energy" in done.err


def test_a_cache_of_failures_has_no_answer(replay):
    done = replay(unclosed(ENTRIES[2:5]), "--no-report")
    assert (done.code, set(done.json.values())) == (3, {None})


@pytest.mark.slow
def test_a_replay_is_stored_once_for_the_report(replay, home):
    assert [replay(CLOSED).code, replay(CLOSED).code] == [0, 0]
    store = Store(home)
    assert len(store.records(Measurement, "replay-my-cache", metric="time")) == len(ENTRIES)
    assert len(store.records(TuneAnswer, "replay-my-cache")) == 3
    assert (home.report / "index.html").exists()


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"", [], "not a Kernel Tuner cache"),
        (b'{"benchmarks": []}', [], "lacks tune_params_keys"),
        (unclosed([]), [], "no measured configuration"),
        (unclosed([{"block": 1, "time": 1}]), [], 'entry "0" has no value for nvml_gr_clock'),
        (CLOSED.replace(b"12.5", b"12,5"), [], "line 3"),
        (gzip.compress(CLOSED, mtime=0)[:-20], [], "cannot read"),
        (gzip.compress(b" " * 20_000, mtime=0), [], "which is the limit"),
        (CLOSED, ["--strategy", "psychic"], "--strategy psychic: .* 'brute_force'"),
        (CLOSED, ["--budget", "0"], "--budget 0"),
        (CLOSED, [Path(__file__).parents[2] / "benchmarks/tuning"], "either a study file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(replay, monkeypatch, content, options, words):
    monkeypatch.setattr(kernel_tuner, "MAX_BYTES", 10_000)
    done = replay(content, *options)
    assert (done.code, done.out) == (2, "")
    assert re.search(words, done.err)
