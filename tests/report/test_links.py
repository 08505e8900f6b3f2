"""Addresses, and the `publish` section that they come from."""

from urllib.parse import parse_qs

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from scalewatch.study.links import benchmark_page, commit_url
from scalewatch.study.publish import Publish
from scalewatch.study.study import Study


def study(**sections):
    return Study(name="lib", benchmarks=[{"name": "b", "command": "true"}], **sections)


@given(st.text(min_size=1))
def test_any_name_survives_in_an_address_that_is_safe_in_markdown(name):
    page, _, state = benchmark_page("lib", name).partition("#")
    assert (page, parse_qs(state)) == ("index.html", {"study": ["lib"], "benchmark": [name]})
    assert not set(state) & set(" ()<>[]\"'")


@pytest.mark.parametrize(
    "repository",
    [
        "https://example.org/team/lib",
        "https://example.org/team/lib.git/",
        "git@example.org:team/lib.git",
        "ssh://git@example.org:2222/team/lib.git",
    ],
)
def test_commits_link_to_the_forge_however_the_repository_is_named(repository):
    url = commit_url(study(source={"repository": repository}))
    assert url == "https://example.org/team/lib/commit/{commit}"


def test_a_local_repository_has_commit_links_only_when_the_study_gives_them():
    local, url = {"repository": "/srv/lib"}, "https://example.org/?id={commit}"
    assert commit_url(study(source=local)) is None
    assert commit_url(study(source=local, publish={"commit_url": url})) == url


@pytest.mark.parametrize("end", ["", "/", "/index.html"])
def test_the_public_address_always_names_the_folder(end):
    assert Publish(url=f"https://example.org/lib{end}").url == "https://example.org/lib/"


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        ({"url": "example.org"}, "not a web address"),
        ({"commit_url": "javascript:{commit}"}, "not a web address"),
        ({"commit_url": "https://example.org/commit"}, "needs {commit}"),
        ({"git": {"repository": "https://me:token@example.org/x"}}, "credentials"),
        ({"git": {"repository": "x", "branch": "my pages"}}, "cannot name a git branch"),
        ({"git": {"repository": "x", "folder": "../up"}}, "not a folder of the repository"),
    ],
)
def test_a_mistake_in_the_publish_section_is_named(section, complaint):
    with pytest.raises(ValidationError) as refusal:
        Publish(**section)
    assert complaint in str(refusal.value)
