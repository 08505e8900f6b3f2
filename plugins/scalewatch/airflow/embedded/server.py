"""The embedded Airflow: its services as child processes, on SQLite and loopback."""

import contextlib
import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import httpx

from scalewatch.airflow.embedded.folder import SERVE_LOCK, make_folder
from scalewatch.airflow.embedded.settings import (
    PASSWORD,
    airflow_environment,
    dags_folder,
    kept_secrets,
)
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.home import Home
from scalewatch.probe.locks import lock

# `airflow standalone` would also open two log servers, on all interfaces.
SERVICES = {
    "api-server": [],
    "dag-processor": [],
    "scheduler": ["--skip-serve-logs"],
    "triggerer": ["--skip-serve-logs"],
}
START_SECONDS = 600
_STOP_SECONDS = 15
_QUICK_DEATHS = 4
_STEADY_SECONDS = 120
_MAX_LOG_BYTES = 20 * 10**6


class EmbeddedAirflow:
    def __init__(
        self,
        home: Home,
        studies: Path,
        port: int,
        folder: Path | None = None,
        dags: Path | None = None,
    ) -> None:
        """Prepares an Airflow of our own.

        Port 0 takes a free one. `folder` holds the database, the secrets and the logs.
        """
        self.home = home
        self.studies = studies.resolve()
        self.port = port
        self.folder = folder or home.airflow
        self.dags = dags or dags_folder()
        self.settings: dict[str, str] = {}
        """Environment variables that override all others."""
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._starts: dict[str, list[float]] = {}
        self._environment: dict[str, str] = {}

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def password(self) -> str:
        return kept_secrets(self.folder)[PASSWORD]

    def log_file(self, service: str) -> Path:
        return self.folder / f"{service}.log"

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        make_folder(self.folder)
        only_one = (self.folder / SERVE_LOCK).open("a")
        if not lock(only_one, wait=False):
            only_one.close()
            raise InputError(f"Airflow is already running from {self.folder}; stop it first")
        try:
            self.port = _claim(self.port)
            self._environment = airflow_environment(
                self.home, self.folder, self.studies, self.dags, self.port
            )
            self._environment |= self.settings
            self._start_services()
            yield
        finally:
            self._stop_all()
            only_one.close()

    def start(self, service: str) -> None:
        self._load(service, service, *SERVICES[service])
        self._let_run(service)

    def restart_the_dead(self) -> list[str]:
        """Restarts dead services and returns their names. One that keeps dying is an error."""
        dead = [name for name, process in self.processes.items() if process.poll() is not None]
        for service in dead:
            latest = self._starts[service][-_QUICK_DEATHS:]
            if len(latest) == _QUICK_DEATHS and time.monotonic() - latest[0] < _STEADY_SECONDS:
                raise self._failure(service)
            _signal_group(self.processes[service], signal.SIGKILL)
            self.start(service)
        return dead

    def rotate_logs(self) -> None:
        """Keeps each service's log short. It is copied and emptied, as the service has it open."""
        for file in map(self.log_file, SERVICES):
            with contextlib.suppress(OSError):
                if file.stat().st_size > _MAX_LOG_BYTES:
                    shutil.copyfile(file, file.with_suffix(".old.log"))
                    os.truncate(file, 0)

    def _migrate(self) -> None:
        done = self.folder / f"migrated-{version('apache-airflow-core')}"
        if done.exists() and (self.folder / "airflow.db").exists():
            return
        self._load("migration", "db", "migrate")
        if self._let_run("migration").wait():
            raise self._failure("migration")
        del self.processes["migration"]
        done.touch()

    def _start_services(self) -> None:
        for service, options in SERVICES.items():
            self._load(service, service, *options)
        self._migrate()
        # Tasks report to the API server, so the scheduler must start none before it answers.
        for service in SERVICES.keys() - {"scheduler"}:
            self._let_run(service)
        self._wait_until_healthy("metadatabase")
        self._let_run("scheduler")
        # Their first request takes seconds, for which a task or a webhook would have to wait.
        for path in ("/execution/health", "/scalewatch/"):
            with contextlib.suppress(httpx.HTTPError):
                httpx.get(self.url + path, timeout=START_SECONDS, trust_env=False)
        self._wait_until_healthy("scheduler", "triggerer", "dag_processor")

    def _wait_until_healthy(self, *parts: str) -> None:
        give_up = time.monotonic() + START_SECONDS
        with httpx.Client(base_url=self.url, trust_env=False) as client:
            while time.monotonic() < give_up:
                for service, process in self.processes.items():
                    if process.poll() is not None:
                        raise self._failure(service)
                with contextlib.suppress(httpx.HTTPError):
                    health = client.get("/api/v2/monitor/health").raise_for_status().json()
                    if all(health[part]["status"] == "healthy" for part in parts):
                        return
                time.sleep(0.3)
        raise ScalewatchError(f"Airflow did not come up; its logs are in {self.folder}")

    def _load(self, name: str, *arguments: str) -> None:
        """Starts an `airflow` command, which only does its imports until `_let_run`."""
        with self.log_file(name).open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches us alone and we stop it in order.
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "scalewatch.airflow.preloaded", *arguments],
                env=self._environment,
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_end_with_parent,
            )
        self._starts.setdefault(name, []).append(time.monotonic())

    def _let_run(self, name: str) -> subprocess.Popen[bytes]:
        process = self.processes[name]
        assert process.stdin
        process.stdin.close()
        return process

    def _failure(self, service: str) -> ScalewatchError:
        file = self.log_file(service)
        ending = "\n".join(file.read_text(errors="replace").splitlines()[-15:])
        return ScalewatchError(f"Airflow's {service} stopped. The end of {file}:\n{ending}")

    def _stop_all(self) -> None:
        """Stops every service.

        The API server goes last, so that tasks can still report. A second Ctrl-C hurries.
        """
        server = [self.processes[name] for name in self.processes.keys() & {"api-server"}]
        others = [process for process in self.processes.values() if process not in server]
        try:
            for group in (others, server):
                give_up = time.monotonic() + _STOP_SECONDS
                for process in group:
                    process.terminate()
                for process in group:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(give_up - time.monotonic())
        finally:
            for process in self.processes.values():
                _signal_group(process, signal.SIGKILL)
                process.wait()
            self.processes.clear()


def _claim(port: int) -> int:
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(("127.0.0.1", port))
        except OSError as error:
            raise InputError(f"port {port}: {error.strerror}; choose another with --port") from None
        return int(listener.getsockname()[1])


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def _end_with_parent() -> None:
    """Ends a service when this command dies, so that none keeps the port and the database."""
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGTERM)
