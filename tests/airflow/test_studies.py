"""Which files of the studies folder become studies."""

import pytest

from scalewatch.airflow.studies import find_study, read_studies

STUDY = "name: {}\nbenchmarks:\n  - {{name: a, command: [echo]}}\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("SCALEWATCH_STUDIES", str(tmp_path))

    def write(name, text, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding=encoding)

    return write


def test_studies_are_found_in_sub_folders_however_they_were_saved(write):
    write("a.yaml", STUDY.format("a"), "utf-8-sig")
    write("team/é b/b.YML", STUDY.format("b").replace("\n", "\r\n"), "utf-16")
    write("c.yaml", '{"name": "c", "benchmarks": [{"name": "a", "command": ["echo"]}]}')
    studies = read_studies()
    assert (sorted(studies.usable), studies.problems) == (["a", "b", "c"], [])
    assert find_study("b").study.name == "b"
    assert find_study("b_backfill") is None


def test_other_yaml_files_and_copies_of_studies_are_passed_over(write, home):
    write("juwels.yaml", "name: juwels\nscheduler: slurm\n")
    write("environment.yml", "name: dev\ndependencies: [numpy]\n")
    write(".github/workflows/ci.yml", "name: ci\nschedule: []\n")
    write("venv/pyvenv.cfg", "")
    for copy in ("venv/lib/study.yaml", f"{home.path.name}/jobs/a/run/study.yaml", ".a.yaml"):
        write(copy, STUDY.format("a"))
    studies = read_studies()
    assert (studies.usable, studies.problems) == ({}, [])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.yaml", "name: b\nbenchmarks: [\n", "b.yaml:"),
        ("b.yaml", "name: b\nmatrix: {nodes: 1}\nbenchmrks: []\n", "benchmarks"),
        ("b/study.yaml", "", "study.yaml"),
        ("b.yaml", STUDY.format("b") + "schedule: nightly\n", "b.yaml:4"),
        ("b.yaml", STUDY.format("a"), "the DAG a belongs to"),
        ("b.yaml", STUDY.format("a_bisect"), "the DAG a_bisect belongs to"),
        ("b.yaml", STUDY.format("scalewatch_housekeeping"), "is taken"),
    ],
)
def test_a_broken_study_is_reported_and_spares_the_others(write, name, text, cause):
    write("a.yaml", STUDY.format("a"))
    write(name, text)
    studies = read_studies()
    assert list(studies.usable) == ["a"]
    assert [cause in problem for problem in studies.problems] == [True]


def test_a_missing_folder_is_reported(monkeypatch, tmp_path):
    monkeypatch.setenv("SCALEWATCH_STUDIES", str(tmp_path / "nowhere"))
    assert "nowhere is not a folder" in read_studies().problems[0]
