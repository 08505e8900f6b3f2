import hmac
import json
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from scalewatch.model.errors import UnreachableError

pytestmark = pytest.mark.slow

SECRET = "sécret"
COMMIT = "1a" * 20
PUSH = {"ref": "refs/heads/main", "after": COMMIT, "repository": {"default_branch": "main"}}
STUDY = """
name: {name}
source: {{repository: "https://forge.example.org/team/mylib.git"}}
benchmarks: [{{name: solve, command: [echo]}}]
"""


@pytest.fixture
def hook(tmp_path, monkeypatch):
    """The real route and study files, before a list in place of Airflow's runs."""
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    from scalewatch.airflow import webhook

    (tmp_path / "a.yaml").write_text(STUDY.format(name="mylib") + "webhook: {secret_env: HOOK}")
    (tmp_path / "b.yaml").write_text(STUDY.format(name="unhooked"))
    monkeypatch.setenv("SCALEWATCH_STUDIES", str(tmp_path))
    monkeypatch.setenv("HOOK", SECRET)
    runs = {}

    def trigger(dag_id, run_id, conf):
        return runs.setdefault((dag_id, run_id), conf) is conf

    monkeypatch.setattr(webhook, "trigger_dag_run", trigger)
    app = FastAPI()
    app.include_router(webhook.router)
    return SimpleNamespace(client=TestClient(app), runs=runs, module=webhook)


def github(hook, payload=PUSH, event="push", *, secret=SECRET, study="mylib"):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"}
    return hook.client.post(f"/hooks/{study}", content=body, headers=headers)


def gitlab(hook, payload, token=SECRET):
    return hook.client.post(
        "/hooks/mylib", json=payload, headers={"X-Gitlab-Token": token.encode()}
    )


def test_a_merge_starts_one_run_however_often_and_however_it_arrives(hook):
    merged = {"number": 3, "state": "closed", "merged": True, "merge_commit_sha": COMMIT}
    merged |= {"head": {"sha": "2b" * 20}, "base": {"ref": "main"}}
    answers = [
        github(hook),
        github(hook),
        github(hook, urlencode({"payload": json.dumps(PUSH)}).encode()),
        github(hook, PUSH | {"action": "closed", "pull_request": merged}, "pull_request"),
        gitlab(hook, PUSH | {"object_kind": "push"}),
    ]

    assert [answer.status_code for answer in answers] == [202, 200, 200, 200, 200]
    assert {answer.json()["run_id"] for answer in answers} == {f"push-{COMMIT}"}
    assert hook.runs == {("mylib", f"push-{COMMIT}"): {"commit": COMMIT, "webhook": True}}


def test_an_event_that_starts_nothing_says_why(hook):
    ping = github(hook, {"zen": "?"}, "ping")
    odd_branch = github(hook, PUSH | {"ref": "refs/heads/\ud83d"})

    assert (ping.status_code, ping.json()["started"]) == (200, False)
    assert "the webhook and its secret work" in ping.json()["reason"]
    assert odd_branch.json()["reason"] == "the study follows branch main, not ?"
    assert not hook.runs


def test_a_wrong_or_missing_secret_is_refused_before_the_body_is_parsed(hook):
    answers = [
        github(hook, secret="other"),
        github(hook, b"{not json", secret=""),
        gitlab(hook, PUSH | {"object_kind": "push"}, token=SECRET[:-1]),
        gitlab(hook, PUSH | {"object_kind": "push"}, token=""),
        hook.client.post("/hooks/mylib", json=PUSH, headers={"X-GitHub-Event": "push"}),
        hook.client.post("/hooks/mylib", json=PUSH, headers={"X-Hub-Signature-256": b"\xff"}),
    ]

    assert [answer.status_code for answer in answers] == [401] * 6
    assert not hook.runs


@pytest.mark.parametrize("secret", ["", " \n"])
def test_a_study_without_a_secret_has_no_webhook(hook, monkeypatch, secret):
    monkeypatch.setenv("HOOK", secret)
    answers = [github(hook, secret="", study=name) for name in ("mylib", "unhooked", "unknown")]

    assert {(answer.status_code, answer.text) for answer in answers} == {(404, answers[0].text)}
    assert "HOOK" not in answers[0].text


def test_a_signed_but_broken_body_is_a_bad_request(hook):
    complaints = {
        b"": "not JSON",
        b"[" * 100_000: "not JSON",
        b"[]": "not a JSON object",
        b"{}": "ref in the payload: field required",
        json.dumps(PUSH | {"after": "main"}).encode(): "must be a full commit hash",
    }
    for body, complaint in complaints.items():
        answer = github(hook, body)

        assert answer.status_code == 400
        assert complaint in answer.json()["detail"]


def test_a_body_past_25_mb_is_refused_unread(hook):
    def unread():
        pytest.fail("the body was read")
        yield b""

    headers = {"X-Hub-Signature-256": "sha256=0"}
    declared = headers | {"Content-Length": "25000001"}
    chunked = (b" " * 1_000_000 for _ in range(26))

    assert hook.client.post("/hooks/mylib", content=unread(), headers=declared).status_code == 413
    assert hook.client.post("/hooks/mylib", content=chunked, headers=headers).status_code == 413
    assert github(hook, json.dumps(PUSH).encode().ljust(25_000_000)).status_code == 202


def test_a_study_that_airflow_has_not_read_yet_asks_for_redelivery(hook, monkeypatch):
    def unread(*arguments):
        raise UnreachableError("not read yet")

    monkeypatch.setattr(hook.module, "trigger_dag_run", unread)

    assert github(hook).status_code == 503
