import tarfile

import pytest

from scalewatch.history.mirror import Mirror
from scalewatch.model.records import Measurement
from scalewatch.model.revision import hash_of
from support.repository import Repository
from support.simulated_cluster import gaussian


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def files_of(repository, home, is_built=False):
    mirror = Mirror(home, repository.source())
    mirror.update()
    with tarfile.open(
        mirror.archive(mirror.working_tree(is_built=is_built, even_if_clean=True))
    ) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}


def edit(simulated, **costs):
    (simulated.repository.path / "costs.sh").write_text(repr(costs))
    mirror = Mirror(simulated.home, simulated.repository.source())
    mirror.update()
    simulated.cluster.costs[hash_of(mirror.working_tree(is_built=False, even_if_clean=True))] = (
        costs
    )


def test_the_files_are_taken_as_they_are_and_the_repository_is_only_read(tmp_path, home):
    inner, outer = Repository(tmp_path / "inner"), Repository(tmp_path / "outer")
    inner.commit(files={"kernel": "old"})
    outer.git("submodule", "add", str(inner.path), "sub")
    outer.commit(files={".gitignore": "*.log", "edited": "old", "gone": "", "folder/x": ""})
    (outer.path / "gone").unlink()
    (outer.path / "folder/x").unlink()
    (outer.path / "folder").rmdir()
    (outer.path / ".git/info").mkdir(exist_ok=True)
    (outer.path / ".git/info/exclude").write_text("private")
    for name in ("edited", "né w", "folder", "a.log", "kept.log", "private", "sub/kernel", "sub/b"):
        (outer.path / name).write_text("new")
    outer.git("add", "--force", "kept.log")
    before = contents(outer.path)
    found = files_of(outer, home)
    new = dict.fromkeys(["edited", "né w", "folder", "kept.log", "sub/kernel", "sub/b"], b"new")
    assert {name: text for name, text in found.items() if not name.startswith(".git")} == new
    assert contents(outer.path) == before


def test_what_was_compiled_in_the_checkout_never_reaches_a_build(tmp_path, home):
    repository = Repository(tmp_path / "code")
    repository.commit(files={"a.c": ""})
    (repository.path / "a.o").write_bytes(b"\x7fELF stale")
    assert set(files_of(repository, home, is_built=True)) == {"a.c"}
    assert set(files_of(repository, home)) == {"a.c", "a.o"}


@pytest.mark.parametrize(
    ("cost", "closes", "text"),
    [
        (1, True, "back at the level before {}"),
        (1.5, False, "+50% is left over the level before {}"),
    ],
)
def test_a_try_says_whether_it_closes_a_finding_and_stores_nothing(simulated, cost, closes, text):
    simulated.with_history()
    culprit = simulated.commit(solve=3)
    assert simulated.run().code == 1
    edit(simulated, solve=cost)
    before = contents(simulated.home.store)
    done = simulated.command("compare", "main", ".", "--json")
    ((answer,),) = (row["open_findings"] for row in done.json)
    assert (done.code, done.outcomes()) == (0, {("solve", 1): "improved"})
    assert (answer["closes"], answer["left"]) == (closes, pytest.approx(cost))
    assert answer["text"] == text.format(culprit[:10])
    assert answer["text"] in done.err
    assert "Judged the working tree against" in done.err
    assert contents(simulated.home.store) == before


def test_a_cure_that_no_run_has_seen_is_not_called_a_remainder(simulated):
    simulated.with_history()
    simulated.commit(solve=3)
    simulated.run()
    simulated.commit(solve=1)
    edit(simulated, solve=1)
    (row,) = simulated.command("compare", "main", ".", "--json").json
    assert row["open_findings"][0]["closes"] is None


def test_a_trial_takes_the_working_tree_and_the_history_refuses_it(simulated):
    head = simulated.commit(solve=2)
    assert [(row["commit"], row["value"]) for row in simulated.run("--trial").json] == [(head, 2)]
    edit(simulated, solve=5)
    done = simulated.run("--trial")
    assert (done.json[0]["value"], "Measured the working tree." in done.err) == (5, True)
    for refused in (simulated.run("--commit", "."), simulated.command("bisect", "main", ".")):
        assert (refused.code, "never enters the history" in refused.err) == (2, True)


