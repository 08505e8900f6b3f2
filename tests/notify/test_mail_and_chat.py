import logging
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.notify.delivery import deliver, try_channels
from support.needs import free_port, program
from support.services import Answer, Slack
from support.story import COMMITS, OFF_BRANCH

pytestmark = pytest.mark.slow


class Mailbox:
    def __init__(self):
        self.mails, self.recipients, self.replies = [], [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.replies:
            return self.replies.pop(0)
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"

    @property
    def subjects(self):
        return [mail["Subject"].strip() for mail in self.mails]


@pytest.fixture
def start_smtp():
    with ExitStack() as stack:

        def start(**options):
            box, port = Mailbox(), free_port()
            server = Controller(box, "127.0.0.1", port, ready_timeout=60, **options)
            server.start()
            stack.callback(server.stop)
            box.settings = {"to": "team@example.org", "host": "127.0.0.1", "port": port}
            return box

        yield start


@pytest.fixture
def mailbox(start_smtp):
    return start_smtp()


@pytest.fixture
def chat(story, mailbox, monkeypatch):
    with Slack() as server:
        monkeypatch.setenv("CHAT_URL", server.url + server.PATH)
        story.configure(notify={"email": mailbox.settings, "slack": {"url_env": "CHAT_URL"}})
        yield server


@pytest.fixture
def certificate(tmp_path):
    path, key = tmp_path / "server.pem", tmp_path / "server.key"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", path, "-keyout", key]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path, key)
    return path, context


def tell(story):
    deliver(story.store, story.study, story.row.run_id)


def regress(story, **row):
    story.run(COMMITS[4], **row)
    return story.find()


def test_a_finding_is_told_when_found_when_bisected_and_when_it_recovers(story, mailbox, chat):
    story.run(COMMITS[1])
    tell(story)
    story.run(COMMITS[4])
    finding = story.find(culprits=tuple(COMMITS[2:5]))
    tell(story)
    tell(story)
    story.run(COMMITS[5])
    finding = story.change(finding, ratio=1.25)
    tell(story)
    finding = story.change(finding, culprits=(COMMITS[3],))
    tell(story)
    story.run(COMMITS[6])
    story.change(finding, state="recovered", closed_by=COMMITS[6])
    tell(story)
    tell(story)

    assert mailbox.subjects == [
        "[kernels] Regression in kmeans: time +23%",
        f"[kernels] Culprit found: regression in kmeans: time +25% at {COMMITS[3][:10]}",
        "[kernels] Recovered: regression in kmeans: time +25%",
    ]
    assert [text.split("\n\n")[1] for text in chat.texts] == [
        "*Regression in `kmeans`: `time` +23%*",
        "*Culprit found: regression in `kmeans`: `time` +25%*",
        "*Recovered: regression in `kmeans`: `time` +25%*",
    ]
    assert "interval +18% to +28%" in mailbox.mails[0].get_body("plain").get_content()
    assert "<table" in mailbox.mails[0].get_body("html").get_content()
    assert "index.html#study=kernels&amp;benchmark=kmeans|open>" in chat.texts[0]


def test_many_findings_make_one_message_that_slack_does_not_split(story, mailbox, chat):
    first = regress(story)
    story.add(*(replace(first, id=str(n), benchmark=f"bench-{n}") for n in range(150)))
    tell(story)

    (text,), (subject,) = chat.texts, mailbox.subjects
    assert subject.endswith(", and 150 more")
    assert "further findings in the report" in text


def test_one_huge_finding_is_cut_between_blocks(story, chat):
    story.run(COMMITS[4])
    story.find(detail=("<>&" * 100 + "\n") * 100)
    tell(story)

    (text,) = chat.texts
    assert "Culprit" in text
    assert text.count("```") % 2 == 0


def test_pull_requests_old_news_and_unwanted_kinds_are_not_sent(story, mailbox, chat):
    story.configure(notify={"email": mailbox.settings, "kinds": "regression, environment"})
    long_ago = datetime.now(UTC) - timedelta(days=90)
    story.run(OFF_BRANCH, kind="pull_request", base=COMMITS[1], pull_request=7)
    story.find()
    story.run(OFF_BRANCH)
    story.find(state="noted")
    story.find("environment", state="noted")
    story.run(COMMITS[2])
    story.find("improvement", state="noted")
    story.find(state="accepted")
    story.find(state="recovered", recorded_at=long_ago)
    tell(story)
    assert not mailbox.mails

    story.find(recorded_at=long_ago)
    tell(story)
    assert len(mailbox.mails) == 1


def test_simultaneous_deliveries_send_once(story, mailbox, chat):
    regress(story)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tell, [story] * 4))

    assert (len(mailbox.mails), len(chat.texts)) == (1, 1)


