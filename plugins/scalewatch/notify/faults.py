"""Why a message did not arrive, and trying again."""

from collections.abc import Callable
from time import sleep
from typing import TypeVar

from scalewatch.model.errors import UnreachableError

_TRIES = 3
_GROWTH = 5.0
"""Of the pause between tries, which begins at a second."""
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
    """Tries again after a passing fault, and waits as long as the service asks."""
    from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

    def may_pass_soon(error: BaseException) -> bool:
        return isinstance(error, PassingFaultError) and error.retry_after <= LONGEST_PAUSE

    def pause(state: RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
        return max(asked, _GROWTH ** (state.attempt_number - 1))

    stop, retry = stop_after_attempt(_TRIES), retry_if_exception(may_pass_soon)
    return Retrying(sleep, stop, pause, retry, reraise=True)(send)
