"""The manual's examples work, and it names every command and key."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import typer.main

from scalewatch.cli.main import app
from scalewatch.study.benchmark import Benchmark, Metric
from scalewatch.study.document import read_document
from scalewatch.study.matrix import Matrix
from scalewatch.study.study import Source, Study

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", ROOT / "benchmarks/README.md", *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    found = re.findall(rf"^( *)```{language}\n(.*?)^\1```", page.read_text(), re.M | re.S)
    return [re.sub(rf"(?m)^{indent}", "", text) for indent, text in found]


@pytest.mark.slow
def test_the_tutorial_catches_names_and_mends_its_regression(tmp_path):
    identity = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "Test"), ("EMAIL", "test@example.org"))
    }
    done = subprocess.run(
        ["bash", "-ec", "".join(blocks(ROOT / "docs/tutorial.md", "sh"))],
        cwd=tmp_path,
        env=os.environ | identity | {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Slower only from 2 ranks up" in done.stdout
    assert re.search(r"Culprit: \w+ Check every partial sum", done.stdout)
    assert done.stdout.count("exit code 1") == 2
    assert re.search(r"Closes \w+ .*back at the level before", done.stdout)
    assert "Ask for 1 node, 1 rank" in done.stdout
    assert (tmp_path / "results.parquet").exists()


@pytest.mark.parametrize(
    ("page", "text"),
    [(page, text) for page in PAGES for text in blocks(page, "yaml")],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_yaml_example_is_a_valid_part_of_a_study(page, text, tmp_path):
    (tmp_path / page.name).write_text(text)
    keys = read_document(tmp_path / page.name).data
    keys = {"benchmarks": keys} if isinstance(keys, list) else keys
    for section in (keys, *keys.get("variants", {}).values()):
        if isinstance((section or {}).get("cluster"), str):  # The path of a cluster file.
            del section["cluster"]
    if "variants" in keys:
        keys.setdefault("cluster", {"scheduler": "slurm"})
    study = Study.model_validate({"name": "s", "benchmarks": {"name": "b", "command": "c"}} | keys)
    assert study.model_fields_set >= keys.keys()


@each_page
def test_links_lead_to_pages_and_headings_that_exist(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}


@each_page
def test_the_commands_and_options_in_examples_exist(page):
    commands = typer.main.get_command(app).commands
    examples = "".join(blocks(page, "sh") + blocks(page, "console"))
    for name, rest in re.findall(r"(?m)^(?:\$ )?scalewatch (\w+)([^#|\n]*)", examples):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= options, f"{name}{rest}"


def test_every_command_and_key_is_in_the_reference():
    listed = (ROOT / "docs/commands.md").read_text()
    assert [name for name in typer.main.get_command(app).commands if f"`{name}" not in listed] == []
    listed = (ROOT / "docs/study-file.md").read_text()
    keys = {
        key for model in (Study, Source, Matrix, Benchmark, Metric) for key in model.model_fields
    }
    assert {key for key in keys if f"`{key}`" not in listed} == set()
