import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError
from scalewatch.study.study import Source
from support.repository import Repository

pytestmark = pytest.mark.slow


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "my library")


@pytest.fixture
def mirror(home, repository):
    return Mirror(home, repository.source(branch="main"))


def hashes(commits):
    return [commit.commit for commit in commits]


def test_order_is_first_parent_ancestry_whatever_the_dates(repository, mirror):
    root = repository.commit("Start", date="2024-05-01T12:00:00Z")
    repository.switch("side", root)
    side = repository.commit("Aside")
    repository.switch("main")
    child = repository.commit("Größer\u2028als *x*", date="2001-01-01T00:00:00Z")
    merge = repository.merge("side")

    commits = mirror.first_parents(mirror.head())

    assert hashes(commits) == [root, child, merge]
    assert [commit.parent for commit in commits] == [None, root, child]
    assert commits[1].subject == "Größer\u2028als *x*"
    assert commits[1].committed_at == datetime(2001, 1, 1, tzinfo=UTC)
    assert hashes(mirror.first_parents(merge, root)) == [child, merge]
    assert (mirror.parent(merge), mirror.parent(root)) == (child, None)
    assert mirror.on_branch(side)
    assert mirror.merge_base(side, child) == root


def test_refs_resolve_as_they_do_in_git(repository, mirror):
    first, second, third = (repository.commit(name) for name in "abc")
    repository.git("tag", "-a", "v1.0", "-m", "Release", first)
    repository.git("tag", "light", second)

    refs = ["HEAD~2", "v1.0", second[:7], "light", "main^", "origin/main", f" {third.upper()}\n"]

    assert [mirror.resolve(ref) for ref in refs] == [first] * 2 + [second] * 3 + [third] * 2
    assert mirror.tags() == {"v1.0": first, "light": second}


def test_bad_refs_are_named_and_never_become_options(repository, mirror, tmp_path):
    repository.commit()
    repository.git("tag", "v1.0")
    complaints = {
        "v1.O": 'did you mean "v1.0"',
        "HEAD~5": "does not go back that far",
        "0" * 40: "has no commit",
        "HEAD^{tree}": "has no commit",
        "origin/--all": "has no commit",
        f"--output={tmp_path}/written": "cannot name a commit",
        "^main": "cannot name a commit",
        "main..main": "cannot name a commit",
        "a\0b": "cannot name a commit",
        "": "cannot name a commit",
    }
    for ref, complaint in complaints.items():
        with pytest.raises(InputError, match=complaint):
            mirror.resolve(ref)
    assert not (tmp_path / "written").exists()


def test_a_commit_on_another_branch_resolves_but_is_not_on_the_branch(repository, mirror):
    root = repository.commit()
    repository.switch("feature", root)
    feature = repository.commit("Try")

    assert mirror.resolve("feature") == mirror.resolve("HEAD") == feature
    assert mirror.head() == root
    assert not any(map(mirror.on_branch, [feature, "1" * 40, "--all"]))


def test_head_of_a_url_is_the_head_of_the_studys_branch(home, repository):
    root = repository.commit()
    repository.switch("develop", root)
    tip = repository.commit("Next")
    repository.switch("main")
    mirror = Mirror(home, Source(repository=repository.path.as_uri(), branch="develop"))

    assert (mirror.resolve("HEAD"), mirror.resolve("@~1")) == (tip, root)


def test_without_a_branch_the_default_one_is_followed(home, tmp_path):
    repository = Repository(tmp_path / "code", branch="trunk")
    tip = repository.commit()
    repository.git("branch", "main")
    mirror = Mirror(home, repository.source())

    assert (mirror.branch, mirror.head()) == ("trunk", tip)


def test_a_bare_repository_whose_head_was_never_pushed_gives_its_only_branch(home, tmp_path):
    repository = Repository(tmp_path / "code", branch="develop")
    tip = repository.commit()
    repository.git("init", "--bare", "--initial-branch=master", str(tmp_path / "bare.git"))
    repository.git("push", str(tmp_path / "bare.git"), "develop")

    assert Mirror(home, Source(repository=str(tmp_path / "bare.git"))).head() == tip


def test_a_shallow_detached_checkout_is_deepened_or_refused_with_the_cure(
    home, repository, tmp_path
):
    commits = [repository.commit(name) for name in "abc"]
    checkout = Repository(tmp_path / "ci", branch="unborn")
    checkout.git("remote", "add", "origin", repository.path.as_uri())
    checkout.git("fetch", "--depth=1", "origin")
    checkout.git("switch", "--detach", "origin/main")
    mirror = Mirror(home, checkout.source())

    checkout.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    for _ in range(2):
        with pytest.raises(InputError, match=r"shallow clone and cannot be .*gone.*fetch-depth: 0"):
            mirror.head()

    checkout.git("remote", "set-url", "origin", repository.path.as_uri())
    assert hashes(mirror.first_parents(mirror.head())) == commits
    assert Mirror(home, checkout.source(branch="main")).head() == commits[-1]


