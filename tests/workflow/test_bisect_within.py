import pytest

from scalewatch.model.records import BisectionRecord
from scalewatch.study.file import load_study
from scalewatch.workflow.bisect.stages import Bisection, bisect
from scalewatch.workflow.jobs.loop import drive
from support.dependent import require
from support.repository import Repository
from support.runs import open_bisection
from support.simulated_cluster import gaussian, in_turn

slow = pytest.mark.slow


def within(kind, name, old, new):
    return {"kind": kind, "name": name, "old": old, "new": new}


def merge(simulated, branch, into, **costs):
    simulated.repository.switch(into)
    commit = simulated.repository.merge(branch)
    simulated.cluster.costs[commit] = costs
    return commit


def nested_merges(simulated, cost):
    """Returns the good commit, and the entries that lead to the cause two merges deep."""
    good = simulated.commit()
    simulated.repository.switch("develop", "main")
    before = simulated.commit()
    simulated.repository.switch("feature", "develop")
    feature = [simulated.commit(f"Edit {n}", solve=c) for n, c in enumerate([1, 1, cost, cost])]
    inner = merge(simulated, "feature", "develop", solve=cost)
    simulated.commit(solve=cost)
    outer = merge(simulated, "develop", "main", solve=cost)
    return good, [within("merge", outer, before, inner), within("merge", inner, *feature[1:3])]


@pytest.mark.parametrize("cost", [2, "broken"])
def test_the_search_goes_on_inside_merges(simulated, cost):
    good, expected = nested_merges(simulated, cost)
    done = simulated.command("bisect", good, "main", "--json")
    assert (done.json["culprits"], done.json["within"]) == ([expected[0]["name"]], expected)
    assert f"{expected[1]['new'][:10]} Edit 2" in done.err


def test_a_finding_at_a_merge_is_bisected_and_then_tells_what_lies_within(simulated, home):
    simulated.with_history()
    _, expected = nested_merges(simulated, 2)
    assert "scalewatch bisect" in simulated.run().err
    (finding,) = simulated.findings()
    run = open_bisection(home, load_study(simulated.file), "b", finding=finding.id)
    while job := next(bisect(run), None):  # As under Airflow, which restarts it after each job.
        drive([iter([job])])
    assert [each.public for each in Bisection.of(run).within] == expected
    assert simulated.scalewatch("findings", simulated.file, "--json").json[0]["within"] == expected
    assert "Edit 2" in simulated.scalewatch("message", simulated.file).out
    simulated.scalewatch("report")
    assert any("Edit 2 (2.0x)" in page.read_text() for page in home.report.rglob("*.html"))


def test_no_merged_commit_is_blamed_for_what_only_the_merge_does(simulated):
    fork = simulated.commit()
    good = simulated.commit("On the branch")
    simulated.repository.switch("feature", fork)
    simulated.commit(), simulated.commit()
    bad = merge(simulated, "feature", "main", solve=2)
    done = simulated.command("bisect", good, bad, "--json").json
    assert (done["culprits"], done["within"]) == ([bad], [])


def test_a_merges_second_parent_can_be_an_end(simulated):
    fork = simulated.commit()
    good = simulated.commit("On the branch")
    simulated.repository.switch("feature", fork)
    feature = [simulated.commit(solve=cost) for cost in (1, 2, 2)]
    merge(simulated, "feature", "main", solve=2)
    assert simulated.command("bisect", good, "main^2", "--json").json["culprits"] == [feature[1]]


@slow
def test_the_search_goes_on_inside_a_submodule(library, tmp_path):
    kernels = Repository(tmp_path / "kernels")
    line = [kernels.commit(files={"k.sh": f"solve={cost}"}) for cost in (1, 1, 3, 3)]
    library.repository.git("submodule", "add", str(kernels.path), "third party/kernels")
    ends = []
    for commit in (line[0], line[-1]):
        library.repository.git("-C", "third party/kernels", "checkout", commit)
        ends.append(library.commit('. "$code/third party/kernels/k.sh"'))
    done = library.command("bisect", *ends, "--json").json
    assert done["within"] == [within("submodule", "third party/kernels", line[1], line[2])]


