"""From real commits and launches to what the services receive."""

import pytest

from scalewatch.notify.delivery import deliver
from scalewatch.store.store import Store
from scalewatch.study.file import load_study
from scalewatch.workflow.jobs import build
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.judge import conclude, confirm, detect
from scalewatch.workflow.measure import collect
from scalewatch.workflow.measure import stages as measure
from scalewatch.workflow.runs import plan
from support.runs import open_run
from support.services import TOKEN, Answer, GitHub, Slack

pytestmark = pytest.mark.slow


@pytest.fixture
def services(library, monkeypatch):
    with GitHub() as forge, Slack() as chat:
        monkeypatch.setenv("FORGE", TOKEN)
        monkeypatch.setenv("CHAT", chat.url + chat.PATH)
        github = {"token_env": "FORGE", "api_url": forge.api_url, "repository": "team/mylib"}
        library.study["notify"] = {"github": github, "slack": {"url_env": "CHAT"}}
        yield forge, chat


def test_a_regression_is_told_narrowed_and_taken_back(library, services):
    forge, chat = services
    library.with_history()
    library.commit()
    culprit = library.commit("solve=2", subject="Copy the matrix")
    head = library.commit("solve=2")
    forge.merged = {culprit: 12}

    chat.down = Answer(500, "rollup_error")
    failed = library.run()
    assert (failed.code, chat.texts) == (1, [])
    assert "notify.slack: the webhook answered 500" in failed.err
    assert forge.status(head)["state"] == "failure"

    chat.down = None
    printed = library.scalewatch("message", library.file, "--send").out
    assert "- Culprit: one of 3 commits" in printed
    assert "`1.00, 1.00, 1.00, 1.00, 1.00, 2.00" in printed

    library.command("bisect", "HEAD~3", "HEAD")
    assert f"- Culprit: `{culprit[:10]}` `Copy the matrix`" in forge.comments[0]["body"]

    mended = library.commit()
    assert library.run().code == 0
    assert forge.status(mended)["state"] == "success"
    assert [text.split("\n\n")[1] for text in chat.texts] == [
        "*Regression in `solve`: `time` 2.0x*",
        "*Culprit found: regression in `solve`: `time` 2.0x*",
        "*Recovered: regression in `solve`: `time` 2.0x*",
    ]


def test_a_pull_request_hears_of_its_own_regression_and_nobody_else_does(library, services, home):

    forge, chat = services
    base = library.commit()
    library.repository.switch("feature", base)
    head = library.commit("solve=1.5")
    library.repository.open_pull_request(7, head)
    library.repository.switch("main")
    run = open_run(home, load_study(library.save()), "pull", commit=head, pull_request=7)
    drive([build.build(run)])
    drive([measure.measure(run, job.key) for job in plan.plan(run)])
    collect.collect(run)
    drive([confirm.confirm(run, job.key) for job in detect.detect(run)])
    conclude.conclude(run)

    deliver(Store(home), run.study, run.id)

    (comment,) = forge.comments
    assert "Regression in `solve`: `time` +50%" in comment["body"]
    assert comment["body"].endswith(library.scalewatch("message", library.file).out)
    assert (forge.status(head)["state"], chat.texts) == ("failure", [])


def test_message_explains_when_there_is_nothing_to_show(library):
    library.commit()
    no_run = library.scalewatch("message", library.save())
    no_channel = library.scalewatch("message", library.file, "--test")

    assert (no_run.code, no_channel.code) == (2, 2)
    assert "has no judged run yet" in no_run.err
    assert "has no channels" in no_channel.err
