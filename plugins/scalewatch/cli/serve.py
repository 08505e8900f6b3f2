"""`scalewatch serve` and `scalewatch secrets`: running Airflow, embedded or in containers."""

import signal
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from scalewatch.model.errors import InputError


def serve(
    studies: Annotated[
        Path,
        typer.Option(envvar="SCALEWATCH_STUDIES", metavar="DIR", help="Holds the study files."),
    ] = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N")] = 8080,
) -> None:
    """Run the studies of a folder on an embedded Airflow, with its UI on loopback."""
    from scalewatch.airflow.embedded.server import EmbeddedAirflow
    from scalewatch.airflow.embedded.settings import PASSWORDS_FILE, USER
    from scalewatch.model.home import Home

    if not studies.is_dir():
        raise InputError(
            f"{studies} is not a folder; --studies takes the folder of the study files"
        )
    airflow = EmbeddedAirflow(Home.find(), studies, port)
    stop_on_signals()
    typer.echo(f"Starting Airflow for the studies in {airflow.studies} ...")
    try:
        with airflow.running():
            # A service's output ends up in logs that others may read.
            password = (
                airflow.password if sys.stdout.isatty() else f"in {airflow.folder / PASSWORDS_FILE}"
            )
            typer.echo(
                f"\nAirflow   {airflow.url}\n"
                f"User      {USER}\n"
                f"Password  {password}\n"
                f"Report    {airflow.url}/scalewatch/report/\n"
                f"Webhooks  {airflow.url}/scalewatch/hooks/STUDY\n"
                f"Logs      {airflow.folder}\n\n"
                "Ctrl-C stops Airflow. Jobs go on, and the next start picks them up."
            )
            while True:
                time.sleep(1)
                airflow.rotate_logs()
                for service in airflow.restart_the_dead():
                    typer.echo(f"The {service} stopped, and was started again.", err=True)
    except KeyboardInterrupt:
        typer.echo("Stopped.")


def stop_on_signals() -> None:
    """Makes Ctrl-C, `kill` and a closed terminal unwind, so that the services are stopped."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, signal.default_int_handler)


def secrets(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Never overwritten.")] = Path(".env"),
) -> None:
    """Generate the passwords and keys that docker-compose.yaml needs."""
    from secrets import token_hex

    from scalewatch.airflow.embedded.settings import PASSWORD, USER, new_secrets, write_secrets

    if out.exists():
        raise InputError(f"{out} exists, and new keys would lock you out of your database")
    write_secrets(out, {"POSTGRES_PASSWORD": token_hex(24), **new_secrets()})
    typer.echo(f"Wrote {out}. Log in as {USER}, with its {PASSWORD}.")
