import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.airflow.webhook_events import Ignored, parse_github, parse_gitlab
from scalewatch.airflow.webhook_rules import WantedRun, decide
from scalewatch.model.errors import InputError
from scalewatch.study.study import Source, Webhook

HEAD, MERGE, SQUASH = "1a" * 20, "2b" * 20, "3c" * 20
LABEL = [{"title": "benchmark"}]


def push(ref="refs/heads/main", after=HEAD):
    return "push", {"ref": ref, "after": after, "repository": {"default_branch": "main"}}


def pull_request(action, *, label="Benchmark", sender=None, **attributes):
    pull = {
        "number": 7,
        "state": "open",
        "merged": False,
        "merge_commit_sha": MERGE,
        "head": {"sha": HEAD},
        "base": {"ref": "main"},
        "labels": [{"name": "benchmark"}],
    }
    return "pull_request", {
        "action": action,
        "pull_request": pull | attributes,
        "label": {"name": label},
        "sender": sender or {"login": "lead", "type": "User"},
        "repository": {"default_branch": "main"},
    }


def merge_request(action, before=None, after=None, **attributes):
    request = {
        "action": action,
        "iid": 7,
        "state": "opened",
        "target_branch": "main",
        "last_commit": {"id": HEAD},
        "merge_commit_sha": None,
    }
    return None, {
        "object_kind": "merge_request",
        "object_attributes": request | attributes,
        "labels": LABEL,
        "changes": {} if after is None else {"labels": {"previous": before, "current": after}},
        "project": {"default_branch": "main"},
        "user": {"username": "lead"},
    }


def decision(delivery, branch=None, **webhook):
    kind, payload = delivery
    body = json.dumps(payload).encode()
    event = parse_github(kind, body) if kind else parse_gitlab(body)
    source = Source(repository="https://forge.example.org/team/mylib", branch=branch)
    return decide(event, source, Webhook(secret_env="SECRET", **webhook))


@pytest.mark.parametrize(
    ("delivery", "run"),
    [
        (push(), WantedRun(HEAD)),
        (pull_request("closed", merged=True, state="closed"), WantedRun(MERGE)),
        (pull_request("labeled"), WantedRun(HEAD, 7)),
        (
            merge_request("merge", merge_commit_sha=MERGE, squash_commit_sha=SQUASH),
            WantedRun(MERGE),
        ),
        (merge_request("merge", squash_commit_sha=SQUASH), WantedRun(SQUASH)),
        (merge_request("merge", squash=False), WantedRun(HEAD)),
        (merge_request("update", [], LABEL), WantedRun(HEAD, 7)),
        (merge_request("open", None, LABEL), WantedRun(HEAD, 7)),
    ],
)
def test_a_merge_or_a_label_starts_a_run_of_the_right_commit(delivery, run):
    assert decision(delivery) == run


@pytest.mark.parametrize(
    ("delivery", "reason"),
    [
        (push("refs/tags/main"), "is a tag"),
        (push(after="0" * 40), "was deleted"),
        (push("refs/heads/feature/main"), "follows branch main, not feature/main"),
        (push("refs/notes/commits"), "is not a branch"),
        (("push", {"ref": "refs/heads/main", "after": HEAD}), "set source.branch"),
        (("issues", {}), "not issues"),
        ((None, {"object_kind": "pipeline"}), "not pipeline"),
        (pull_request("closed", state="closed"), "without being merged"),
        (pull_request("synchronize"), "neither merged nor given a label"),
        (pull_request("opened"), "neither merged nor given a label"),
        (pull_request("unlabeled"), "neither merged nor given a label"),
        (pull_request("labeled", label="bug"), 'only adding the label "benchmark"'),
        (pull_request("labeled", state="closed", merged=True), "no longer open"),
        (pull_request("labeled", base={"ref": "stable"}), "not stable"),
        (pull_request("labeled", sender={"login": "labeler[bot]", "type": "Bot"}), "is a bot"),
        (merge_request("close", state="closed"), "without being merged"),
        (merge_request("merge"), "its push event counts"),
        (merge_request("merge", squash=True), "its push event counts"),
        (merge_request("update"), "neither merged nor given a label"),
        (merge_request("update", LABEL, []), "neither merged nor given a label"),
        (merge_request("update", [], LABEL, oldrev=MERGE), "neither merged nor given a label"),
        (merge_request("update", LABEL, [*LABEL, {"title": "bug"}]), "only adding the label"),
        (merge_request("update", [], LABEL, state="merged"), "no longer open"),
    ],
)
def test_other_events_start_nothing_and_say_why(delivery, reason):
    assert reason in decision(delivery).reason


def test_the_studys_branch_counts_over_the_repositorys_default():
    assert decision(push("refs/heads/develop"), "develop") == WantedRun(HEAD)
    assert isinstance(decision(push(), "develop"), Ignored)


def test_a_study_can_limit_whose_label_counts():
    for delivery in (pull_request("labeled"), merge_request("update", [], LABEL)):
        assert decision(delivery, maintainers="@Lead") == WantedRun(HEAD, 7)
        assert "not in webhook.maintainers" in decision(delivery, maintainers="other").reason


@pytest.mark.parametrize(
    ("user", "is_bot"),
    [
        ("project_12_bot_4ffca233d8298ea1", True),
        ("group_9_bot3", True),
        ("service_account_group_345_6018816a", True),
        ("GitLab-Security-Bot", True),
        ("talbot", False),
        ("botond", False),
    ],
)
def test_gitlabs_bots_are_known_by_their_names(user, is_bot):
    _, payload = merge_request("update", [], LABEL)
    delivery = None, payload | {"user": {"username": user}}

    assert isinstance(decision(delivery), Ignored) == is_bot
    assert decision(delivery, maintainers=user) == WantedRun(HEAD, 7)


def test_a_pull_requests_run_is_apart_from_that_of_its_fast_forward():
    assert WantedRun(HEAD, 7).id != WantedRun(HEAD).id
    assert WantedRun(HEAD, 7).conf == {"commit": HEAD, "webhook": True, "pull_request": 7}


@pytest.mark.parametrize("commit", [HEAD[:7], f"{HEAD}\n", "--all", f"{HEAD}~1", None, 5])
def test_the_commit_must_be_a_full_hash(commit):
    for delivery in (
        push(after=commit),
        pull_request("labeled", head={"sha": commit}),
        pull_request("closed", merged=True, merge_commit_sha=commit),
    ):
        with pytest.raises(InputError, match="in the payload"):
            decision(delivery)


@given(st.data())
def test_a_payload_with_any_value_in_any_place_is_decided_or_refused(data):
    deliveries = [push(), pull_request("labeled"), merge_request("update", [], list(LABEL))]
    kind, payload = data.draw(st.sampled_from(deliveries))
    place = payload
    key = data.draw(st.sampled_from(sorted(place)))
    while isinstance(place[key], dict) and data.draw(st.booleans()):
        place = place[key]
        key = data.draw(st.sampled_from(sorted(place)))
    place[key] = data.draw(st.sampled_from([None, True, -1, 1.5, "", "x", [], [1], {}]))

    with contextlib.suppress(InputError):
        decided = decision((kind, payload))
        assert isinstance(decided, Ignored) or decided.commit == HEAD
