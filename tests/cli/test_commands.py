import subprocess
import sys

import pytest
import typer.main

import scalewatch as package
from scalewatch.cli import init, main


def test_plan_lists_jobs_cases_and_scripts_and_runs_nothing(scalewatch, tmp_path, home):
    scalewatch("init", tmp_path / "s")
    done = scalewatch("plan", tmp_path / "s", "--scripts")
    assert done.code == 0
    assert "1 node, 2 ranks, cpu\n  pi (steps=400000, strong)\n" in done.out
    assert done.out.count("probe.pyz job") == 2
    assert "\n2 jobs with 4 cases on cluster local\n" in done.out
    assert not home.jobs.exists()


def test_help_lists_the_commands_by_purpose(scalewatch):
    sections = {text.split(":")[0]: text for text in scalewatch("--help").out.split("\n\n")}
    assert "\n  bisect " in sections["Find the cause"]
    assert "\n  run " in sections["Measure"]


def test_an_option_has_the_same_names_in_every_command():
    commands = typer.main.get_command(main.app).commands.values()
    spellings = {tuple(each.opts) for command in commands for each in command.params}
    assert {each for each in spellings if "--benchmark" in each} == {("--benchmark", "-b")}
    assert ("--machine", "--cluster", "--testbed") in spellings


def test_init_overwrites_nothing(scalewatch, tmp_path):
    (tmp_path / "suite.py").write_text("mine")
    done = scalewatch("init", tmp_path)
    assert (done.code, (tmp_path / "suite.py").read_text()) == (2, "mine")


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        (("ranks_per_node", "nodes"), [], "study.yaml:23: matrix.nodes: asks for 2 nodes"),
        (("max_time", "maxtime"), [], 'did you mean "max_time"?'),
        (("", ""), ["--benchmark", "tau"], 'no benchmark "tau"; it has pi'),
        (("", ""), ["--nodes", "3"], "no placement on 3 nodes"),
        (("", ""), ["--commit", "main"], "has no commits"),
    ],
)
def test_bad_input_exits_with_2_and_no_traceback(scalewatch, tmp_path, change, arguments, words):
    study = tmp_path / "s" / "study.yaml"
    scalewatch("init", study)
    study.write_text(study.read_text().replace(*change))
    done = scalewatch("run", study, "--json", *arguments)
    assert (done.code, done.out) == (2, "")
    assert words in done.err
    assert "Traceback" not in done.err


def test_an_internal_error_exits_with_4(scalewatch, tmp_path, monkeypatch):
    monkeypatch.setattr(init, "_STARTER", None)
    done = scalewatch("init", tmp_path)
    assert (done.code, "Traceback" in done.err) == (4, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("scalewatch.cli.main", {"pydantic", "numpy", "airflow"}),
        ("scalewatch.probe.main", {"pydantic", "numpy", "torch"}),
        ("scalewatch.workflow.measure.stages", {"numpy", "pandas", "pyarrow", "torch"}),
        ("scalewatch.study.file", {"numpy", "httpx", "jinja2", "rich", "airflow"}),
        ("scalewatch.workflow.resuming", {"numpy", "pandas", "pyarrow", "httpx"}),
        ("scalewatch.cli.running", {"numpy", "pandas", "pyarrow", "rich"}),
        ("scalewatch.workflow.judge.ending", {"scipy", "matplotlib", "httpx", "jinja2", "airflow"}),
        ("scalewatch.report.site", {"scipy", "matplotlib", "plotly", "airflow"}),
    ],
)
def test_what_must_start_quickly_imports_nothing_heavy(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert module in loaded
    assert unwanted.isdisjoint(loaded)


@pytest.mark.slow
def test_the_public_names_are_these():
    names = {name for name in package.__all__ if getattr(package, name)}
    assert names == {
        "read",
        "find_changes",
        "fit_scaling",
        "Change",
        "judge",
        "Verdict",
        "search",
        "ScalewatchError",
    }
