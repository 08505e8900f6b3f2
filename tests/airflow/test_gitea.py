"""A real Gitea and a real Airflow, which goes on from a history that a CI runner began."""

import os
import subprocess

import pytest

from scalewatch.model.home import Home
from scalewatch.model.records import RunRecord
from scalewatch.store.store import Store
from support.airflow_server import wait_for, write_study
from support.airflow_studies import SECRET, serving
from support.gitea import running_gitea
from support.repository import Repository

pytestmark = pytest.mark.slow


@pytest.fixture
def gitea(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with running_gitea(tmp_path / "gitea") as started:
        yield started


def test_a_push_and_a_maintainers_comments_are_measured_and_answered(gitea, tmp_path, monkeypatch):
    code = Repository(tmp_path / "code")

    def push(branch, seconds):
        commit = code.commit(files={"seconds": f"seconds {seconds}"})
        code.git("push", gitea.push_url, branch)
        return commit

    def scalewatch(home, *arguments, **variables):
        variables |= {name: os.environ[name] for name in ("PATH", "SCALEWATCH_TURNS")}
        variables.setdefault("SCALEWATCH_HOME", str(home.path))
        subprocess.run(["scalewatch", *arguments], env=variables, check=True)

    def its_run(name):
        wait_for(lambda: name in str(airflow.call("GET", "dags", "forged", "dagRuns")), name)
        return airflow.finish("forged", name)

    first, token = push("main", 1), gitea.token("robot")
    study = write_study(
        tmp_path / "my studies",
        "forged",
        source={"repository": gitea.repository},
        store={"git": {"repository": gitea.repository}},
        webhook={"secret_env": "HOOK_SECRET"},
        notify={"gitea": {"token_env": "GITEA_TOKEN"}},
        metrics={"time": {"pattern": r"seconds (\S+)"}, "memory": {"tolerance": "900%"}},
        benchmarks=[
            {"name": "b", "command": ["cat", "{checkout}/seconds"], "rounds": 1, "warmup": 0}
        ],
    )
    job = {"GITEA_ACTIONS": "true", "GITEA_TOKEN": token, "GITHUB_SERVER_URL": gitea.url}
    job |= {"GITHUB_EVENT_NAME": "push", "GITHUB_REF": "refs/heads/main", "GITHUB_SHA": first}
    runner = Home(tmp_path / "runner")
    scalewatch(runner, "ci", study, GITHUB_REPOSITORY="owner/lib", **job)
    assert gitea.status(first)["status"] == "success"

    helper = f"!echo username=robot; echo password={token} #"
    git = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_VALUE_0": helper}
    git["GIT_CONFIG_KEY_0"] = f"credential.{gitea.url}.helper"
    for name, value in (git | {"GITEA_TOKEN": token}).items():
        monkeypatch.setenv(name, value)
    with serving(tmp_path) as served:
        airflow = served.airflow
        airflow.wait_for_dags("forged")
        gitea.add_hook(f"{airflow.url}/scalewatch/hooks/forged", SECRET)
        second = push("main", 1)
        assert its_run(f"push-{second}") == "success"
        assert gitea.status(second)["status"] == "success"

        code.switch("feature", "main")
        slow = push("feature", 2)
        gitea.call("POST", "pulls", head="feature", base="main", title="Slower")
        gitea.comment(1, "stranger", "/scalewatch")
        asked = gitea.comment(1, "writer", "/scalewatch b nodes=1")
        its_run(f"pull-1-{slow}-comment-{asked['id']}")
        [before] = gitea.comments_of(1, "robot")
        assert "1 regression" in before["body"]
        assert gitea.status(slow)["status"] == "failure"

        mended = push("feature", 1)
        head = "git/refs/pull/1/head"
        wait_for(lambda: mended in str(gitea.call("GET", head)), "the pull request's new head")
        asked = gitea.comment(1, "owner", "/scalewatch")
        assert its_run(f"pull-1-{mended}-comment-{asked['id']}") == "success"
        [after] = gitea.comments_of(1, "robot")
        assert (after["id"], "no regression found" in after["body"]) == (before["id"], True)

    scalewatch(runner, "sync")
    for home in (runner, airflow.home):
        runs = Store(home).records(RunRecord, "forged")
        assert [run.commit for run in runs] == [first, second, slow, mended]
