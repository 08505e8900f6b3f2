"""Airflow's connections, for the layers that may not import Airflow."""

from airflow.sdk import Connection as AirflowConnection
from airflow.sdk.exceptions import AirflowNotFoundException

from scalewatch.model.connections import Connection
from scalewatch.model.errors import InputError


def lookup(name: str) -> Connection:
    """Finds an Airflow connection by its name.

    Tasks, triggers and the API server see all connections; commands see AIRFLOW_CONN_*.
    """
    try:
        found = AirflowConnection.get(name)
    except AirflowNotFoundException:
        raise InputError(
            f'there is no Airflow connection "{name}"; add it under Admin, Connections, '
            f"or set AIRFLOW_CONN_{name.upper()}, which commands see too"
        ) from None
    return Connection(found.host, found.port, found.login, found.password, found.extra_dejson)
