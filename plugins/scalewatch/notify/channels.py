"""The places where people are told, each with its own record of what it has heard."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import httpx

from scalewatch.model.connections import find_secret
from scalewatch.model.errors import InputError
from scalewatch.model.names import digest
from scalewatch.model.records import Finding
from scalewatch.model.wording import short
from scalewatch.notify import mail, slack
from scalewatch.notify.faults import with_retries
from scalewatch.notify.forge_updates import ForgeUpdates
from scalewatch.notify.forges import APIS, ForgeApi
from scalewatch.notify.ledger import Ledger, finding_entry
from scalewatch.notify.markup import Markdown, Markup, SlackMarkup
from scalewatch.notify.message import MARKDOWN_LIMIT, findings_message, worst_first
from scalewatch.results.finding_words import headline
from scalewatch.results.study import StudyResults
from scalewatch.study.notify import Email, Forge, Slack
from scalewatch.study.study import Study


class Channel(Protocol):
    @property
    def name(self) -> str:
        """Returns its key in the `notify` section."""

    def catch_up(self, results: StudyResults, ledger: Ledger) -> None:
        """Send what it has not heard yet."""

    def try_out(self, study: Study) -> str:
        """Check the set-up, and say what was done."""


def channels_of(study: Study) -> Iterator[Channel]:
    yield from forge_channels(study)
    if notify := study.notify:
        if notify.email:
            yield EmailChannel("email", notify.email)
        if notify.slack:
            yield SlackChannel("slack", notify.slack)


def forge_channels(study: Study) -> list["ForgeChannel"]:
    forges = study.notify.forges if study.notify else {}
    return [ForgeChannel(name, settings, APIS[name]) for name, settings in forges.items()]


@dataclass(frozen=True)
class ForgeChannel:
    name: str
    settings: Forge
    api: type[ForgeApi]

    def catch_up(self, results: StudyResults, ledger: Ledger) -> None:
        with self.connect(results.study) as api:
            ForgeUpdates(results, ledger, self.name, api).send()

    def try_out(self, study: Study) -> str:
        with self.connect(study) as api:
            api.read_project()
        return f"{api.project.api_url} takes the token and has {api.project.path}"

    @contextmanager
    def connect(self, study: Study) -> Iterator[ForgeApi]:
        try:
            project = self.settings.project(study.source.repository if study.source else None)
        except ValueError as error:
            raise InputError(str(error)) from None
        token = find_secret(env=self.settings.token_env, connection=self.settings.connection)
        with httpx.Client() as client:
            yield self.api(client, project, token.strip())


@dataclass(frozen=True)
class EmailChannel:
    name: str
    settings: Email

    def catch_up(self, results: StudyResults, ledger: Ledger) -> None:
        news = _News.of(results, ledger, self.name)
        if news.findings:
            text = news.text(Markdown(), MARKDOWN_LIMIT)
            letter = mail.compose(self.settings, news.subject, text, news.identity)
            with_retries(partial(mail.send, self.settings, letter))
            ledger.record(self.name, news.entries)

    def try_out(self, study: Study) -> str:
        subject, text = f"[{study.name}] Test of scalewatch", _trial(study, Markdown())
        mail.send(self.settings, mail.compose(self.settings, subject, text, os.urandom(12).hex()))
        return f"sent a test to {', '.join(self.settings.to)}"


@dataclass(frozen=True)
class SlackChannel:
    name: str
    settings: Slack

    def catch_up(self, results: StudyResults, ledger: Ledger) -> None:
        news = _News.of(results, ledger, self.name)
        if news.findings:
            with_retries(partial(slack.post, self.settings, news.text(SlackMarkup(), slack.LIMIT)))
            ledger.record(self.name, news.entries)

    def try_out(self, study: Study) -> str:
        slack.post(self.settings, _trial(study, SlackMarkup()))
        return "sent a test"


@dataclass(frozen=True)
class _News:
    """What one message tells, all at once: a commit that slows ten benchmarks is one event."""

    results: StudyResults
    findings: list[Finding]
    narrowed: set[str]
    """The ids of those that the channel has heard of with other culprits."""

    @classmethod
    def of(cls, results: StudyResults, ledger: Ledger, channel: str) -> "_News":
        kinds = results.study.notify.kinds if results.study.notify else ()
        findings = [
            finding
            for finding in results.branch_findings
            if finding.kind in kinds
            and finding.state not in ("accepted", "retired")
            and ledger.is_news(channel, finding)
        ]
        narrowed = {each.id for each in findings if ledger.knows_as_open(channel, each)}
        return cls(results, worst_first(findings), narrowed)

    @property
    def entries(self) -> dict[str, str]:
        return dict(map(finding_entry, self.findings))

    @property
    def identity(self) -> str:
        return digest(self.entries, [finding.recorded_at for finding in self.findings], length=24)

    @property
    def subject(self) -> str:
        worst, *others = self.findings
        text = f"[{self.results.study.name}] {headline(worst, narrowed=worst.id in self.narrowed)}"
        if len(worst.culprits) == 1 and worst.state != "recovered":
            text += f" at {short(worst.culprits[0])}"
        return text + (f", and {len(others):,} more" if others else "")

    def text(self, markup: Markup, limit: int) -> str:
        title = markup.heading(f"scalewatch: {markup.literal(self.results.study.name)}", 1)
        room = limit - len(title)
        body = findings_message(self.results, self.findings, markup, room, self.narrowed)
        return f"{title}\n\n{body}\n"


def _trial(study: Study, markup: Markup) -> str:
    return f"This is a test. The findings of {markup.literal(study.name)} will come here."
