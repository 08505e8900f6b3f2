"""A real Python library whose cost is the product of its own and its packages'."""

import json
import os

import pytest

from scalewatch.model.records import LaunchRecord
from support.wheels import Wheels

PROGRAM = """\
import importlib.util, math
names = [name for name in ("dep", "other") if importlib.util.find_spec(name)]
print("seconds", math.prod(importlib.import_module(name).COST for name in names))
"""


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """pip's settings name this folder, and no index."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    wheels = Wheels(tmp_path / "wheels")
    variables = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(wheels.folder),
        "UV_CACHE_DIR": str(tmp_path / "uv-cache"),
        "UV_HTTP_RETRIES": "0",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return wheels


@pytest.fixture
def index(wheels, monkeypatch):
    """Puts the served index in the place of the folder."""
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    with wheels.served() as url:
        monkeypatch.setenv("PIP_INDEX_URL", url)
        yield url


@pytest.fixture
def dependent(library, wheels):
    library.file.with_name("program.py").write_text(PROGRAM)
    library.study["source"]["requirements"] = "requirements.txt"
    library.study["benchmarks"][0]["command"] = ["python", "program.py"]
    return library


def require(library, text, **options):
    (library.repository.path / "requirements.txt").write_text(text)
    return library.commit(subject=f"Require {text.split()}", **options)


def pins_by_commit(library):
    """What the latest launch of each commit was given."""
    launches = library.stored(LaunchRecord)
    return {each.commit: json.loads(each.environment).get("requirements") for each in launches}
