"""How the embedded Airflow is set up, and the secrets that any Airflow needs."""

import base64
import json
import os
import secrets
from pathlib import Path

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.probe.files import write_atomically

USER = "admin"
PASSWORD = "SCALEWATCH_ADMIN_PASSWORD"
PASSWORDS_FILE = "simple_auth_manager_passwords.json.generated"

# For a machine whose cores also run benchmarks. AIRFLOW__* variables override these.
_TUNING = {
    "CORE__PARALLELISM": str(min(16, max(4, os.cpu_count() or 1))),
    "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "CORE__DAGBAG_IMPORT_ERROR_TRACEBACKS": "False",
    "CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
    "DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "DAG_PROCESSOR__PRINT_STATS_INTERVAL": "0",
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.5",
    # After a crash, Airflow would wait five minutes before it retries the tasks that were lost.
    "SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "20",
    "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "90",
    # A worker that just misses its task's exit sleeps this long, and holds its slot meanwhile.
    "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
    "WORKERS__EXECUTION_API_TIMEOUT": "30",
    "LOGGING__COLORED_CONSOLE_LOG": "False",
    "API__INSTANCE_NAME": "scalewatch",
}


def dags_folder() -> Path:
    """Finds the DAG files: inside the installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[2]
    return package / "dags" if (package / "dags").is_dir() else package.parents[1] / "dags"


def new_secrets() -> dict[str, str]:
    return {
        PASSWORD: secrets.token_hex(12),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
        "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
    }


def write_secrets(file: Path, values: dict[str, str]) -> None:
    write_atomically(
        file, "".join(f"{name}={value}\n" for name, value in values.items()), mode=0o600
    )


def kept_secrets(folder: Path) -> dict[str, str]:
    """Returns the embedded Airflow's secrets, which are made at the first start."""
    file = folder / "secrets.env"
    if not file.exists():
        write_secrets(file, new_secrets())
    lines = (line.partition("=") for line in file.read_text().splitlines())
    values = {name.strip(): value.strip() for name, _, value in lines}
    if missing := [name for name in new_secrets() if not values.get(name)]:
        raise InputError(f"{file} lacks {missing[0]}; restore it, or remove the file to start anew")
    return {name: values[name] for name in new_secrets()}


def airflow_environment(
    home: Home, folder: Path, studies: Path, dags: Path, port: int
) -> dict[str, str]:
    """Returns the services' environment.

    What says where things are overrides the user's own Airflow, so that it is never touched.
    """
    keys = kept_secrets(folder)
    passwords = folder / PASSWORDS_FILE
    # Airflow would make this file itself, readable by everyone.
    write_atomically(passwords, json.dumps({USER: keys.pop(PASSWORD)}), mode=0o600)
    bundle = {
        "name": "scalewatch",
        "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
        "kwargs": {"path": str(dags)},
    }
    fixed = {
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__PLUGINS_FOLDER": str(folder / "plugins"),
        "CORE__AUTH_MANAGER": (
            "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"
        ),
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "False",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
        "CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([bundle]),
        "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder / 'airflow.db'}",
        "API__HOST": "127.0.0.1",
        "API__PORT": str(port),
        "API_AUTH__JWT_ISSUER": "scalewatch",
        "LOGGING__BASE_LOG_FOLDER": str(folder / "logs"),
    }
    elsewhere = ("AIRFLOW__DATABASE__", "AIRFLOW_CONFIG")
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(elsewhere)
    }
    no_proxy = ",".join(
        filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])
    )
    return {
        **{f"AIRFLOW__{name}": value for name, value in _TUNING.items()},
        **inherited,
        **{f"AIRFLOW__{name}": value for name, value in fixed.items()},
        **keys,
        "no_proxy": no_proxy,
        "AIRFLOW_HOME": str(folder),
        "SCALEWATCH_HOME": str(home.path),
        "SCALEWATCH_STUDIES": str(studies),
    }
