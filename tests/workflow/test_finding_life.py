"""How findings open, close and open again, as branches, homes and study files change."""

import shutil
import subprocess

import pytest

from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.records import HeadRecord
from scalewatch.notify.status import branch_status
from scalewatch.results.health import condition_of
from scalewatch.results.history import read_history
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.file import load_study
from scalewatch.workflow.judge.closing import still_standing
from scalewatch.workflow.runs.due import due_benchmarks
from scalewatch.workflow.runs.run import Run
from support.simulated_cluster import gaussian


def results_of(library):
    return StudyResults(Store(library.home), "lib")


def condition(library):
    results = results_of(library)
    return condition_of(results, read_history(results))


def states(library):
    return [(each.kind, each.state) for each in library.findings()]


def regress(library, **costs):
    good = library.with_history()[-1]
    bad = library.commit(**costs or {"solve": 2})
    assert library.run().code == 1
    return good, bad


@pytest.fixture
def nightly(simulated, monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITLAB_CI", "GITEA_ACTIONS", "FORGEJO_ACTIONS"):
        monkeypatch.delenv(name, raising=False)
    return lambda: simulated.scalewatch("ci", simulated.save())


def test_a_study_keeps_its_branch_when_another_is_checked_out(simulated):
    _, bad = regress(simulated)
    simulated.repository.switch("try", "main")
    simulated.commit(solve=1)
    assert simulated.run().code == 1
    assert simulated.run("--commit", "HEAD").code == 0
    assert states(simulated)[0] == ("regression", "open")
    assert {(h.branch, h.commit) for h in simulated.stored(HeadRecord)[1:]} == {("main", bad)}
    assert condition(simulated).health == "regressed"


def test_a_study_whose_branch_is_gone_follows_the_one_checked_out(simulated):
    simulated.with_history()
    simulated.repository.git("branch", "--move", "trunk")
    new = simulated.commit()
    assert simulated.run().code == 0
    head = simulated.stored(HeadRecord)[-1]
    assert (head.branch, head.commit) == ("trunk", new)


@pytest.mark.parametrize("cost", [2, "broken"])
def test_a_finding_opens_again_when_its_fix_leaves_the_history(simulated, cost):
    simulated.with_history()
    bad = simulated.commit(solve=cost)
    simulated.run()
    simulated.commit("Mend", solve=1)
    simulated.run()
    (mended,) = simulated.findings()
    assert mended.state == "recovered"

    simulated.repository.rewind(bad)
    simulated.commit("Something else", solve=cost)
    simulated.run()
    (again,) = simulated.findings()
    assert (again.id, again.state, again.closed_by) == (mended.id, "open", None)

    fix = simulated.commit("Mend again", solve=1)
    assert simulated.run().code == 0
    assert [(f.state, f.closed_by) for f in simulated.findings()] == [("recovered", fix)]


def test_a_regression_that_is_found_again_after_a_rebase_is_cured_both_times(simulated):
    good, _ = regress(simulated)
    simulated.repository.rewind(good)
    simulated.commit("Reworded", solve=2)
    assert simulated.run().code == 1
    simulated.commit(solve=1)
    simulated.run()
    assert {each.state for each in simulated.findings()} == {"recovered"}


def test_an_earlier_comparison_does_not_swallow_the_branchs_finding(simulated):
    good = simulated.with_history()[-1]
    bad = simulated.commit(solve=2)
    assert simulated.command("compare", good, bad).code == 1
    assert simulated.run().code == 1
    assert states(simulated) == [("regression", "noted"), ("regression", "open")]


def test_a_slower_environment_fails_the_nightly_run_and_stays_open(simulated, nightly):
    head = simulated.with_history()[-1]
    simulated.cluster.machine = 32
    done = nightly()
    assert done.code == 1
    assert "Environment change made it slower: time 32.0x" in done.out
    assert "1 slower through the environment" in done.out
    assert "made it slower" in (simulated.home.report / "index.html").read_text()
    results = results_of(simulated)
    assert branch_status(results, head, results.latest_run()).state == "success"

    simulated.commit()
    assert simulated.run().code == 0
    assert states(simulated) == [("environment", "open")]
    assert condition(simulated).health == "regressed"

    simulated.cluster.machine = 1
    assert nightly().code == 0
    assert states(simulated) == [("environment", "recovered")]
    assert condition(simulated).health == "healthy"


@pytest.mark.parametrize("commits", ["one", "a new one", "a slower one"])
def test_a_short_history_shows_a_far_slower_environment(simulated, nightly, commits):
    simulated.commit()
    nightly()
    simulated.cluster.machine = 32
    cost = 2 if commits == "a slower one" else 1
    if commits != "one":
        simulated.commit(solve=cost)
    assert nightly().code == 1
    nightly()
    (found,) = (each for each in simulated.findings() if each.kind == "environment")
    assert (found.state, found.ratio) == ("open", pytest.approx(32))

    simulated.cluster.machine = 1
    simulated.commit()
    nightly()
    assert condition(simulated).health == "healthy"


def test_an_edit_of_a_new_study_raises_no_alarm(simulated, nightly):
    simulated.commit()
    nightly()
    simulated.cluster.machine = 32
    (simulated.file.parent / "input.txt").write_text("larger")
    assert (nightly().code, nightly().code, simulated.findings()) == (0, 0, [])


@pytest.mark.parametrize(("cost", "kind"), [(2, "regression"), (0.8, "improvement")])
def test_a_commits_own_change_does_not_hide_a_slower_environment(simulated, nightly, cost, kind):
    simulated.with_history()
    simulated.cluster.machine = 2
    simulated.commit(solve=cost)
    assert nightly().code == 1
    sizes = {each.kind: each.ratio for each in simulated.findings()}
    assert sizes == pytest.approx({kind: cost, "environment": 2})

    simulated.commit(solve=min(cost, 1))
    nightly()
    assert [f.kind for f in simulated.findings() if f.state == "open"] == ["environment"]

    simulated.cluster.machine = 1
    assert nightly().code == 0
    assert condition(simulated).health == "healthy"


@pytest.mark.parametrize(("cost", "machine"), [(1.3, 1.15), (0.7, 1.15), (1.3, 1)])
def test_a_mildly_slower_environment_is_told_beside_a_commits_change(simulated, cost, machine):
    simulated.cluster.noise = gaussian(0.02)
    simulated.with_history()
    simulated.cluster.machine = machine
    simulated.commit(solve=cost)
    simulated.run()
    sizes = {each.kind: each.ratio for each in simulated.findings()}
    assert sizes.pop("environment", 1) == pytest.approx(machine, abs=0.05)
    assert list(sizes.values()) == pytest.approx([cost], abs=0.05)


def test_a_release_has_the_regressions_that_it_descends_from_until_they_are_mended(simulated):
    def standing(commit, *options):
        simulated.run("--commit", commit, *options)
        run = RunFolder.of(simulated.home, "lib", results_of(simulated).latest_run().run_id)
        return len(still_standing(Run.load(run.path)))

    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    good, _ = regress(simulated)
    later = simulated.commit(solve=2)
    assert (standing(later), standing(later, "-b", "sort"), standing(good)) == (1, 0, 0)
    simulated.repository.switch("release", later)
    mended_there = simulated.commit()
    simulated.repository.switch("main")
    assert standing(mended_there) == 0
    assert (standing(simulated.commit()), standing(later)) == (0, 1)
    simulated.commit(solve=3)
    simulated.run()
    simulated.scalewatch("accept", simulated.file, "--reason", "It is more exact")
    assert standing(simulated.commit(solve=3)) == 0


@pytest.mark.parametrize("ending", ["accepted", "recovered"])
def test_a_slower_environment_fails_no_merge_and_can_be_accepted_or_made_up_for(simulated, ending):
    simulated.with_history()
    simulated.cluster.machine = 3
    simulated.commit()
    assert simulated.run().code == 0
    assert states(simulated) == [("environment", "open")]
    if ending == "accepted":
        assert simulated.scalewatch("accept", simulated.file, "--reason", "New MPI").code == 0
    else:
        simulated.commit(solve=1 / 3)
        simulated.run()
    assert states(simulated) == [("environment", ending)]


def test_a_faster_environment_is_only_noted(simulated, nightly):
    simulated.with_history()
    simulated.cluster.machine = 0.5
    assert nightly().code == 0
    assert states(simulated) == [("environment", "noted")]


def test_a_case_that_now_skips_is_a_finding_until_it_is_measured_again(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.with_history()
    _, bad, _ = simulated.commit(), *(simulated.commit(solve="skipped") for _ in range(2))
    done = simulated.run()
    assert (done.code, "New skip in solve" in done.err) == (3, True)
    simulated.command("bisect", "HEAD~3", "HEAD")
    assert [(f.state, f.culprits) for f in simulated.findings()] == [("open", (bad,))]

    simulated.commit(solve="skipped")
    assert (simulated.run().code, states(simulated)) == (3, [("failure", "open")])
    simulated.commit()
    assert (simulated.run().code, states(simulated)) == (0, [("failure", "recovered")])


def test_a_skip_that_is_accepted_or_was_always_there_fails_nothing(simulated):
    simulated.study["benchmarks"] += map(simulated.benchmark, ["sort", "never"])
    simulated.commit(never="skipped")
    assert (simulated.run().code, simulated.findings()) == (0, [])
    simulated.commit(never="skipped", solve="skipped")
    assert simulated.run().code == 3
    simulated.scalewatch("accept", simulated.file, "--reason", "It needs another library")
    simulated.commit(never="skipped", solve="skipped")
    assert (simulated.run().code, states(simulated)) == (0, [("failure", "accepted")])
    assert condition(simulated).health == "healthy"


def test_a_skip_that_the_old_commit_shares_blames_no_commit(simulated):
    simulated.with_history()
    simulated.cluster.machine = "skipped"
    simulated.commit()
    assert simulated.run().code == 3
    assert [(f.skipped, f.culprits) for f in simulated.findings()] == [(True, ())]


def test_a_comparison_fails_on_a_new_skip(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    old, new = simulated.commit(), simulated.commit(solve="skipped")
    assert simulated.command("compare", old, new).code == 3
    assert simulated.command("compare", new, old).code == 0


@pytest.mark.slow
def test_a_commit_that_makes_pytest_skip_a_whole_file_is_blamed(library):
    folder = library.file.parent / "suite"
    folder.mkdir()
    test = "def test_{}(benchmark):\n    benchmark(sum, [1])\n"
    needs = "import pytest\npytest.importorskip('fastlib', exc_type=ImportError)\n"
    (folder / "test_fast.py").write_text(needs + test.format("solve"))
    (folder / "test_plain.py").write_text(test.format("sort"))
    library.study["metrics"] = {name: {"alert": False} for name in ("time", "memory")}
    library.study["benchmarks"] = [{"name": "b", "pytest": "suite", "rounds": 1}]
    library.repository.commit("One", {"fastlib.py": ""})
    assert library.run().code == 0
    bad = library.repository.commit("Two", {"fastlib.py": "import never_committed"})
    assert library.run().code == 3
    (finding,) = library.findings()
    assert (finding.benchmark, finding.skipped, finding.culprits) == ("b::test_fast", True, (bad,))


@pytest.mark.parametrize("way", ["fault", "narrowed"])
def test_health_says_which_placements_went_unmeasured(simulated, way):
    simulated.study["matrix"] = {"nodes": [1, 2, 4]}
    simulated.with_history()
    simulated.commit()
    if way == "fault":
        simulated.cluster.fault = lambda job: "node_failure" if job.nodes > 1 else None
    simulated.scalewatch("run", simulated.save(), *(["--nodes", "1"] if way == "narrowed" else []))
    found = condition(simulated)
    assert found.health == "partly measured"
    assert [each.nodes for each in found.missing["solve"]] == [2, 4]
    assert "solve was not measured on 2 nodes" in (simulated.home.report / "index.html").read_text()

    simulated.cluster.fault = None
    simulated.run()
    assert condition(simulated).health == "healthy"


@pytest.mark.parametrize("later_commits", [0, 1])
def test_two_homes_that_find_one_regression_have_one_finding(
    simulated, tmp_path, monkeypatch, later_commits
):
    remote, before, after = (tmp_path / name for name in ("remote.git", "before", "after"))
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    simulated.study["store"] = {"git": {"repository": str(remote)}}
    simulated.with_history()
    bad = simulated.commit(solve=1.5)
    shutil.copytree(remote, before)
    with monkeypatch.context() as other:
        other.setenv("SCALEWATCH_HOME", str(tmp_path / "other"))
        assert simulated.run().code == 1
        (first,) = StudyResults(Store(Home.find()), "lib").findings
    remote.rename(after)
    before.rename(remote)
    for _ in range(later_commits):
        simulated.commit(solve=1.5)
    assert simulated.run().code == 1
    (second,) = simulated.findings()
    shutil.rmtree(remote)
    after.rename(remote)

    simulated.commit(solve=1.5)
    simulated.run()
    assert [(f.id, f.state, f.culprits) for f in simulated.findings()] == [
        (first.id, "open", (bad,))
    ]
    assert results_of(simulated).finding(second.id).id == first.id
    simulated.commit(solve=1)
    simulated.run()
    assert states(simulated) == [("regression", "recovered")]


def test_a_removed_first_variant_takes_its_history_and_its_finding_along(simulated):
    regress(simulated)
    simulated.cluster.machine = lambda call: 3 if call.placement.variant == "debug" else 1
    for names in (["gcc"], ["gcc", "debug"], ["debug"], ["clang", "debug"]):
        assert states(simulated)[0][1] == ("retired" if "clang" in names else "open")
        simulated.study["variants"] = {name: {} for name in names}
        simulated.commit(solve=2)
        simulated.run()
    lines = read_history(results_of(simulated)).lines
    assert {ln.series.variant: len(ln.values) for ln in lines} == {"gcc": 8, "debug": 3, "clang": 1}
    assert condition(simulated).health == "healthy"


def test_a_renamed_benchmark_keeps_its_recorded_environment(simulated):
    simulated.cluster.environment = {"mpi": "4.1"}
    simulated.with_history()
    simulated.study["benchmarks"] = [simulated.benchmark("solve", name="cg", renamed_from="solve")]
    simulated.cluster.environment, simulated.cluster.machine = {"mpi": "5.0"}, 2
    simulated.run()
    (finding,) = simulated.findings()
    assert finding.differences == ("mpi",)
    assert "The same: " in finding.detail
    assert "command" in finding.detail.partition("The same: ")[2].splitlines()[0]


def test_a_renamed_benchmark_is_not_due_sooner(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort", every="7d"))
    simulated.commit()
    simulated.run()
    simulated.study["benchmarks"][1] |= {"name": "order", "renamed_from": "sort"}
    assert due_benchmarks(simulated.home, load_study(simulated.save()).study) == ["solve"]


def test_a_removed_benchmark_keeps_no_slower_environment_open(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.with_history()
    simulated.cluster.machine = 3
    simulated.run()
    simulated.study["benchmarks"].pop()
    simulated.cluster.machine = 1
    simulated.run()
    assert states(simulated) == [("environment", "recovered")]
