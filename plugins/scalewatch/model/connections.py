"""Secrets, named in the study file and looked up only when needed."""

import os
from dataclasses import dataclass, field
from typing import Any

from scalewatch.model.errors import InputError


@dataclass(frozen=True)
class Connection:
    """The fields of an Airflow connection."""

    host: str | None = None
    port: int | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    extra: dict[str, Any] = field(default_factory=dict, repr=False)


def find_connection(name: str) -> Connection:
    """Looks a connection up through an entry point, which keeps Airflow out of lower layers."""
    from importlib.metadata import entry_points

    lookup = entry_points(group="scalewatch.connections")["airflow"].load()
    connection: Connection = lookup(name)
    return connection


def find_secret(*, env: str | None, connection: str | None) -> str:
    """Returns the value of an environment variable, or else the password of a connection."""
    if env:
        secret, where = os.environ.get(env), f"the environment variable {env}"
    else:
        secret = find_connection(connection).password if connection else None
        where = f'the password of the Airflow connection "{connection}"'
    if not secret:
        raise InputError(f"{where} is not set")
    return secret
