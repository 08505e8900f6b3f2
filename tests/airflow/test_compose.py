"""docker-compose.yaml: checked by Compose, and its services run as plain processes."""

import json
import os
import shutil
import signal
import stat
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import scalewatch
from scalewatch.model.home import Home
from support import needs
from support.airflow_server import Driver, wait_for, write_study

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def compose(folder):
    shutil.copy(ROOT / "docker-compose.yaml", folder)
    command = [needs.program("docker-compose"), "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def make_secrets(folder):
    return subprocess.run(["scalewatch", "secrets"], cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")
    make_secrets(folder).check_returncode()
    done = compose(folder)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_nothing_starts_without_generated_secrets(tmp_path):
    (tmp_path / ".env").touch()
    done = compose(tmp_path)
    assert done.returncode != 0
    assert "run scalewatch secrets" in done.stderr


def test_secrets_are_random_private_and_never_overwritten(tmp_path):
    file = tmp_path / ".env"
    make_secrets(tmp_path).check_returncode()
    first = file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert (make_secrets(tmp_path).returncode, file.read_text()) == (2, first)
    file.unlink()
    make_secrets(tmp_path).check_returncode()
    assert set(first.splitlines()).isdisjoint(file.read_text().splitlines())


def test_ports_are_on_loopback_and_every_lasting_service_is_checked(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"]
    assert {name for name, each in services.items() if "healthcheck" not in each} == {"migrate"}


def test_no_service_needs_another_container_to_be_running_when_it_starts(services):
    assert not [name for name, each in services.items() if each.keys() & {"pid", "network_mode"}]


@contextmanager
def process(command, log, **options):
    with log.open("w") as output:
        started = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        yield started
    finally:
        started.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            started.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(started.pid, signal.SIGKILL)
        started.wait()


@contextmanager
def postgres(environment, port, log):
    """What the image's entry point does. PostgreSQL refuses to run as root."""
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(environment["POSTGRES_PASSWORD"])
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        options = {"user": user, "cwd": folder}
        initdb = [needs.program("initdb"), "-D", "data", "-U", environment["POSTGRES_USER"]]
        initdb += ["--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run(initdb, check=True, **options)
        server = [needs.program("postgres"), "-D", "data"]
        create = f"CREATE DATABASE {environment['POSTGRES_DB']}".encode()
        subprocess.run([server[0], "--single", *server[1:], "postgres"], input=create, **options)
        with process([*server, "-h", "127.0.0.1", "-p", str(port), "-k", ""], log, **options):
            yield


def outside_containers(services, folder, api_port, database_port):
    """Only addresses and paths change."""
    text = json.dumps(services)
    for inside, outside in {
        "$$": "$",
        ":8080": f":{api_port}",
        '"8080"': f'"{api_port}"',
        "0.0.0.0": "127.0.0.1",
        "//api-server": "//127.0.0.1",
        "@postgres:5432": f"@127.0.0.1:{database_port}",
        '"postgres", "--port", "5432"': f'"127.0.0.1", "--port", "{database_port}"',
        '"/var/lib/': f'"{folder}/',
        '"/studies"': f'"{folder}/studies"',
        '"/opt/scalewatch/': f'"{ROOT}/',
    }.items():
        assert inside in text
        text = text.replace(inside, outside)
    return json.loads(text)


def test_the_same_services_run_a_study_on_postgresql(services, tmp_path):
    api_port, database_port = needs.free_port(), needs.free_port()
    services = outside_containers(services, tmp_path, api_port, database_port)
    benchmark = {"name": "sleep", "command": ["sleep", "0.01"], "rounds": 2}
    write_study(tmp_path / "studies", "plain", benchmarks=[benchmark])

    def environment(name):
        return {"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | services[name]["environment"]

    def wait_until_healthy(name):
        _, program, *arguments = services[name]["healthcheck"]["test"]
        check = [needs.program(program), *arguments]
        wait_for(lambda: subprocess.run(check, env=environment(name)).returncode == 0, name)

    with ExitStack() as stack:

        def start(name):
            log = tmp_path / f"{name}.log"
            return stack.enter_context(
                process(services[name]["command"], log, env=environment(name))
            )

        database = services["postgres"]["environment"]
        stack.enter_context(postgres(database, database_port, tmp_path / "postgres.log"))
        wait_until_healthy("postgres")
        assert start("migrate").wait() == 0, (tmp_path / "migrate.log").read_text()
        start("api-server")
        start("dag-processor")
        wait_until_healthy("api-server")
        start("scheduler")

        password = environment("api-server")["SCALEWATCH_ADMIN_PASSWORD"]
        airflow = Driver(f"http://127.0.0.1:{api_port}", password, Home(tmp_path / "scalewatch"))
        airflow.wait_for_dags("plain")
        airflow.succeed("plain", airflow.trigger("plain"))
        for name in services.keys() - {"migrate", "postgres", "api-server"}:
            wait_until_healthy(name)
        assert "plain" in airflow.http.get("/scalewatch/report/").text
    assert list(scalewatch.read(home=airflow.home.path).query("metric == 'time'").status) == ["ok"]
    assert not (tmp_path / "airflow" / "airflow.db").exists()
