"""HTTP requests whose failures are sorted by kind and show no secret."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from scalewatch.notify import faults
from scalewatch.notify.faults import MessageRefusedError, PassingFaultError
from scalewatch.notify.markup import one_line


def request(
    client: httpx.Client, method: str, url: str, *, secret: str, name: str, **content: Any
) -> httpx.Response:
    """Sends a request, following no redirects. `name` stands for it in errors."""
    try:
        with _unlogged(secret):
            response = client.request(method, url, timeout=faults.TIMEOUT, **content)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
        raise MessageRefusedError(f"{name}: the URL is malformed") from None
    except httpx.HTTPError as error:
        cause = str(error).replace(secret, "***") or type(error).__name__
        raise PassingFaultError(f"{name}: {cause}") from None
    if response.is_success:
        return response
    status = response.status_code
    answer = f"{name} answered {status}: {one_line(response.text.replace(secret, '***'), 300)}"
    if status == 429 or (status == 403 and _is_rate_limit(response)):
        raise PassingFaultError(answer, _seconds_to_wait(response.headers))
    # GitLab answers 409 while another status of the commit is being written.
    if status >= 500 or status in (408, 409):
        raise PassingFaultError(answer, _retry_after(response.headers) or 0)
    if 300 <= status < 400:
        raise MessageRefusedError(
            f"{name} has moved ({status}); give the study its new address", status
        )
    raise MessageRefusedError(answer, status)


def _is_rate_limit(response: httpx.Response) -> bool:
    return (
        "retry-after" in response.headers
        or response.headers.get("x-ratelimit-remaining") == "0"
        or "rate limit" in response.text.lower()
    )


def _seconds_to_wait(headers: Mapping[str, str]) -> float:
    if (seconds := _retry_after(headers)) is not None:
        return seconds
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return int(reset) - time.time()
    # GitHub asks for a minute where it names no time.
    return 60 if "x-ratelimit-remaining" in headers else 0


def _retry_after(headers: Mapping[str, str]) -> float | None:
    text = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return None


@contextmanager
def _unlogged(secret: str) -> Iterator[None]:
    """Keeps a secret out of httpx's log of URLs, since a chat's webhook URL is one."""

    def is_harmless(record: logging.LogRecord) -> bool:
        return secret not in record.getMessage()

    logger = logging.getLogger("httpx")
    logger.addFilter(is_harmless)
    try:
        yield
    finally:
        logger.removeFilter(is_harmless)
