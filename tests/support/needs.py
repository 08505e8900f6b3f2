"""Skipping tests whose programs are missing, except in CI, where that is a failure."""

import os
import shutil
import socket
from pathlib import Path

import pytest

# Where .ci/run puts the programs that come from conda-forge and npm.
TOOLS = Path(os.environ.get("SCALEWATCH_TEST_TOOLS") or Path(__file__).parents[2] / ".tools")


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}; .ci/run must install it")
    pytest.skip(reason)


def program(name):
    """The path of a program that the test cannot do without."""
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        *sorted(TOOLS.glob("*/bin")),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(
        f"{name} is not installed"
    )


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
