"""`scalewatch init`."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from scalewatch.model.errors import InputError

_STARTER = Path(__file__).parent / "starter"


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path()) -> None:
    """Write a starter study."""
    study = folder if folder.suffix in (".yaml", ".yml") else folder / "study.yaml"
    suite = study.with_name("suite.py")
    for file in (study, suite):
        if file.exists():
            raise InputError(f"{file} exists already; name another folder: scalewatch init FOLDER")
    stem = study.resolve().parent.name if study.stem == "study" else study.stem
    name = re.sub(r"\W+", "-", stem).strip("-")[:100] or "study"
    study.parent.mkdir(parents=True, exist_ok=True)
    text = (_STARTER / "study.yaml").read_text()
    quoted = name if name[0].isalpha() and name.lower() != "null" else json.dumps(name)
    study.write_text(text.replace("NAME", quoted, 1), encoding="utf-8")
    suite.write_text((_STARTER / "suite.py").read_text())
    typer.echo(f"Wrote {study} and {suite}.\nNext: scalewatch run {shlex.quote(str(study))}")
