"""`scalewatch schema`."""

import json

import typer


def schema() -> None:
    """Print the study file's JSON Schema, for editors."""
    from scalewatch.study.schema import study_schema

    typer.echo(json.dumps(study_schema(), indent=1))
