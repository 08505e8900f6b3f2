import logging
import time
import traceback

import pytest

from scalewatch.model.errors import UnreachableError
from scalewatch.notify.delivery import deliver, try_channels
from scalewatch.notify.message import run_markdown
from support.services import TOKEN, Answer, GitHub, GitLab
from support.story import COMMITS, OFF_BRANCH

pytestmark = pytest.mark.slow
only_github = pytest.mark.parametrize("forge", [GitHub], indirect=True)
only_gitlab = pytest.mark.parametrize("forge", [GitLab], indirect=True)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, story, monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", f"{TOKEN}\n")
    with request.param() as server:
        settings = {"token_env": "FORGE_TOKEN", "api_url": server.api_url}
        story.configure(notify={request.param.__name__.lower(): settings})
        yield server


def tell(story, run_id):
    deliver(story.store, story.study, run_id)


def pull_request(story, commit=OFF_BRANCH, **row):
    return story.run(commit, kind="pull_request", base=COMMITS[1], pull_request=7, **row)


def is_red(status):
    return status["state"] in ("failure", "failed", "error")


def test_a_clean_merge_gets_one_green_status_with_a_link(story, forge):
    run_id = story.run(COMMITS[1])
    tell(story, run_id)
    tell(story, run_id)

    (status,) = forge.statuses
    assert (status["commit"], status["state"]) == (COMMITS[1], "success")
    assert status["context"] == "scalewatch/kernels"
    assert status["description"] == "No regression found. Of 1 series: 1 unchanged."
    assert status["target_url"].endswith(f"#study=kernels&run={run_id}")
    assert not forge.comments


def test_a_run_with_a_failed_case_is_not_green(story, forge):
    tell(story, story.run(COMMITS[1], None, status="timeout"))

    assert is_red(forge.status(COMMITS[1]))
    assert forge.status(COMMITS[1])["description"].startswith("1 case failed")


def test_a_regression_is_followed_from_suspects_to_culprit_to_recovery(story, forge):
    forge.merged = {COMMITS[3]: 12}
    first = story.run(COMMITS[4])
    finding = story.find(culprits=tuple(COMMITS[2:5]))
    tell(story, first)
    assert forge.status(COMMITS[4])["description"].endswith("time +23%, by one of 3 commits")
    assert not forge.comments

    finding = story.change(finding, culprits=(COMMITS[3],))
    tell(story, story.run(COMMITS[4], kind="bisect", base=COMMITS[1]))
    assert is_red(forge.status(COMMITS[3]))
    assert forge.status(COMMITS[4])["description"].endswith(f"by {COMMITS[3][:10]}")
    assert [comment["number"] for comment in forge.comments] == [12]

    tell(story, story.run(COMMITS[4]))
    assert is_red(forge.status(COMMITS[4])), "a nightly run of the same commit cleared it"

    mended = story.run(COMMITS[5])
    story.change(finding, state="recovered", closed_by=COMMITS[5])
    tell(story, mended)
    assert forge.status(COMMITS[5])["state"] == "success"
    assert "recovered" in forge.status(COMMITS[5])["description"]
    assert forge.status(COMMITS[3])["description"].endswith(f"mended in {COMMITS[5][:10]}")
    (comment,) = forge.comments
    assert "Recovered: regression" in comment["body"]


def test_accepting_a_regression_turns_its_commit_green(story, forge):
    run_id = story.run(COMMITS[2])
    finding = story.find()
    tell(story, run_id)
    assert is_red(forge.status(COMMITS[2]))

    story.change(finding, state="accepted", reason="Needed for correctness")
    tell(story, story.run(COMMITS[3]))
    assert forge.status(COMMITS[2])["state"] == "success"


def test_a_pull_request_keeps_one_comment_among_hundreds(story, forge):
    for number in range(230):
        forge.add_comment(7, f"Remark {number}", user=5)
    first = pull_request(story)
    story.find()
    tell(story, first)
    marker, _, body = forge.comments[-1]["body"].partition("\n")
    assert body == run_markdown(story.store, story.study, first)
    assert is_red(forge.status(OFF_BRANCH))

    forge.comments[0]["body"] = imitation = f"{marker}\nAll is well"
    tell(story, pull_request(story, "e" * 40))

    assert len(forge.comments) == 231
    assert "no regression found" in forge.comments[-1]["body"]
    assert forge.comments[0]["body"] == imitation


def test_a_late_run_of_an_earlier_head_does_not_replace_the_comment(story, forge):
    earlier = pull_request(story)
    story.find()
    later = pull_request(story, "e" * 40)
    tell(story, later)
    tell(story, earlier)

    (comment,) = forge.comments
    assert f"`{later}`" in comment["body"]
    assert is_red(forge.status(OFF_BRANCH))


def test_an_answer_lost_after_the_comment_was_made_leaves_no_second_one(story, forge):
    forge.faults["POST"] = [Answer(502, "Bad Gateway", after_effect=True)]
    tell(story, pull_request(story))

    assert len(forge.comments) == 1


