"""A trigger must not end while its log lines are still on their way."""

import asyncio
import socket
import sys

import pytest
import structlog
from airflow.sdk._shared.logging.structlog import LoggerFactory

from scalewatch.airflow import log_channel


def log_to(monkeypatch, output):
    factory = LoggerFactory(structlog.BytesLogger, io=output)
    monkeypatch.setattr(structlog, "get_config", lambda: {"logger_factory": factory})


@pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux tells what a socket's peer has read"
)
def test_it_waits_until_the_last_line_has_been_read(monkeypatch):
    async def read_late(reader):
        drained = asyncio.create_task(log_channel.drain())
        await asyncio.sleep(0.1)
        waited = not drained.done()
        reader.recv(100)
        await asyncio.wait_for(drained, log_channel._LONGEST_WAIT / 2)
        return waited

    writer, reader = socket.socketpair()
    with writer, reader:
        log_to(monkeypatch, writer)
        writer.send(b"the last line\n")
        assert asyncio.run(read_late(reader))


def test_a_log_that_is_no_socket_has_nothing_to_wait_for(monkeypatch, tmp_path):
    with (tmp_path / "log").open("wb") as file:
        for output in (file, None):
            log_to(monkeypatch, output)
            assert not log_channel._has_unread_lines()