def test_a_repository_with_sha256_hashes_works(home, repository, tmp_path):
    repository.git("init", "--object-format=sha256", "--initial-branch=main", str(tmp_path / "new"))
    modern = Repository(tmp_path / "new")
    tip = modern.commit()

    assert len(tip) == 64
    assert Mirror(home, modern.source()).head() == tip


def test_a_commit_orphaned_by_a_force_push_can_still_be_measured(home, repository, mirror):
    root = repository.commit()
    orphan = repository.commit("Mistake", {"a.txt": "a"})
    repository.git("tag", "gone")
    mirror.update()
    repository.git("tag", "--delete", "gone")
    repository.rewind(root)
    replacement = repository.commit("Better")
    mirror.update()
    (copy,) = home.mirrors.glob("*.git")
    repository.git(f"--git-dir={copy}", "gc", "--quiet")

    assert hashes(mirror.first_parents(mirror.head())) == [root, replacement]
    assert mirror.tags() == {}
    assert not mirror.on_branch(orphan)
    assert mirror.archive(orphan).is_file()


def test_head_as_of_a_date_never_precedes_a_parent(repository, mirror):
    dates = ["2024-01-10", "2090-01-01", "2024-02-10", "2001-01-01", "2024-03-10"]
    commits = [repository.commit(date, date=f"{date}T12:00:00Z") for date in dates]

    assert mirror.head(datetime(2024, 2, 1, tzinfo=UTC)) == commits[1]
    assert mirror.head(datetime(2024, 2, 10, 12)) == commits[3]
    assert mirror.head(datetime(2025, 1, 1, tzinfo=UTC)) == commits[4]
    with pytest.raises(InputError, match=r"no commits on 2020-01-01.*first is from 2024-01-10"):
        mirror.head(datetime(2020, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize("kind", ["pull", "merge-requests"])
def test_a_pull_request_is_fetched_at_its_present_head(repository, mirror, kind):
    root = repository.commit()
    for subject in ("First try", "Forced second try"):
        repository.git("switch", "--detach", root)
        head = repository.commit(subject)
        repository.open_pull_request(7, head, kind)
        repository.switch("main")

        assert mirror.fetch_pull_request(7) == head
    assert mirror.merge_base(head, mirror.head()) == root
    assert (mirror.owns(root), mirror.owns(head)) == (True, False)
    with pytest.raises(InputError, match="has no pull request 8"):
        mirror.fetch_pull_request(8)


def test_a_wrong_repository_or_branch_is_named(home, repository, tmp_path):
    with pytest.raises(InputError, match="absent does not exist"):
        Mirror(home, Source(repository=str(tmp_path / "absent"))).head()
    with pytest.raises(InputError, match="is not a git repository"):
        Mirror(home, Source(repository=str(tmp_path))).head()
    (repository.path / "src").mkdir()
    with pytest.raises(InputError, match=r"name the top of the repository, .*my library$"):
        Mirror(home, Source(repository=str(repository.path / "src"))).head()
    with pytest.raises(InputError, match="has no commits"):
        Mirror(home, repository.source()).head()
    repository.commit()
    mirror = Mirror(home, repository.source(branch="master"))
    mirror.update()
    with pytest.raises(InputError, match=r'no branch "master".*one of: main'):
        mirror.head()


def test_simultaneous_runs_share_one_mirror(home, repository):
    tip = repository.commit(files={"a.txt": "a"})

    def use(_):
        mirror = Mirror(home, repository.source())
        mirror.update()
        return mirror.head(), mirror.archive(tip).read_bytes()

    with ThreadPoolExecutor(6) as pool:
        ((head, _),) = set(pool.map(use, range(6)))
    assert head == tip


def test_a_killed_fetch_does_not_block_the_next(home, repository, mirror):
    repository.commit()
    mirror.update()
    (copy,) = home.mirrors.glob("*.git")
    (copy / "refs/heads/main.lock").touch()
    tip = repository.commit("Next")
    mirror.update()

    assert mirror.head() == tip


def test_it_works_inside_a_git_hook(repository, mirror, monkeypatch, tmp_path):
    tip = repository.commit()
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "elsewhere"))

    assert mirror.head() == tip


def test_importing_it_loads_no_data_library():
    code = "import sys, scalewatch.history.selection; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert {"pandas", "numpy", "pyarrow"}.isdisjoint(loaded)