def publish(wheels):
    for version, cost in (("1.1", 1), ("1.2", 3), ("1.3rc1", 3), ("1.3", 3)):
        wheels.add("other", version, cost)
    wheels.add("dep", "2", needs=["other>=1.3"])


@slow
def test_the_search_goes_on_to_a_package_and_its_first_bad_release(dependent, wheels):
    wheels.add("dep", "1"), wheels.add("other", "1.0")
    publish(wheels)
    ends = require(dependent, "dep==1\nother==1.0"), require(dependent, "dep==2\nother==1.3")
    done = dependent.command("bisect", *ends, "--json").json
    assert done["within"] == [within("package", "other", "1.1", "1.2")]


@slow
def test_a_night_with_newer_packages_is_bisected_though_no_commit_changed(dependent, wheels):
    wheels.add("other", "1.0")
    require(dependent, "other")
    head = dependent.with_history()[-1]
    publish(wheels)
    assert f"{head[:10]} {head[:10]}" in dependent.run().err
    done = dependent.command("bisect", head, head, "--json")
    assert (done.code, done.json["within"]) == (1, [within("package", "other", "1.1", "1.2")])
    assert "In package other: 1.2" in dependent.scalewatch("findings", dependent.file).out


@slow
@pytest.mark.parametrize("has_new_commit", [False, True])
def test_a_night_on_which_newer_packages_break_a_case_is_bisected(
    dependent, wheels, has_new_commit
):
    wheels.add("other", "1.0")
    head = require(dependent, "other")
    dependent.run()
    for version, cost in (("1.1", 1), ("1.2", None), ("1.3", None)):
        wheels.add("other", version, cost)
    head = dependent.commit() if has_new_commit else head
    assert f"{head[:10]} {head[:10]}" in dependent.run().err
    assert "package other: 1.0 -> 1.3" in dependent.scalewatch("message", dependent.file).out
    done = dependent.command("bisect", head, head, "--json")
    assert (done.code, done.json["within"]) == (1, [within("package", "other", "1.1", "1.2")])
    assert "fails, and no commit is to blame" in done.err
    assert "In package other: 1.2" in dependent.scalewatch("findings", dependent.file).out


def test_a_range_that_became_faster_says_so_and_names_the_commit(simulated):
    commits = simulated.commit_many({"solve": cost} for cost in (2, 2, 1, 1))
    done = simulated.command("bisect", commits[0], "HEAD", "--json")
    assert (done.code, done.json["culprits"], done.json["improved"]) == (0, [commits[2]], True)
    assert "became faster" in done.err


def test_each_culprit_has_its_own_size_also_beside_another(simulated):
    commits = simulated.commit_many({"solve": cost} for cost in (1, 1, 1, 2, 2.3, 2.3, 2.3))
    done = simulated.command("bisect", commits[0], "HEAD", "--json")
    assert done.json["culprits"] == commits[3:5]
    assert simulated.stored(BisectionRecord)[0].sizes == pytest.approx((2, 1.15))
    assert "Its own change: +15%" in done.err


def test_a_glaring_change_among_48_commits_takes_14_launches(simulated):
    simulated.cluster.noise = gaussian(0.02)
    commits = simulated.commit_many({"solve": 2.2 if at >= 29 else 1} for at in range(49))
    assert simulated.command("bisect", commits[0], "HEAD", "--json").json["culprits"] == [
        commits[29]
    ]
    assert simulated.cluster.launches <= 14


def test_two_pairs_that_only_seem_to_differ_blame_nobody(simulated):
    simulated.cluster.noise = in_turn(1, 2, 1, 2, then=1)
    commits = simulated.commit_many({} for _ in range(5))
    done = simulated.command("bisect", commits[0], "HEAD", "--json")
    assert (done.code, done.json["culprits"]) == (0, [])
