import json
import shutil
from pathlib import Path

import pytest
import yaml

from scalewatch.clusters.jobs import cancel, start
from scalewatch.model.records import JobRecord, Measurement, TuneAnswer
from scalewatch.store.store import Store
from scalewatch.study.file import load_study
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.tune.stages import NothingRanError, tune
from support.runs import open_tuning

# Prints exact figures: the fastest block is 4, and 7 fails.
PROGRAM = """\
echo "$1" >> "$2"
if [ "$1" = 7 ]; then echo "too large" >&2; exit 1; fi
echo "seconds $((1 + ($1 - 4) * ($1 - 4))) score $1"
"""


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    folder.mkdir()
    (folder / "program.sh").write_text(PROGRAM)

    def save(tune=None, benchmark=None, **keys):
        metrics = {
            "time": {"pattern": r"seconds (\S+)"},
            "score": {"pattern": r"score (\S+)", "better": "higher"},
        }
        command = ["sh", "program.sh", "{block}", str(tmp_path / "launched")]
        own = {"name": "b", "command": command, "rounds": 1, "warmup": 0, "metrics": metrics}
        content = {
            "name": "s",
            "benchmarks": [own | {"params": {"block": 1, "size": [8, 9]}} | (benchmark or {})],
            "tune": {"benchmark": "b", "params": {"block": [2, 4, 5, 7]}, "repeats": 1}
            | (tune or {}),
        }
        (folder / "study.yaml").write_text(yaml.safe_dump(content | keys, sort_keys=False))
        return folder / "study.yaml"

    return save


def stored(home, kind, **equal):
    return Store(home).records(kind, "s", **equal)


@pytest.mark.slow
def test_tuning_stores_every_trial_and_measures_the_winners_again(study, scalewatch, home, sysfs):
    settings = {"objective": "score", "at": {"size": 9}, "restrictions": "block < size"}
    done = scalewatch("tune", study(settings), "--json", "--no-report")
    assert done.code == 0, done
    assert done.json == {
        "race_to_idle": {"params": {"block": 4}, "time": 1, "energy": None},
        "race_to_idle_clocks": None,
        "energy_to_solution": None,
        "objective": {"params": {"block": 5}, "time": 2, "energy": None, "value": 5},
    }
    assert "energy was not measured: this node has no energy sensor" in done.err
    trials = stored(home, Measurement, metric="time", purpose="tune")
    assert [json.loads(row.params) for row in trials] == [
        {"block": block, "size": 9} for block in (2, 4, 5, 7, 4, 5, 2)
    ]
    assert (trials[3].status, "too large" in trials[3].error) == ("failed", True)
    assert len(stored(home, JobRecord)) == 2


@pytest.mark.slow
def test_a_search_that_restarts_after_every_job_measures_nothing_twice(study, home, tmp_path):
    file = study({"params": {"block": list(range(30))}, "budget": 10})
    run = open_tuning(home, load_study(file), "run")
    generation = 0
    while job := next(tune(run.at_generation(generation := generation + 1)), None):
        drive([(each for each in [job])])
    launched = (tmp_path / "launched").read_text().split()
    assert (len(set(launched[:10])), len(launched)) == (10, 13)
    assert len(stored(home, Measurement, metric="time")) == 13
    assert len(stored(home, TuneAnswer)) == 3


@pytest.mark.slow
def test_a_job_that_launched_nothing_condemns_no_configuration(study, home, tmp_path):
    gate = tmp_path / "gate"
    file = study(
        {"params": {"block": [4, 5]}},
        cluster={"setup": [f'until [ -e "{gate}" ]; do sleep 0.1; done']},
    )
    run = open_tuning(home, load_study(file), "run")
    start(job := next(tune(run)))
    cancel(job)
    gate.touch()
    with pytest.raises(NothingRanError, match="start it again"):
        drive([tune(run)])
    drive([tune(run)])
    assert stored(home, TuneAnswer)[0].params == '{"block": 4}'


@pytest.mark.slow
def test_the_cap_on_node_hours_ends_the_search_with_what_it_has(study, scalewatch, home):
    file = study({"per_job": 1, "params": {"block": [4, 5]}}, budget={"per_run": 1e-6})
    done = scalewatch("tune", file, "--no-report")
    assert "stopped at the budget of 1e-06 node-hours" in done.out
    assert len(stored(home, JobRecord)) == 1


@pytest.mark.slow
def test_clocks_are_applied_to_the_device_and_energy_gives_all_three_answers(
    study, scalewatch, nvml
):
    nvml.set(clock0=1410)
    file = study(
        {"params": {"gpu_clock": [1035, 1410]}},
        {"command": ["sh", "-c", 'sleep 2.6; echo seconds $((9000 / $(cat "$FAKE_NVML/clock0")))']}
        | {"metrics": {"time": {"pattern": r"seconds (\S+)"}}},
        matrix={"device": ["cpu", "cuda"]},
        cluster={"env": nvml.env},
    )
    done = scalewatch("tune", file, "--json", "--no-report")
    assert done.code == 0, done
    assert done.json["race_to_idle"]["params"] == {"gpu_clock": 1410}
    assert done.json["race_to_idle"]["time"] == 6
    assert all(answer["energy"] > 0 for answer in done.json.values())
    assert nvml.get("clock0") == 1410


@pytest.mark.slow
def test_a_clock_that_may_not_be_set_gives_no_result(study, scalewatch, nvml, home):
    nvml.set(nvmlDeviceSetGpuLockedClocks=4)
    file = study(
        {"params": {"gpu_clock": [900, 1035]}}, matrix={"device": "cuda"}, cluster={"env": nvml.env}
    )
    done = scalewatch("tune", file, "--json", "--no-report")
    assert (done.code, set(done.json.values())) == (3, {None})
    assert "Insufficient Permissions" in done.err
    assert {row.value for row in stored(home, Measurement)} == {None}


@pytest.mark.parametrize(
    ("settings", "line", "words"),
    [
        ({"benchmark": "bb"}, "benchmark: bb", 'did you mean "b"'),
        ({"restrictions": ["blok > 1"]}, "blok > 1", 'did you mean "block"'),
        ({"restrictions": ["block > 1", "block > 99"]}, "block > 99", "no configuration is left"),
        ({"restrictions": ["block.real"]}, "block.real", "only arithmetic"),
        ({"params": {"gpu_clock": [900]}}, "params:", "clocks need a GPU"),
        ({"at": {"nodes": 4}}, "at:", "matches none"),
        ({"objective": "energy ^ 2"}, "objective:", "write **"),
        ({"strategy": "brute-force", "budget": 2}, "budget:", "needs all 4"),
        ({"params": {f"p{n}": [1, 2, 3] for n in range(20)}}, "params:", "more than 500,000"),
    ],
)
def test_a_bad_section_is_refused_at_its_line(study, scalewatch, settings, line, words):
    file = study(settings)
    done = scalewatch("tune", file)
    assert (done.code, words in done.err) == (2, True), done
    number = int(done.err.split("study.yaml:")[1].split(":")[0])
    assert line in file.read_text().splitlines()[number - 1]


@pytest.mark.slow
def test_the_bundled_example_runs(scalewatch, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "benchmarks/tuning", tmp_path / "example")
    content = yaml.safe_load((folder / "study.yaml").read_text())
    content["tune"]["repeats"] = 1
    (folder / "study.yaml").write_text(yaml.safe_dump(content))
    done = scalewatch("tune", folder, "--budget", 1, "--json", "--no-report")
    assert done.code == 0, done
    best = done.json["objective"]
    assert best["value"] == pytest.approx(2 * 768**3 / best["time"] / 1e9)
