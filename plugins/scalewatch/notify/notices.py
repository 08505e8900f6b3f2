"""Messages about scalewatch's own troubles, for the people who run a study."""

import os
from functools import partial
from textwrap import wrap

from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.notify import mail, slack
from scalewatch.notify.faults import with_retries
from scalewatch.notify.markup import Markdown, Markup, SlackMarkup
from scalewatch.study.study import Study


def send_notice(study: Study, subject: str, text: str) -> list[str]:
    """Sends it by e-mail and to Slack, where the study has them. Returns what went wrong."""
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