def test_a_comparison_leaves_the_branchs_status_alone(story, forge):
    tell(story, story.run(COMMITS[2]))
    compared = story.run(COMMITS[2], kind="compare", base=COMMITS[0])
    story.find()
    tell(story, compared)

    assert [(each["context"], is_red(each)) for each in forge.statuses] == [
        ("scalewatch/kernels", False),
        ("scalewatch/kernels/compare", True),
    ]


def test_what_an_outage_held_back_goes_out_with_a_later_run_but_not_a_running_one(
    story, forge, pauses
):
    forge.down = Answer(503, "Unavailable")
    with pytest.raises(UnreachableError, match="answered 503"):
        tell(story, pull_request(story))
    assert (len(forge.requests), pauses) == (3, [1, 5])

    forge.down = None
    story.run(COMMITS[2])
    tell(story, story.run(COMMITS[3]))

    assert [status["commit"] for status in forge.statuses] == [OFF_BRANCH, COMMITS[3]]
    assert len(forge.comments) == 1


def test_a_commit_that_the_forge_lacks_blocks_nothing(story, forge, caplog):
    forge.unknown_commits = {COMMITS[2]}
    run_id = story.run(COMMITS[2])
    story.find()
    tell(story, run_id)
    forge.requests.clear()
    tell(story, story.run(COMMITS[3]))

    assert "Left out" in caplog.text
    assert len(forge.requests) == 1


def test_a_wrong_token_is_tried_once_and_shown_nowhere(story, forge, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    for token, complaint in [("wrong-s3cret", "check that the token"), ("s3cret\nx", "malformed")]:
        monkeypatch.setenv("FORGE_TOKEN", token)
        with pytest.raises(UnreachableError, match=complaint) as raised:
            tell(story, story.run(COMMITS[1]))
        assert "s3cret" not in "".join(traceback.format_exception(raised.value))
    assert len(forge.requests) == 1
    assert "s3cret" not in caplog.text


def test_long_names_and_emoji_fit_a_status(story, forge):
    story.configure(notify=story.study.notify, publish={"url": f"https://example.org/{'p' * 250}"})
    run_id = story.run(COMMITS[2], benchmark="🐛" + "long" * 100)
    story.find()
    tell(story, run_id)

    assert forge.status(COMMITS[2])["description"].startswith("Regression in")


def test_the_set_up_can_be_tried_without_writing(story, forge):
    (line,) = try_channels(story.study)

    assert line.endswith("takes the token and has team/mylib")
    assert {method for method, _ in forge.requests} == {"GET"}


@only_github
def test_rate_limits_are_waited_for_unless_they_last_long(story, forge, pauses):
    forge.faults["POST"] = [
        Answer(403, {"message": "You have exceeded a secondary rate limit"}, {"Retry-After": "17"}),
        Answer(429, {"message": "Slow down"}, {"x-ratelimit-remaining": "12"}),
    ]
    tell(story, story.run(COMMITS[1]))
    assert (pauses, len(forge.statuses)) == ([17, 60], 1)

    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 3000)}
    forge.down = Answer(403, {"message": "API rate limit exceeded"}, spent)
    with pytest.raises(UnreachableError, match="rate limit exceeded"):
        tell(story, story.run(COMMITS[2]))
    assert pauses == [17, 60]


@only_github
def test_an_apps_token_finds_its_own_comment(story, forge):
    forge.is_app = True
    tell(story, pull_request(story))
    tell(story, pull_request(story, "e" * 40))

    assert len(forge.comments) == 1


@only_github
def test_a_moved_repository_or_a_web_page_is_not_taken_for_success(story, forge):
    forge.down = Answer(301, "", {"Location": f"{forge.url}/elsewhere"})
    with pytest.raises(UnreachableError, match="has moved"):
        tell(story, story.run(COMMITS[1]))

    forge.down = Answer(200, "<html>Sign in</html>")
    with pytest.raises(UnreachableError, match="check api_url"):
        tell(story, story.run(COMMITS[1]))


@only_gitlab
def test_a_commit_from_a_fork_gets_its_status_despite_a_conflict(story, forge):
    forge.fork_commits = {OFF_BRANCH}
    run_id = pull_request(story)
    forge.faults["POST"] = [None, Answer(409, {"message": "Another update is in progress"})]
    tell(story, run_id)

    assert forge.status(OFF_BRANCH)["ref"] == "refs/merge-requests/7/head"


@only_gitlab
@pytest.mark.parametrize("knows_skipped", [True, False])
def test_an_outage_of_the_cluster_does_not_fail_the_projects_pipeline(story, forge, knows_skipped):
    if not knows_skipped:
        forge.states = ("success", "failed")
    tell(story, story.run(COMMITS[1], None, status="failed", cause="cluster", error="no answer"))

    assert [status["state"] for status in forge.statuses] == ["skipped"] * knows_skipped
