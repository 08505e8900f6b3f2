"""Slack's incoming webhooks, which Mattermost and Rocket.Chat also offer."""

import httpx

from scalewatch.model.connections import find_secret
from scalewatch.notify.faults import MessageRefusedError
from scalewatch.notify.web import request
from scalewatch.study.notify import Slack

LIMIT = 3900
"""Characters. Slack splits a text of more than 4,000, even inside a block of code."""


def post(settings: Slack, text: str) -> None:
    url = find_secret(env=settings.url_env, connection=settings.connection).strip()
    try:
        # The secret is the path. A server that complains may repeat it without the host.
        secret = httpx.URL(url).raw_path.decode().strip("/") or url
    except httpx.InvalidURL:
        raise MessageRefusedError("the webhook's URL is malformed") from None
    content = {"text": text, "unfurl_links": False}
    with httpx.Client() as client:
        request(client, "POST", url, secret=secret, name="the webhook", json=content)