def test_passing_faults_are_retried(story, mailbox, chat, pauses):
    mailbox.replies = ["451 Greylisted"]
    chat.faults["POST"] = [Answer(429, "rate_limited", {"Retry-After": "30"})]
    regress(story)
    tell(story)

    assert (len(mailbox.mails), len(chat.texts), pauses) == (1, 1, [1, 30])


def test_one_failed_channel_stops_no_other_and_catches_up_later(story, mailbox, chat, pauses):
    mailbox.replies = ["554 Rejected"]
    regress(story)
    with pytest.raises(UnreachableError, match=r"notify\.email: .*554"):
        tell(story)
    assert (len(mailbox.mails), len(chat.texts), pauses) == (0, 1, [])

    story.run(COMMITS[5])
    tell(story)
    assert (len(mailbox.mails), len(chat.texts)) == (1, 1)


def test_the_chats_url_reaches_neither_errors_nor_logs(story, chat, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    regress(story)
    complaints = {
        f"{chat.url}/services/kept-secret": "404: no_service",
        f"http://127.0.0.1:{free_port()}/kept-secret": "refused",
        "kept-secret": "malformed",
        "http://127.0.0.1:port/kept-secret": "malformed",
        "": "CHAT_URL is not set",
    }
    for url, complaint in complaints.items():
        monkeypatch.setenv("CHAT_URL", url)
        with pytest.raises(UnreachableError, match=complaint) as raised:
            tell(story)
        assert "kept-secret" not in str(raised.value) + caplog.text


def test_names_stay_text_in_a_mails_headers_and_html(story, mailbox, chat):
    name = "größe\r\nBcc: spy@example.org =?utf-8?q?=0AX-Evil:_1?= <script>"
    story.name(COMMITS[4], "<img src=x> <!channel>")
    regress(story, benchmark=name)
    tell(story)

    (mail,) = mailbox.mails
    assert mailbox.recipients == [["team@example.org"]]
    assert not {"Bcc", "X-Evil"} & set(mail.keys())
    assert "größe Bcc: spy@example.org" in mail["Subject"]
    html = mail.get_body("html").get_content()
    assert "<script>" not in html
    assert "&lt;img src=x&gt;" in html
    assert "<!channel>" not in chat.texts[0]


def test_one_wrong_recipient_does_not_repeat_the_mail_for_the_others(story, mailbox, caplog):
    to = {"to": ["gone@example.org", "Zoë <team@example.org>"], "sender": "bench@example.org"}
    story.configure(notify={"email": mailbox.settings | to})
    regress(story)
    tell(story)
    tell(story)

    assert mailbox.recipients == [["team@example.org"]]
    assert "refused the recipient gone@example.org" in caplog.text


@pytest.mark.filterwarnings("ignore:.*(login_data|Requiring AUTH)")
@pytest.mark.parametrize("security", [None, "tls"])
def test_a_login_goes_only_over_verified_tls(story, start_smtp, certificate, monkeypatch, security):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"hunter2", handled=False)

    path, context = certificate
    tls = {"ssl_context": context, "auth_require_tls": False}
    box = start_smtp(
        authenticator=check, auth_required=True, **tls if security else {"tls_context": context}
    )
    login = {"username": "bench", "password_env": "SMTP_PASSWORD", "security": security}
    story.configure(notify={"email": box.settings | login})
    monkeypatch.setenv("SMTP_PASSWORD", "hunter2")
    regress(story)
    with pytest.raises(UnreachableError, match="certificate verify failed"):
        tell(story)

    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    tell(story)
    assert len(box.mails) == 1


def test_the_set_up_can_be_tried_before_there_is_a_finding(story, mailbox, chat):
    assert try_channels(story.study) == [
        "notify.email: sent a test to team@example.org",
        "notify.slack: sent a test",
    ]
    assert (len(mailbox.mails), len(chat.texts)) == (1, 1)

    chat.down = Answer(410, "channel_is_archived")
    with pytest.raises(InputError, match=r"notify\.slack failed: .*channel_is_archived"):
        try_channels(story.study)
