import pytest

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.study.file import load_study
from scalewatch.workflow.runs import shipped_files


@pytest.fixture
def copied(tmp_path):
    def copied(names, target="suite.py", more=""):
        folder = tmp_path / "project" / "study"
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("def f(): ...")
        (folder / "study.yaml").write_text(
            f"name: s\nbenchmarks: {{name: b, python: '{target}:f'}}\n{more}"
        )
        copy = tmp_path / "copy"
        directory = shipped_files.copy_files(load_study(folder), Home(folder / "home"), copy)
        assert (copy / directory / target).is_file()
        return {file.relative_to(copy).as_posix() for file in copy.rglob("*") if file.is_file()}

    return copied


def test_the_studys_folder_travels_without_secrets_environments_or_the_home(copied):
    left = [".env", "venv/pyvenv.cfg", "mylib/.git/HEAD", "mylib/a.py", "home/store/x"]
    assert copied(["suite.py", "data/in.txt", *left]) == {"study.yaml", "suite.py", "data/in.txt"}


def test_a_benchmark_outside_the_folder_keeps_its_place_and_its_neighbours(copied):
    assert copied(["../bench/suite.py", "../bench/sizes.py", "../lib.py"], "../bench/suite.py") == {
        "study/study.yaml",
        "bench/suite.py",
        "bench/sizes.py",
    }


def test_too_many_files_are_refused_unless_the_study_lists_those_it_needs(copied, monkeypatch):
    monkeypatch.setattr(shipped_files, "MAX_FILES", 3)
    names = ["suite.py", "a.txt", "b.dat", "c.dat"]
    with pytest.raises(InputError, match="list what the benchmarks need"):
        copied(names)
    assert copied(names, more="files: '*.txt'") == {"suite.py", "a.txt"}
    with pytest.raises(InputError, match=r"study.yaml:3: .*matches nothing"):
        copied(names, more="files: '*.csv'")


def test_links_travel_as_what_they_lead_to_or_are_named(copied, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shipped_files, "MAX_FILES", 6)
    folder = tmp_path / "project" / "study"
    for made in (folder, tmp_path / "inputs"):
        made.mkdir(parents=True)
    (tmp_path / "inputs" / "back").symlink_to(folder)
    left = {"up": "..", "self": ".", "broken": "nowhere", "knot": "knot", "huge": "../../huge"}
    for name, target in (left | {"data": "../../inputs", "x": "../../inputs/x"}).items():
        (folder / name).symlink_to(target)
    names = ["suite.py", "../../inputs/x", *(f"../../huge/{number}" for number in range(7))]
    assert copied(names) == {"study.yaml", "suite.py", "data/x", "x"}
    assert {record.args[0].name for record in caplog.records} == {*left, "back"}
