"""A shell on the login node, through the `ssh` program and so the user's own configuration."""

import os
import re
import shlex
import stat
import subprocess
import tempfile
from collections.abc import Collection
from functools import cache
from pathlib import Path

from scalewatch.clusters.denials import Denial
from scalewatch.clusters.environment import without_our_secrets
from scalewatch.clusters.settings import Ssh
from scalewatch.clusters.shell import BASH, TIMEOUT_SECONDS, Reply, exchange
from scalewatch.model.connections import Connection, find_connection
from scalewatch.model.errors import ClusterError, LoginDeniedError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.probe.files import write_atomically

_SSH_FAILED = 255
_OPTIONS = {
    "ConnectTimeout": "20",
    "ServerAliveInterval": "15",
    "ServerAliveCountMax": "4",
    "RequestTTY": "no",
    "RemoteCommand": "none",
    "ClearAllForwardings": "yes",
    # Measured code runs at the far end, and must not borrow the user's keys.
    "ForwardAgent": "no",
    "ForwardX11": "no",
}
# Failures that another try would not mend, and that the host holds against us.
_DENIALS = {
    r"REMOTE HOST IDENTIFICATION HAS CHANGED": (
        "its host key has changed; confirm the new one with the site, then update known_hosts"
    ),
    r"Host key verification failed": (
        "its host key is not known; log in once by hand, or set host_key in the connection's extra"
    ),
    r"Permission denied|Too many authentication failures": (
        "the login was denied; it must work without a prompt, by a key or an open multiplexer"
    ),
}
_CREDENTIAL_FILES = re.compile(r"^(?:identity|certificate|userknownhosts)file (.*)", re.MULTILINE)
_MISTAKES = {
    r"Name or service not known|nodename nor servname": "check the name in cluster.ssh",
    r"Bad configuration option|Bad owner or permissions|Can't open user config": (
        "mend the SSH configuration"
    ),
}


class SshShell:
    def __init__(self, settings: Ssh) -> None:
        self._settings = settings

    def run(
        self,
        script: str,
        *,
        data: bytes = b"",
        secret_names: Collection[str] = (),
        timeout: float = TIMEOUT_SECONDS,
    ) -> Reply:
        # ssh keeps the rest, which an agent or a ProxyCommand may need. It sends on none of it.
        environment = {k: v for k, v in without_our_secrets().items() if k not in secret_names}
        settings = self._settings
        connection = find_connection(settings.connection) if settings.connection else Connection()
        host = settings.host or connection.host
        if not host:
            raise ClusterError(f'the Airflow connection "{settings.connection}" has no host')
        ssh = ("ssh", "-F", str(settings.config)) if settings.config else ("ssh",)
        denial = Denial.of(Home.find(), settings)
        if denied := denial.read():
            if denied[1] == _state_of_credentials(ssh, host, connection):
                raise LoginDeniedError(denied[0])
            denial.lift()
        with tempfile.TemporaryDirectory(dir=_private_folder()) as keys:
            options = _OPTIONS | _credentials(connection, Path(keys), environment)
            if not _multiplexes(ssh, host):
                options |= _multiplexing(digest(settings.model_dump(), connection.extra))
            flags = [f"-o{name}={value}" for name, value in options.items()]
            command = [*ssh, *flags, "--", host, shlex.join(BASH)]
            reply = exchange(command, script, data, environment, timeout)
        if reply.code != _SSH_FAILED:
            denial.end()
            return reply
        failure = _failure(ssh, host, reply)
        if isinstance(failure, LoginDeniedError):
            denial.note(str(failure), _state_of_credentials(ssh, host, connection))
        raise failure


