"""A private sshd on loopback, which stands in for a login node."""

import getpass
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from support import needs
from support.jobs import wait_until


@dataclass
class LoginNode:
    """Its host is `login` in `config`, and `behind` is the same through a jump host."""

    folder: Path
    port: int
    server: subprocess.Popen | None = None

    @property
    def config(self):
        return self.folder / "ssh_config"

    @property
    def home(self):
        """$HOME in its sessions."""
        return self.folder / "home"

    def settings(self, host="login"):
        """A study's `cluster.ssh`."""
        return {"host": host, "config": str(self.config)}

    def start(self):
        command = [needs.program("sshd"), "-D", "-e", "-f", self.folder / "sshd_config"]
        with (self.folder / "sshd.log").open("a") as log:
            self.server = subprocess.Popen(command, stderr=log)
        wait_until(self._listens)

    def stop(self):
        """Drops the open connections too."""
        for child in psutil.Process(self.server.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if child.name().startswith("sshd"):
                    child.kill()
        self.server.terminate()
        self.server.wait()

    @contextmanager
    def dropped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def logins(self):
        return (self.folder / "sshd.log").read_text().count("Accepted publickey")

    def _listens(self):
        assert self.server.poll() is None, (self.folder / "sshd.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def make_key(file, passphrase=""):
    keygen = needs.program("ssh-keygen")
    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", passphrase, "-f", file], check=True)
    return Path(f"{file}.pub").read_text()


@contextmanager
def login_node(folder, slurm_conf):
    node = LoginNode(folder, needs.free_port())
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    node.home.mkdir()
    (folder / "authorized_keys").write_text(make_key(folder / "key"))
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{node.port} {make_key(folder / 'host_key')}")
    (folder / "sshd_config").write_text(f"""\
ListenAddress 127.0.0.1:{node.port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/authorized_keys
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv SLURM_CONF={slurm_conf} HOME={node.home}
""")
    node.config.write_text(f"""\
Host behind
    ProxyJump login
Host *
    HostName 127.0.0.1
    Port {node.port}
    User {getpass.getuser()}
    IdentityFile {folder}/key
    IdentitiesOnly yes
    UserKnownHostsFile {folder}/known_hosts
""")
    node.start()
    try:
        yield node
    finally:
        node.stop()


@pytest.fixture(scope="session")
def ssh(slurm, tmp_path_factory):
    """In front of the `slurm` fixture's cluster."""
    with login_node(tmp_path_factory.mktemp("login"), slurm.conf) as node:
        yield node
