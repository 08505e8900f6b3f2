"""Why a message did not arrive, and trying again."""

from collections.abc import Callable
from time import sleep
from typing import TypeVar

from scalewatch.model.errors import UnreachableError

PAUSES = (1.0, 5.0)
"""Seconds between one try and the next."""
LONGEST_PAUSE = 60
"""A service that asks for more is left to a later delivery."""
TIMEOUT = 20

T = TypeVar("T")


class PassingFaultError(UnreachableError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class MessageRefusedError(UnreachableError):
    """A service refused a message, and will until someone mends a token or a setting."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UndeliverableError(UnreachableError):
    """This message has nowhere to go, as its commit or pull request is gone. Others may."""


def with_retries(send: Callable[[], T]) -> T:
    for pause in PAUSES:
        try:
            return send()
        except PassingFaultError as fault:
            if fault.retry_after > LONGEST_PAUSE:
                raise
            sleep(max(pause, fault.retry_after))
    return send()
