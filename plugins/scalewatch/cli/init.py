"""`scalewatch init`."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from scalewatch.cli.arguments import option
from scalewatch.model.errors import InputError

_STARTER = Path(__file__).parent / "starter"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    ci: Annotated[
        str | None, option("SERVICE", "github, gitlab or scrontab: also write what runs it there.")
    ] = None,
) -> None:
    """Write a starter study. With --ci, a study that is there already is used."""
    study = folder if folder.suffix in (".yaml", ".yml") else folder / "study.yaml"
    if not ci:
        _write_starter(study)
        return
    from scalewatch.cli.ci.setting_up import CiSetUp

    set_up = CiSetUp(ci.lower(), study)
    if not study.exists():
        _write_starter(study, set_up.study_keys())
    typer.echo("\n".join(set_up.write()))


def _write_starter(study: Path, more_keys: str = "") -> None:
    suite = study.with_name("suite.py")
    for file in (study, suite):
        if file.exists():
            raise InputError(f"{file} exists already; name another folder: scalewatch init FOLDER")
    stem = study.resolve().parent.name if study.stem == "study" else study.stem
    name = re.sub(r"\W+", "-", stem).strip("-")[:100] or "study"
    study.parent.mkdir(parents=True, exist_ok=True)
    text = (_STARTER / "study.yaml").read_text()
    quoted = name if name[0].isalpha() and name.lower() != "null" else json.dumps(name)
    study.write_text(text.replace("NAME\n", f"{quoted}\n{more_keys}", 1), encoding="utf-8")
    suite.write_text((_STARTER / "suite.py").read_text())
    typer.echo(f"Wrote {study} and {suite}.\nNext: scalewatch run {shlex.quote(str(study))}")
