"""Commands in a pull request's comments, on stand-ins for GitHub and GitLab."""

import hmac
import json
from types import SimpleNamespace

import pytest

from support.airflow_server import write_study
from support.services import TOKEN, Answer, GitHub, GitLab

pytestmark = pytest.mark.slow

HEAD, WRITTEN = "1a" * 20, "2026-05-01T10:00:00Z"
EARLIER, LATER = "2026-05-01T09:59:59Z", "2026-05-01T10:00:01Z"


class GitHubWithPeople(GitHub):
    changed_at, pushed_at = WRITTEN, EARLIER

    def routes(self):
        return super().routes() | {
            r"GET /repos/team/mylib/collaborators/(\w+)/permission": self.permission,
            "GET /repos/team/mylib/pulls/7": self.pull,
        }

    def permission(self, _, user):
        return Answer(200, {"permission": "write" if user == "maintainer" else "read"})

    def pull(self, _):
        head = {"sha": HEAD, "repo": {"pushed_at": self.pushed_at}}
        return Answer(200, {"head": head, "base": {"ref": "main"}, "updated_at": self.changed_at})


class GitLabWithPeople(GitLab):
    def routes(self):
        def member(_, level):  # An account's id is its access level. Strangers are not found.
            return Answer(200, {"access_level": int(level)})

        return super().routes() | {r"GET /projects/team%2Fmylib/members/all/(\d0)": member}


@pytest.fixture
def hook(tmp_path, monkeypatch):
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    from scalewatch.airflow import webhook

    runs = {}
    monkeypatch.setattr(
        webhook, "trigger_dag_run", lambda _, id, conf: runs.setdefault(id, conf) is conf
    )
    variables = {"SCALEWATCH_STUDIES": str(tmp_path), "SECRET": TOKEN, "NO_PROXY": "127.0.0.1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    app = FastAPI()
    app.include_router(webhook.router)
    with GitHubWithPeople() as github, GitLabWithPeople() as gitlab:
        forges = {"github": github, "gitlab": gitlab}
        write_study(
            tmp_path,
            "lib",
            source={"repository": f"{github.url}/team/mylib.git", "branch": "main"},
            webhook={"secret_env": "SECRET"},
            notify={k: {"token_env": "SECRET", "api_url": v.api_url} for k, v in forges.items()},
            cluster={"scheduler": "slurm"},
            matrix={"nodes": [1, 2, 4]},
            benchmarks=[{"name": name, "command": ["true"]} for name in ("solve", "sort it")],
        )
        yield SimpleNamespace(client=TestClient(app), runs=runs, **forges)


def on_github(hook, text, user="maintainer", kind="User", action="created", id=1, **issue):
    comment = {"id": id, "body": text, "created_at": WRITTEN, "user": {"login": user, "type": kind}}
    issue = {"number": 7, "state": "open", "pull_request": {}, "updated_at": WRITTEN} | issue
    body = json.dumps({"action": action, "comment": comment, "issue": issue}).encode()
    signature = f"sha256={hmac.digest(TOKEN.encode(), body, 'sha256').hex()}"
    headers = {"X-GitHub-Event": "issue_comment", "X-Hub-Signature-256": signature}
    return hook.client.post("/hooks/lib", content=body, headers=headers)


def on_gitlab(hook, level, username="someone", **note):
    request = {"iid": 7, "state": "opened", "target_branch": "main", "last_commit": {"id": HEAD}}
    payload = {
        "object_kind": "note",
        "user": {"id": level, "username": username},
        "object_attributes": {"id": 1, "note": "/scalewatch"} | note,
        "merge_request": request,
    }
    return hook.client.post("/hooks/lib", json=payload, headers={"X-Gitlab-Token": TOKEN})


def test_each_comment_of_a_maintainer_starts_one_run_of_what_it_names(hook):
    text = '/scalewatch solve "sort it" nodes=1,4\r\nThanks!'
    assert [on_github(hook, text).status_code for _ in range(2)] == [202, 200]
    assert on_github(hook, "/scalewatch explain", id=2).status_code == 202
    always = {"commit": HEAD, "webhook": True, "pull_request": 7}
    assert list(hook.runs.values()) == [
        always | {"benchmarks": ["solve", "sort it"], "nodes": ["1", "4"]},
        always | {"explain": True},
    ]


@pytest.mark.parametrize(
    "how",
    [
        {"user": "stranger"},
        {"user": "stranger", "text": "/scalewatch nonsense"},
        {"kind": "Bot"},
        {"action": "edited"},
        {"state": "closed"},
        {"pull_request": None},
        {"text": "> /scalewatch\nWhat does that do?"},
        {"text": "/scalewatcher"},
    ],
)
def test_other_comments_get_neither_a_run_nor_a_reply(hook, how):
    assert on_github(hook, **{"text": "/scalewatch"} | how).json()["started"] is False
    assert (hook.runs, hook.github.comments) == ({}, [])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("slove", 'no benchmark "slove"; it has solve, sort it'),
        ("nodes=8", "no placement on 8 nodes"),
        ("nodes=many", "does not list node counts"),
        ('"sort', "not closed"),
    ],
)
def test_a_wrong_command_gets_one_reply(hook, words, cause):
    for _ in range(2):
        on_github(hook, f"/scalewatch {words}")
    [reply] = hook.github.comments
    assert cause in reply["body"]
    assert not hook.runs


@pytest.mark.parametrize("moved", [{"changed_at": LATER}, {"pushed_at": WRITTEN}])
def test_a_comment_does_not_approve_what_was_pushed_after_it(hook, moved):
    vars(hook.github).update(moved)
    on_github(hook, "/scalewatch")
    assert not hook.runs
    assert "comment again" in hook.github.comments[0]["body"]


def test_a_forge_that_cannot_be_asked_starts_nothing(hook):
    hook.github.down = Answer(502)
    assert (on_github(hook, "/scalewatch").status_code, hook.runs) == (503, {})


def test_on_gitlab_only_a_developers_new_comment_counts(hook):
    on_gitlab(hook, 20)
    on_gitlab(hook, 1)
    on_gitlab(hook, 40, username="project_1_bot_ab")
    on_gitlab(hook, 40, action="update")
    on_gitlab(hook, 40, created_at=EARLIER, updated_at=LATER)
    assert not hook.runs
    assert on_gitlab(hook, 30, action="create").json()["run_id"] == f"pull-7-{HEAD}-comment-1"