def _failure(ssh: tuple[str, ...], host: str, reply: Reply) -> ClusterError | UnreachableError:
    for symptom, remedy in (_DENIALS | _MISTAKES).items():
        if re.search(symptom, reply.errors):
            text = f"cannot log in to {host}: {remedy} ({reply.complaint})"
            if symptom in _MISTAKES:
                return ClusterError(text)
            return LoginDeniedError(
                f"{text}. No further login is tried, lest the site ban this machine. Renew the "
                f"key, or open the multiplexer with `{shlex.join([*ssh, host])}`, and waiting jobs "
                "go on. After any other remedy, run `scalewatch doctor` on the study"
            )
    return UnreachableError(f"cannot reach {host}: {reply.complaint}")


def _state_of_credentials(ssh: tuple[str, ...], host: str, connection: Connection) -> str:
    """Digests all that changes on this machine when the user logs in again. No host is called."""
    settings = _said([*ssh, "-G", "--", host])
    files = [file for line in _CREDENTIAL_FILES.findall(settings) for file in (line, *line.split())]
    files.append(connection.extra.get("key_file", ""))
    paths = [Path(file + end).expanduser() for file in files if file for end in ("", "-cert.pub")]
    return digest(
        settings,
        vars(connection),
        [path.stat().st_mtime_ns for path in paths if os.access(path, os.R_OK)],
        _said([*ssh, "-O", "check", "--", host]),
        _said(["ssh-add", "-L"]),
        _said(["klist"]),
    )


def _said(command: list[str]) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).decode(errors="replace")


def _credentials(connection: Connection, keys: Path, environment: dict[str, str]) -> dict[str, str]:
    """Options for the fields that Airflow's own SSH provider reads. `keys` lasts for one call."""
    extra = connection.extra
    options = {"BatchMode": "yes"}
    if connection.host:
        options["StrictHostKeyChecking"] = "yes"
    if connection.port:
        options["Port"] = str(connection.port)
    if connection.login:
        options["User"] = _quoted(connection.login)
    if key := extra.get("private_key"):
        # Forms drop the last newline and add carriage returns, and ssh accepts neither.
        write_atomically(keys / "key", key.replace("\r", "").strip() + "\n", mode=0o600)
        options["IdentityFile"] = _quoted(keys / "key")
    elif file := extra.get("key_file"):
        options["IdentityFile"] = _quoted(file)
    if host_key := extra.get("host_key", "").strip():
        typed = host_key if " " in host_key else f"ssh-rsa {host_key}"
        write_atomically(keys / "known_hosts", f"* {typed}\n")
        options["UserKnownHostsFile"] = _quoted(keys / "known_hosts")
    if password := extra.get("private_key_passphrase") or connection.password:
        write_atomically(keys / "password", password + "\n", mode=0o600)
        answer = f"#!/bin/sh\nexec cat {shlex.quote(str(keys / 'password'))}\n"
        write_atomically(keys / "askpass", answer, mode=0o700)
        environment.update(SSH_ASKPASS=str(keys / "askpass"), SSH_ASKPASS_REQUIRE="force")
        options |= {"BatchMode": "no", "NumberOfPasswordPrompts": "1"}
        options["StrictHostKeyChecking"] = "yes"
    return options


def _quoted(value: object) -> str:
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


@cache
def _multiplexes(ssh: tuple[str, ...], host: str) -> bool:
    """Whether the user's configuration shares connections.

    Sites with a second factor rely on a multiplexer that the user has opened by hand.
    """
    try:
        settings = subprocess.run([*ssh, "-G", "--", host], capture_output=True).stdout
    except FileNotFoundError:
        raise ClusterError("ssh is not installed, or not on PATH") from None
    return b"\ncontrolpath " in settings


def _multiplexing(identity: str) -> dict[str, str]:
    path = _private_folder() / f"{identity}-%C"
    return {"ControlMaster": "auto", "ControlPath": str(path), "ControlPersist": "60"}


def _private_folder() -> Path:
    # Not under the home or TMPDIR: a socket's path holds about 100 bytes.
    folder = Path(f"/tmp/scalewatch-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise ClusterError(f"{folder} must be a folder that only you can use; remove it")
    return folder
