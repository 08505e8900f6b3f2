"""Telling each of a study's channels what it has not heard yet."""

import os
from functools import partial
from textwrap import wrap

from scalewatch.history.merges import MergeConflictError
from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.model.names import file_name
from scalewatch.notify import mail, slack
from scalewatch.notify.channels import channels_of, forge_channels
from scalewatch.notify.faults import with_retries
from scalewatch.notify.forge_updates import ForgeUpdates
from scalewatch.notify.ledger import Ledger
from scalewatch.notify.markup import Markdown, Markup, SlackMarkup
from scalewatch.probe.locks import locked
from scalewatch.results.masked_store import MaskedStore
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.study import Study


def deliver(store: Store, study: Study, run_id: str) -> None:
    """Tells each channel of a concluded run, and of what earlier calls could not send.

    Raises UnreachableError, after trying every channel, if something is still owed.
    """
    if study.notify is None:
        return
    problems = []
    # Not the store's lock, which other runs need while a service keeps this one waiting.
    with locked(store.home.path / "notify" / f"{file_name(study.name)}.lock"):
        results = StudyResults(MaskedStore(store.home, study), study)
        ledger = Ledger(store, study.name)
        if study.notify.forges:
            ledger.queue(run_id)
        for channel in channels_of(study):
            try:
                channel.catch_up(results, ledger)
            except (UnreachableError, InputError) as error:
                problems.append(f"notify.{channel.name}: {error}")
    if problems:
        kept = "The results are stored. The next run, or `scalewatch message --send`, tries again"
        raise UnreachableError("\n".join([*problems, kept]))


def deliver_conflict(store: Store, study: Study, number: int, conflict: MergeConflictError) -> None:
    """Tells a pull request that it cannot be merged for measuring."""
    results, ledger = StudyResults(store, study), Ledger(store, study.name)
    for channel in forge_channels(study):
        with channel.connect(study) as api:
            updates = ForgeUpdates(results, ledger, channel.name, api)
            updates.tell_of_conflict(number, conflict)


def deliver_trouble(study: Study, subject: str, text: str) -> list[str]:
    """Tells of scalewatch's own trouble, by e-mail and in Slack. Returns what went wrong."""
    title = f"[{study.name}] {subject}"

    def written(markup: Markup) -> str:
        return f"{markup.literal(title)}\n\n{markup.quote(wrap(text, 90))}\n"

    senders = []
    if study.notify and (email := study.notify.email):
        letter = mail.compose(email, title, written(Markdown()), os.urandom(12).hex())
        senders.append(partial(mail.send, email, letter))
    if study.notify and study.notify.slack:
        senders.append(partial(slack.post, study.notify.slack, written(SlackMarkup())))
    problems = []
    for send in senders:
        try:
            with_retries(send)
        except (UnreachableError, InputError) as error:
            problems.append(str(error))
    return problems


def try_channels(study: Study) -> list[str]:
    """Tries each channel and returns a line for each. If one fails, an InputError holds them."""
    lines, failed = [], False
    for channel in channels_of(study):
        try:
            lines.append(f"notify.{channel.name}: {channel.try_out(study)}")
        except (UnreachableError, InputError) as error:
            lines.insert(0, f"notify.{channel.name} failed: {error}")
            failed = True
    if not lines:
        raise InputError(f"study {study.name} has no channels; add `notify` to its file")
    if failed:
        raise InputError("\n".join(lines))
    return lines
