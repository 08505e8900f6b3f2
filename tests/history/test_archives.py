import os
import tarfile

import pytest

from scalewatch.history import archives
from scalewatch.history.clone import Clone
from scalewatch.history.lfs import stored_file
from scalewatch.history.mirror import Mirror
from scalewatch.history.submodules import absolute_url, submodules
from scalewatch.model.errors import InputError
from scalewatch.study.study import Source
from support.repository import Repository

pytestmark = pytest.mark.slow


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "forge" / "my library")


def contents(path):
    with tarfile.open(path) as archive:
        return {
            each.name: archive.extractfile(each).read().decode()
            for each in archive
            if each.isfile()
        }


def with_submodule(repository, name, url):
    repository.git("submodule", "add", url, name)
    return repository.commit(f"Add {name}")


def test_an_archive_holds_what_a_checkout_would(home, repository):
    long = "deep/" * 40 + "größe.txt"
    files = {".gitattributes": "tests export-ignore\n", "tests/a b.py": "1\r\n", long: "2"}
    (repository.path / "build.sh").touch(0o755)
    (repository.path / "link").symlink_to("build.sh")
    commit = repository.commit(files=files)
    repository.commit(files={"later.txt": ""})

    path = Mirror(home, repository.source()).archive(commit)

    assert contents(path) == files | {"build.sh": ""}
    with tarfile.open(path) as archive:
        assert archive.getmember("build.sh").mode == 0o755
        assert archive.getmember("link").linkname == "build.sh"


def test_a_commit_without_files_gives_an_empty_archive(home, repository):
    commit = repository.commit()

    assert contents(Mirror(home, repository.source()).archive(commit)) == {}


def test_nested_submodules_come_at_their_pinned_commits(home, repository):
    inner, outer = (Repository(repository.path.parent / name) for name in ("inner", "outer"))
    inner.commit(files={"inner.c": "pinned"})
    outer.commit(files={"outer.c": "old"})
    with_submodule(outer, "deps/inner", str(inner.path))
    first = with_submodule(repository, "third party", "../outer")
    inner.commit(files={"inner.c": "moved on"})
    mirror = Mirror(home, Source(repository=repository.path.as_uri().replace("%20", " ")))

    files = contents(mirror.archive(first))
    assert files["third party/outer.c"] == "old"
    assert files["third party/deps/inner/inner.c"] == "pinned"

    outer.commit(files={"outer.c": "new"})
    repository.git("submodule", "update", "--remote")
    second = repository.commit("Update")
    mirror.update()
    assert contents(mirror.archive(second))["third party/outer.c"] == "new"


def test_an_unpushed_submodule_commit_is_found_only_in_the_working_tree(home, repository):
    dependency = Repository(repository.path.parent / "dependency")
    dependency.commit(files={"a.c": "pushed"})
    with_submodule(repository, "dep", "../dependency")
    (repository.path / "dep/a.c").write_text("unpushed")
    repository.git("-C", "dep", "commit", "--all", "-m", "Local")
    commit = repository.commit("Update")
    bare = repository.path.parent / "bare.git"
    repository.git("clone", "--bare", ".", str(bare))

    with pytest.raises(InputError, match=r"submodule dep of .* was it pushed"):
        Mirror(home, Source(repository=str(bare))).archive(commit)
    assert contents(Mirror(home, repository.source()).archive(commit))["dep/a.c"] == "unpushed"


def test_a_remote_commit_cannot_name_a_repository_on_this_machine(home, repository, tmp_path):
    private = Repository(tmp_path / "private")
    private.commit(files={"notes.txt": "private"})
    with_submodule(repository, "dep", str(private.path))
    clone = Clone(home.mirrors, str(repository.path))
    for url in (private.path, private.path.as_uri(), "ext::true", f"--upload-pack={tmp_path}"):
        repository.git("config", "--file=.gitmodules", "--", "submodule.dep.url", str(url))
        commit = repository.commit("Point elsewhere")
        clone.url = str(repository.path)
        clone.update()
        clone.url = "https://127.0.0.1/team/library.git"

        with pytest.raises(InputError, match="is not an https, ssh or git URL"):
            list(submodules(clone, commit))


@pytest.mark.parametrize(
    ("superproject", "url", "expected"),
    [
        ("https://host/team/lib.git", "../dep.git", "https://host/team/dep.git"),
        ("https://host/team/lib/", "../../other/dep", "https://host/other/dep"),
        ("https://host/lib", "../../../dep", "https://host/dep"),
        ("git@host:team/lib.git", "../../other/dep.git", "git@host:other/dep.git"),
        ("ssh://git@host:22/team/lib", "./dep", "ssh://git@host:22/team/lib/dep"),
        ("/srv/lib", "../dep", "/srv/dep"),
        ("/srv/lib", "git@host:dep", "git@host:dep"),
    ],
)
def test_a_relative_url_starts_at_the_superprojects(superproject, url, expected):
    assert absolute_url(url, superproject) == expected


def test_the_cache_evicts_what_was_used_longest_ago_and_makes_it_again(
    home, repository, monkeypatch
):
    commits = [repository.commit(files={"a.txt": letter}) for letter in "abc"]
    mirror = Mirror(home, repository.source())
    first, second = mirror.archive(commits[0]), mirror.archive(commits[1])
    evicted = second.read_bytes()
    os.utime(first, (1, 1))
    os.utime(second, (2, 2))
    monkeypatch.setattr(archives, "CACHE_BYTES", 2.5 * len(evicted))

    mirror.archive(commits[0])
    third = mirror.archive(commits[2])

    assert [path.exists() for path in (first, second, third)] == [True, False, True]
    assert mirror.archive(commits[1]).read_bytes() == evicted
    assert first.exists(), "it may still be in use"


def test_a_file_in_git_lfs_comes_from_the_sources_own_store(tmp_path):
    name = "ab" * 32
    (stored := tmp_path / ".git/lfs/objects/ab/ab" / name).parent.mkdir(parents=True)
    stored.write_text("mesh")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 4\n".encode()
    clone = Clone(tmp_path / "mirrors", str(tmp_path))
    assert stored_file(clone, pointer) == stored
    assert stored_file(clone, pointer.replace(b"size 4", b"size 5")) is None
