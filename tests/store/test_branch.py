"""The store on a git branch, shared by several homes."""

import math
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from scalewatch.model.errors import UnreachableError
from scalewatch.model.home import Home
from scalewatch.model.records import CommitRecord, Measurement
from scalewatch.store import joining
from scalewatch.store.schemas import RECORD_TYPES
from scalewatch.store.store import Store
from scalewatch.study.repository import Branch
from scalewatch.study.study import Source
from scalewatch.workflow.sharing import NotSentError, SharedStudy
from scalewatch.workflow.store_branch import MESSAGE, ForeignBranchError
from support.repository import Repository
from support.rows import measurement

RELEASED = Path(__file__).parent / "released" / "format-1"


@pytest.fixture
def remote(tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit("Begin", {"README": "ours"})
    remote.switch("idle", "main")
    return remote


@pytest.fixture
def homes(tmp_path, remote):
    def shared(name, branch="results"):
        where = Branch(repository=str(remote.path), branch=branch)
        return SharedStudy(Home(tmp_path / name), "lib", where)

    return shared


@pytest.fixture
def merging_early(monkeypatch):
    monkeypatch.setattr(joining, "MAX_SHARED_FILES", 2)


def add(shared, *names):
    for name in names:
        Store(shared.home).append("lib", name, [measurement("c", math.nan, run_id=name)])


def runs(shared):
    store = Store(shared.home, on_gap=lambda gap: pytest.fail(gap.warning()))
    return store.table(Measurement, "lib")["run_id"].to_pylist()


def fetched(shared):
    shared.fetch()
    return runs(shared)


def test_every_home_comes_to_the_order_of_the_branch(homes):
    one, two = homes("one"), homes("two")
    add(one, "a", "b")
    add(two, "x", "a", "y")
    one.push()
    assert fetched(two) == ["a", "b", "x", "y"]
    add(one, "c")
    one.push()
    two.push()
    assert fetched(one) == runs(two) == fetched(homes("new")) == ["a", "b", "c", "x", "y"]
    assert not Store(one.home).append("lib", "x", [measurement("c", 1.0)])


def test_a_commit_that_two_homes_stored_is_there_once(homes):
    for name, commits in (("one", "ab"), ("two", "abc")):
        rows = [CommitRecord(study="lib", commit=each, parent=None) for each in commits]
        Store(homes(name).home).append("lib", commits, rows)
        homes(name).push()
    assert [row.commit for row in Store(homes("two").home).records(CommitRecord, "lib")] == [*"abc"]


def test_a_home_may_merge_sent_rows_with_unsent_ones(homes):
    one, two = homes("one"), homes("two")
    add(one, "a", "b")
    one.push()
    add(one, "c", "d")
    Store(one.home).compact(everything=True)
    add(two, "x")
    two.push()
    one.push()
    assert runs(one) == fetched(two) == ["a", "b", "x", "c", "d"]


def test_a_store_of_the_first_release_is_pushed_whole_and_once(homes):
    for name in ("old", "its copy"):
        shutil.copytree(RELEASED, homes(name).home.store)
    before = {kind: Store(homes("old").home).table(kind, "lib") for kind in RECORD_TYPES}
    Store(homes("its copy").home).compact(everything=True)
    homes("old").push()
    homes("its copy").push()
    homes("new").fetch()
    for name in ("old", "its copy", "new"):
        for kind, rows in before.items():
            assert repr(Store(homes(name).home).table(kind, "lib").to_pylist()) == repr(
                rows.to_pylist()
            )
    assert Store(homes("new").home).studies() == ["lib"], "other studies stay in their home"


def test_merging_replaces_our_commits_and_keeps_those_of_others(homes, remote, merging_early):
    begin, shared = remote.git("rev-parse", "main"), homes("one", "main")
    for name in "abc":
        add(shared, name)
        shared.push()
    assert remote.git("rev-list", "main").split()[1:] == [begin]
    assert remote.git("ls-tree", "-r", "--name-only", "main").split() == [
        "README",
        "store/FORMAT",
        "store/measurement/lib/00000001-00000003.parquet",
    ]


@pytest.mark.parametrize("message", ["Revert {}", "{}", "{}\n\n{}"])
def test_a_commit_of_others_stays_whatever_it_says(homes, remote, merging_early, message):
    shared = homes("one")
    add(shared, "a")
    shared.push()
    remote.git("switch", "results")
    theirs = remote.commit(message.format(*MESSAGE.split("\n\n")), {"store/locks/notes": "mine"})
    remote.git("switch", "idle")
    for name in "bc":
        add(shared, name)
        shared.push()
    assert remote.git("rev-parse", "results^") == theirs
    assert remote.git("show", "results:store/locks/notes") == "mine"


@pytest.mark.parametrize("branch", ["main", "develop"])
def test_a_branch_of_the_code_is_refused_under_any_address(homes, remote, tmp_path, branch):
    remote.git("branch", "develop", "main")
    remote.git("clone", "-b", "main", ".", str(tmp_path / "checkout"))
    before = remote.git("rev-parse", branch)
    shared = replace(homes("one", branch), source=Source(repository=str(tmp_path / "checkout")))
    add(shared, "a")
    with pytest.raises(ForeignBranchError, match="holds the project's code"):
        shared.push()
    assert remote.git("rev-parse", branch) == before


@pytest.mark.parametrize("names", [["store"], ["store/a.py"], ["store/FORMAT", "store/a.py"]])
def test_a_branch_with_a_store_of_others_is_refused(homes, remote, names):
    remote.commit("Theirs", dict.fromkeys(names, "1"))
    remote.git("branch", "results")
    with pytest.raises(ForeignBranchError, match="was not written by scalewatch"):
        homes("one").fetch()


@pytest.mark.parametrize("unsent", ["x", "xyzuvw"])
@pytest.mark.parametrize("is_merged", [False, True])
def test_a_kept_store_that_is_copied_into_a_home_is_sent_once(
    homes, merging_early, unsent, is_merged
):
    home, runner = homes("home"), homes("runner")
    add(home, "a")
    home.push()
    runner.fetch()
    add(runner, *unsent)
    Store(runner.home).compact(everything=is_merged)
    add(home, *"bcd")
    home.push()
    for _ in range(2):
        shutil.copytree(runner.home.store, home.home.store, dirs_exist_ok=True, copy_function=put)
        Store(home.home).compact(everything=True)
        home.push()
        assert runs(home) == fetched(homes("new")) == [*"abcd", *unsent]


def put(source, target):
    Path(target).unlink(missing_ok=True)
    shutil.copy(source, target)


def test_our_commits_that_name_no_tree_are_replaced_too(homes, remote, merging_early, monkeypatch):
    monkeypatch.setattr("scalewatch.history.branches._signed", lambda message, _: message)
    for name in "ab":
        add(homes("one"), name)
        homes("one").push()
    monkeypatch.setattr("scalewatch.history.branches._signed", lambda *parts: "\n".join(parts))
    add(homes("one"), "c")
    homes("one").push()
    assert len(remote.git("rev-list", "results").split()) == 1


def test_a_protected_branch_gets_ordinary_commits(homes, remote, merging_early):
    remote.git("config", "receive.denyNonFastForwards", "true")
    for name in "abc":
        add(homes(name), name)
        homes(name).push()
    assert len(remote.git("rev-list", "results").split()) == 3
    assert fetched(homes("a")) == [*"abc"]


def test_a_deleted_branch_is_filled_again_and_a_lost_file_comes_back(homes, remote):
    shared = homes("one")
    add(shared, *"abc")
    shared.push()
    min(shared.appends()).unlink()
    assert fetched(shared) == [*"abc"]
    remote.git("branch", "-D", "results")
    shared.push()
    assert fetched(homes("new")) == [*"abc"]


def test_only_a_home_that_has_the_history_goes_on_without_the_branch(homes, remote, caplog):
    shared = homes("one")
    add(shared, "a")
    shared.push()
    shutil.rmtree(remote.path)
    assert fetched(shared) == ["a"]
    assert "Going on with the rows that this home has" in caplog.text
    with pytest.raises(NotSentError, match="scalewatch sync"):
        shared.push()
    with pytest.raises(UnreachableError, match="cannot fetch the history"):
        homes("new").fetch()


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_a_kill_between_any_two_changes_of_a_file_loses_and_doubles_nothing(
    homes, remote, monkeypatch, merging_early, tmp_path
):
    one, two = homes("one"), homes("two")
    add(one, "a")
    one.push()
    add(two, "x", "y")
    two.push()
    add(one, "b", "c")
    Store(one.home).compact(everything=True)
    add(one, "d")
    start, tip = (
        shutil.copytree(one.home.path, tmp_path / "start"),
        remote.git("rev-parse", "results"),
    )
    left = math.inf

    def counting(change):
        def change_or_die(path, *arguments, **options):
            nonlocal left
            if ".parquet" in os.fspath(path) and (left := left - 1) < 0:
                raise Killed
            return change(path, *arguments, **options)

        return change_or_die

    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, counting(getattr(os, name)))
    for changes in range(100):
        left = changes
        try:
            one.push()
            break
        except Killed:
            left = math.inf
        Store(one.home).compact()
        one.push()
        assert runs(one) == [*"axybcd"], changes
        shutil.rmtree(one.home.path)
        shutil.copytree(start, one.home.path)
        remote.git("update-ref", "refs/heads/results", tip)
    left = math.inf
    assert changes > 10
    assert fetched(two) == [*"axybcd"]


