import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from scalewatch.model.home import Home

pytest_plugins = [
    "support.hardware",
    "support.jobs",
    "support.dependent",
    "support.gated",
    "support.kube",
    "support.library",
    "support.served",
    "support.simulated",
    "support.slurm",
    "support.ssh",
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# The tests find this environment's mpiexec and scalewatch without its being activated.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

# Tests run side by side, and none goes by a timing.
os.environ["SCALEWATCH_TURNS"] = "home"

# A shell's background job ignores SIGINT, and so would the processes that tests stop with it.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the user's own home."""
    monkeypatch.setenv("SCALEWATCH_HOME", str(tmp_path / "home"))
    return Home.find()
