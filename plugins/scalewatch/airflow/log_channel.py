"""The socket over which a trigger's log lines reach the process that writes its log file."""

import asyncio
import fcntl
import termios
import time

import structlog

_LONGEST_WAIT = 30.0


async def drain() -> None:
    """Airflow closes a trigger's log when it ends, and leaves out the lines still on their way."""
    give_up = time.monotonic() + _LONGEST_WAIT
    while _has_unread_lines() and time.monotonic() < give_up:
        await asyncio.sleep(0.02)


def _has_unread_lines() -> bool:
    try:
        channel = structlog.get_config()["logger_factory"].io
        return any(fcntl.ioctl(channel, termios.TIOCOUTQ, bytes(4)))
    except (AttributeError, OSError, TypeError, ValueError):
        return False  # No socket, as under dag.test(), or a system that cannot tell.
