"""A real Slurm cluster of four nodes on this machine, started once for all tests that ask."""

import getpass
import os
import random
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import needs

SANDBOX = Path(__file__).with_name("slurm-sandbox")
NODES = 4
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "ss")
# The nodes share this machine's cores, where ranks that spin starve each other.
ENVIRONMENT = {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}


@dataclass(frozen=True)
class Sandbox:
    """Partition `main` has n1 to n4, with 4 cores each and 60 minutes. n1 and n2 have 2 GPUs."""

    folder: Path

    @property
    def conf(self):
        return self.folder / "slurm.conf"

    def cluster(self, **settings):
        """A study's `cluster` section."""
        return {"scheduler": "slurm", "env": ENVIRONMENT, **settings}

    def run(self, *command):
        environment = os.environ | {"SLURM_CONF": str(self.conf)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jobs(self, home, states="all"):
        """(id, name, state) of the home's jobs, including those that ended in the last minutes."""
        listing = self.run("squeue", "--noheader", f"--states={states}", "--format=%i %j %T")
        rows = [tuple(line.split()) for line in listing.splitlines()]
        return sorted(row for row in rows if row[1].startswith(home.job_prefix))

    def active_jobs(self, home):
        return self.jobs(home, "pending,running")

    def stop(self, daemon):
        self.run(SANDBOX, "stop", self.folder, daemon)

    def start(self, daemon):
        self.run(SANDBOX, "start", self.folder, daemon)

    def forget_jobs(self):
        """As Slurm does some minutes after their end. Only for a sandbox of your own."""
        last = max(map(int, self.run("squeue", "-h", "--states=all", "--format=%i").split()))
        with self.without("slurmctld"):
            for file in (self.folder / "state").glob("job_state*"):
                file.unlink()
            with self.conf.open("a") as conf:
                conf.write(f"FirstJobId={last + 1}\n")
        self.run("squeue")

    def sql(self, statements):
        address = f"--socket={self.folder}/run/mariadb.sock"
        login = ("--no-defaults", address, f"--user={getpass.getuser()}")
        self.run("mariadb", *login, "--execute", statements, "slurm_acct_db")

    @contextmanager
    def without(self, daemon):
        """slurmctld, slurmdbd, n1, n2, ..."""
        self.stop(daemon)
        try:
            yield
        finally:
            self.start(daemon)


def free_ports(count):
    """The first of several in a row, below those that the kernel hands out."""
    while True:
        first = random.SystemRandom().randrange(17000, 32000)
        try:
            with ExitStack() as stack:
                for port in range(first, first + count):
                    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
        except OSError:
            continue
        return first


@contextmanager
def sandbox(*options):
    accounts = {"--accounting", "--site"}.intersection(options)
    for program in PROGRAMS + (("slurmdbd", "mariadbd") if accounts else ()):
        needs.program(program)
    # Not under tmp_path: a socket's path must be short.
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
    environment = os.environ | {"SLURM_SANDBOX_PORT": str(free_ports(NODES + 3))}
    subprocess.run([SANDBOX, "up", folder, str(NODES), *options], env=environment, check=True)
    try:
        yield Sandbox(folder)
    finally:
        subprocess.run([SANDBOX, "down", folder], check=True)
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def slurm():
    """Sets SLURM_CONF. Accounting is off, as at some sites."""
    with sandbox() as started, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(started.conf))
        yield started


@pytest.fixture(scope="session")
def _site():
    with sandbox("--site") as started:
        yield started


@pytest.fixture
def site(_site, monkeypatch):
    """A Slurm with a computing centre's rules, which the head of slurm-sandbox lists."""
    monkeypatch.setenv("SLURM_CONF", str(_site.conf))
    return _site
