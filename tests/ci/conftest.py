import json
import os
import shutil
from itertools import count

import pytest

from scalewatch.model.home import Home
from support.repository import Repository
from support.services import TOKEN, GitHub


class Runners:
    """Each job gets a fresh home and a depth-1 checkout, as a CI service gives it."""

    def __init__(self, library, folder, monkeypatch):
        self.library, self.folder, self.monkeypatch = library, folder, monkeypatch
        self.forge = library.repository
        self.checkout, self.summary = folder / "checkout", folder / "summary.md"
        self._numbers = count()
        url = self.forge.path.as_uri()
        library.study |= {
            "source": {"repository": str(self.checkout)},
            "store": {"git": {"repository": url, "branch": "results"}},
            "publish": {"git": {"repository": url}},
        }

    def start(self, commit, ref="refs/heads/main"):
        shutil.rmtree(self.checkout, ignore_errors=True)
        checkout = Repository(self.checkout, branch="unborn")
        checkout.git("remote", "add", "origin", self.forge.path.as_uri())
        there = ref.replace("refs/heads/", "refs/").replace("refs/", "refs/remotes/origin/")
        checkout.git("fetch", "--depth=1", "origin", f"+{commit}:{there}")
        checkout.git("switch", "--detach", commit)
        self.library.home = Home(self.folder / f"home-{next(self._numbers)}")
        self.monkeypatch.setenv("SCALEWATCH_HOME", str(self.library.home.path))
        self.summary.write_text("")

    def ci(self, *options, **variables):
        with self.monkeypatch.context() as patch:
            patch.setenv("GIT_CONFIG_COUNT", "0")
            for name, value in variables.items():
                patch.setenv(name, str(value))
            return self.library.scalewatch("ci", self.library.save(), *options)

    def github(self, name, commit, *options, ref="refs/heads/main", payload=None, **variables):
        self.start(commit, ref)
        event = self.folder / "event.json"
        event.write_text(json.dumps({"repository": {"default_branch": "main"}} | (payload or {})))
        return self.ci(
            *options,
            GITHUB_ACTIONS="true",
            GITHUB_EVENT_NAME=name,
            GITHUB_EVENT_PATH=event,
            GITHUB_REF=ref,
            GITHUB_SHA=commit,
            GITHUB_STEP_SUMMARY=self.summary,
            **variables,
        )

    def tips(self):
        return self.forge.git("for-each-ref", "refs/heads/results", "refs/heads/gh-pages")


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """These tests may themselves run in a CI job, whose event and token are not theirs."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITLAB_", "GITEA_", "FORGEJO_", "CI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def runners(simulated, tmp_path, monkeypatch):
    yield Runners(simulated, tmp_path, monkeypatch)
    monkeypatch.setenv("SCALEWATCH_HOME", str(tmp_path / "home"))


@pytest.fixture
def measured(runners):
    """Five clean commits, measured on an earlier runner."""
    commits = [runners.library.commit() for _ in range(5)]
    runners.start(commits[-1])
    done = runners.library.scalewatch("backfill", runners.library.save(), "..HEAD")
    assert done.code == 0, done
    return commits


@pytest.fixture
def github():
    with GitHub() as forge:
        forge.variables = {
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_API_URL": forge.api_url,
            "GITHUB_REPOSITORY": "team/mylib",
        }
        forge.is_app = True
        yield forge