def test_a_source_without_a_working_tree_says_so(simulated, tmp_path):
    simulated.commit()
    simulated.repository.git("clone", "--bare", ".", str(tmp_path / "bare.git"))
    simulated.study["source"]["repository"] = str(tmp_path / "bare.git")
    done = simulated.command("compare", "main", ".")
    assert (done.code, "has none on this machine" in done.err) == (2, True)


def test_measure_only_stores_one_launch_and_judges_nothing(simulated):
    simulated.commit()
    head = simulated.commit(solve=2)
    done = simulated.scalewatch("run", simulated.save(), "--measure-only", "--json")
    assert (done.code, simulated.cluster.launches, simulated.findings()) == (0, 1, [])
    assert [(row["commit"], row["value"]) for row in done.json] == [(head, 2)]
    assert head in simulated.scalewatch("log", simulated.file, "--json").out


def test_a_trials_failed_build_shows_why_and_its_log_is_found(library):
    why = "ModuleNotFoundError: No module named 'Cython'"
    noise = "seq 20; echo 'error: subprocess-exited-with-error'; exit 1"
    library.study["source"]["build"] = f'echo "{why}"; {noise}'
    library.commit()
    (library.repository.path / "new").touch()
    done = library.command("run", "--trial")
    assert (done.code, why in done.out, "build: the working tree" in done.err) == (3, True, True)
    found = library.scalewatch("log", library.file, "--build").out
    assert found.startswith("==> build at the working tree: failed")
    assert why in found


def test_a_run_says_what_it_confirms_and_why_and_leads_with_the_change(simulated):
    names = [f"case{number}" for number in range(5)]
    simulated.study["benchmarks"] = [simulated.benchmark(name) for name in names]
    simulated.cluster.figures = {"memory": 1e9}
    good = simulated.with_history()[-1]
    bad = simulated.commit(case0=3, memory=1.5e9)
    done = simulated.command("run")
    sides = (
        f"at {bad[:10]} against {good[:10]} (time of case0 (strong) is 3.0x against its history)"
    )
    assert f"case2 (strong) and 2 more {sides}" in done.err
    assert done.out.startswith("Regression in case0: time 3.0x")
    assert "And 2 smaller open findings about memory." in done.out
    assert "memory regressed less in 2 more series" in done.out


def test_a_threefold_change_of_a_case_with_a_history_takes_six_launches(simulated):
    simulated.cluster.noise, simulated.cluster.figures = gaussian(0.02), {"memory": 1e9}
    simulated.with_history()
    edit(simulated, solve=3)
    before = simulated.cluster.launches
    done = simulated.command("compare", "main", ".")
    assert (done.code, simulated.cluster.launches - before) == (1, 6)


def test_only_the_open_case_is_launched_beyond_two_pairs(simulated):
    simulated.study["benchmarks"] = [simulated.benchmark(f"case{n}") for n in range(3)]
    simulated.commit()
    edit(simulated, case0=2)
    done = simulated.command("compare", "main", ".", "--json")
    assert list(done.outcomes().values()) == ["regressed", "unchanged", "unchanged"]
    assert simulated.cluster.launches == 12 + 4 + 4


def test_the_working_tree_is_explained_and_nothing_is_stored(simulated):
    simulated.study["explain"] = True
    simulated.commit()
    edit(simulated, solve=3)
    (found,) = simulated.command("explain", "main", ".", "--json").json
    assert (found["ratio"], contents(simulated.home.store)) == (pytest.approx(3), {})


def test_a_comparison_spends_no_more_rounds_on_an_unsteady_function(library):
    suite = "import itertools, time\npauses = itertools.cycle([0.005, 0.007, 0.009, 0.011])\n"
    suite += "def f(benchmark):\n    benchmark(lambda: time.sleep(next(pauses)))\n"
    library.file.with_name("suite.py").write_text(suite)
    benchmarks = [{"name": "f", "python": "suite.py:f", "metrics": {"time": {"alert": False}}}]
    library.study |= {"metrics": {"memory": {"alert": False}}, "benchmarks": benchmarks}
    library.commit()
    library.command("compare", "main", "main")
    assert [len(row.samples) for row in library.stored(Measurement, metric="time")] == [20] * 4