RUNNER = """
import sys
from pathlib import Path
from scalewatch.model.home import Home
from scalewatch.store import joining
from scalewatch.store.store import Store
from scalewatch.study.repository import Branch
from scalewatch.workflow.sharing import SharedStudy
from support.rows import measurement

joining.MAX_SHARED_FILES = 4
home, branch = Home(Path(sys.argv[1])), Branch(repository=sys.argv[2], branch="results")
for number in range(2):
    name = f"{home.path.name}-{number}"
    Store(home).append("lib", name, [measurement("c", 1.0, run_id=name)])
    print(flush=True)
    SharedStudy(home, "lib", branch).push()
"""


@pytest.mark.slow
def test_eight_runners_at_once_lose_and_double_nothing_though_some_are_killed(
    homes, remote, tmp_path
):
    def start(number):
        command = [sys.executable, "-c", RUNNER, tmp_path / str(number), remote.path]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)

    runners, generator = [start(number) for number in range(8)], random.Random(0)
    for number in range(3):
        with runners[number] as doomed:
            doomed.stdout.readline()
            subprocess.run(["sleep", f"{generator.uniform(0, 0.3):.2f}"], check=True)
            doomed.kill()
        runners[number] = start(number)
    for runner in runners:
        runner.communicate()
        assert runner.returncode == 0
    everything = fetched(homes("new"))
    assert sorted(everything) == [f"{runner}-{number}" for runner in range(8) for number in (0, 1)]
    assert all(fetched(homes(str(number))) == everything for number in range(8))
