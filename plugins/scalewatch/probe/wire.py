"""Connections between the processes of one job. Both ends must know its key."""

from __future__ import annotations

import socket
import sys
import time
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge

_RETRY_SECONDS = 0.05


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=1024)


def free_ports(host: str) -> tuple[int, int]:
    with listen(host, 0) as one, listen(host, 0) as other:
        return one.getsockname()[1], other.getsockname()[1]


def accept(listener: socket.socket, key: str) -> Connection:
    """Accepts the next caller that knows the key."""
    while True:
        connection = _wrap(listener.accept()[0])
        try:
            deliver_challenge(connection, key.encode())
            answer_challenge(connection, key.encode())
        except (AuthenticationError, EOFError, OSError):
            connection.close()
        else:
            return connection


def dial(host: str, port: int, key: str) -> Connection:
    """Connects once the host has a name and listens. The callers' time limits bound the wait."""
    pause = _RETRY_SECONDS
    while True:
        try:
            connection = _wrap(socket.create_connection((host, port), timeout=10))
            answer_challenge(connection, key.encode())
            deliver_challenge(connection, key.encode())
        except (EOFError, OSError):
            time.sleep(pause)
            pause = min(1.5 * pause, 1)
        else:
            return connection


def _wrap(link: socket.socket) -> Connection:
    link.setblocking(True)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A node that dies closes nothing. This notices within a minute.
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 15)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 5)
    return Connection(link.detach())
