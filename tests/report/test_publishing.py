"""Publishing to folders and to real git repositories."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.report import publishing
from scalewatch.report.branch import push_to_branch
from scalewatch.report.folder import MANIFEST, SiteFolder
from scalewatch.report.publishing import publish
from scalewatch.store.store import Store
from scalewatch.study.publish import GitTarget
from scalewatch.study.study import SharedStore, Study
from scalewatch.workflow.tell import publish_study
from support.report_studies import imported_study, save
from support.repository import Repository
from support.rows import day, measurement

pytestmark = pytest.mark.slow


@pytest.fixture
def remote(tmp_path):
    repository = Repository(tmp_path / "data repository")
    repository.commit("Begin")
    repository.switch("idle", "main")  # git refuses a push to the branch that is checked out.
    return repository


def study(name, **publish):
    return Study(name=name, benchmarks=[{"name": "b", "command": "true"}], publish=publish)


def target(remote, **settings):
    return GitTarget(repository=str(remote.path), **settings)


def push(remote, files, **settings):
    def write(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)

    push_to_branch(target(remote, **settings), write)


def commits(remote, branch="gh-pages"):
    return remote.git("rev-list", branch).split()


def names(remote, branch="gh-pages"):
    return remote.git("ls-tree", "-r", "--name-only", branch).splitlines()


def test_a_folder_gets_this_study_and_none_of_the_homes_others(home, tmp_path):
    for name in ("open", "secret"):
        save(Store(home), name, imported_study())
    index = publish(home, study("open", folder=tmp_path / "www"))
    assert 'data-study="secret"' in index.read_text()
    published = SiteFolder(tmp_path / "www")
    assert [part.study for part in published.manifest().parts] == ["open"]
    assert published.holds(published.manifest().parts[0])
    assert not list(published.root.rglob("*secret*"))


def test_the_homes_own_report_may_be_the_target(home):
    save(Store(home), "lib", imported_study())
    assert "parse is 50% slower" in publish(home, study("lib", folder=home.report)).read_text()


def test_homes_that_publish_at_once_lose_nothing(tmp_path, remote):
    def measure_and_publish(name):
        home = Home(tmp_path / name)
        save(Store(home), name, imported_study())
        publish(home, study(name, folder=tmp_path / "www", git=target(remote)))

    with ThreadPoolExecutor() as pool:
        list(pool.map(measure_and_publish, "abc"))
    pages = remote.git("show", "gh-pages:index.html"), (tmp_path / "www/index.html").read_text()
    for name in "abc":
        assert all(f'data-study="{name}"' in page for page in pages)
        assert f"studies/{name}/badge.svg" in names(remote)
    assert len(commits(remote)) == 1


def test_a_branch_does_not_grow_with_the_number_of_runs(home, remote):
    counts = []
    for number in range(4):
        row = measurement(None, 1.0 + number, run_id=f"run-{number}", measured_at=day(number))
        save(Store(home), "lib", [row])
        publish(home, study("lib", git=target(remote)))
        counts.append(len(remote.git("rev-list", "--objects", "gh-pages").splitlines()))
    assert counts[1] == counts[2] == counts[3]
    before = commits(remote)
    publish(home, study("lib", git=target(remote)))
    assert commits(remote) == before, "nothing new, so nothing is pushed"


def test_a_data_repository_keeps_its_files_commits_and_explorer_entries(home, remote, tmp_path):
    theirs = [{"name": "SpMV", "file": "spmv.json"}]
    remote.switch("main")
    own = remote.commit("Add", {"data/list.json": json.dumps(theirs), ".gitignore": "*.js\n"})
    remote.switch("idle")
    save(Store(home), "lib", imported_study())
    file = tmp_path / "study.yaml"
    file.write_text(
        "name: lib\nbenchmarks: {name: b, command: [sleep, 1]}\n"
        "publish:\n  git: {repository: data repository, branch: main}\n"
    )
    subprocess.run(["scalewatch", "report", "--publish", file], check=True)
    listed = json.loads(remote.git("show", "main:data/list.json"))
    assert [entry["name"] for entry in listed] == ["SpMV", "lib: parse"]
    assert commits(remote, "main")[1] == own
    assert any(name.endswith(".min.js") for name in names(remote, "main"))


def test_a_push_that_comes_between_is_kept(remote):
    push(remote, {"first": "1"})
    overtaken = []

    def write(folder):
        if not overtaken:
            overtaken.append(push(remote, {"second": "2"}))
        (folder / "third").write_text("3")

    push_to_branch(target(remote), write)
    assert names(remote) == ["first", "second", "third"]


def test_only_our_own_commit_is_replaced(remote):
    (begin,) = commits(remote, "main")
    for text in "12":
        push(remote, {"page": text}, branch="main", folder="/docs/bench/")
    assert commits(remote, "main")[1:] == [begin]
    assert remote.git("show", "main:docs/bench/page") == "2"


def test_a_report_that_somebody_has_amended_is_not_replaced(remote):
    push(remote, {"index.html": "1"})
    said = remote.git("show", "-s", "--format=%B", "gh-pages")
    amended = remote.git("commit-tree", "-m", said, "main^{tree}")
    remote.git("update-ref", "refs/heads/gh-pages", amended)
    push(remote, {"index.html": "2"})
    assert commits(remote)[1:] == [amended]


@pytest.mark.parametrize("protected", [True, False])
def test_commits_are_added_on_request_or_where_the_branch_is_protected(remote, protected):
    remote.git("config", "receive.denyNonFastForwards", str(protected))
    for text in "12":
        push(remote, {"page": text}, keep_history=not protected)
    assert len(commits(remote)) == 2
    assert remote.git("show", "gh-pages:page") == "2"


def test_a_refused_push_names_the_branch_and_the_homes_report_is_still_written(home, remote):
    save(Store(home), "lib", imported_study())
    with pytest.raises(InputError, match=r"cannot publish to branch idle of .*data repository"):
        publish(home, study("lib", git=target(remote, branch="idle")))
    assert (home.report / "index.html").exists()


def test_a_branch_with_a_site_of_its_own_is_left_alone(home, remote):
    push(remote, {"index.html": "our documentation"})
    with pytest.raises(InputError, match=r"index\.html in gh-pages was not written by scalewatch"):
        publish(home, study("lib", git=target(remote)))
    assert names(remote) == ["index.html"]


def test_a_home_that_another_overtakes_catches_up_and_publishes_both(tmp_path, remote, monkeypatch):
    branch = SharedStore(git={"repository": str(remote.path)})
    shared = study("lib", folder=tmp_path / "www").model_copy(update={"store": branch})
    slow, quick = Home(tmp_path / "slow"), Home(tmp_path / "quick")
    for home in (slow, quick):
        name = home.path.name
        Store(home).append("lib", name, [measurement(None, 1.0, run_id=name)])

    def overtaken(*arguments):
        monkeypatch.setattr(publishing, "publish", publish)
        publish_study(quick, shared)
        return publish(*arguments)

    monkeypatch.setattr(publishing, "publish", overtaken)
    publish_study(slow, shared)
    [part] = SiteFolder(tmp_path / "www").manifest().parts
    assert len(part.history) == 2


def test_a_site_of_the_first_release_is_known_by_the_pages_of_its_runs(home, tmp_path):
    site = SiteFolder(tmp_path / "www")
    save(Store(home), "lib", imported_study())
    publish(home, study("lib", folder=site.root))
    manifest = site.manifest()
    manifest.parts[0].history = None
    manifest.parts[0].files.append("studies/lib/runs/0123456789.abcdef0123.js")
    site.put(MANIFEST, manifest.model_dump_json())
    with pytest.raises(InputError, match="shows 1 run of lib that this home lacks"):
        publish(home, study("lib", folder=site.root))
