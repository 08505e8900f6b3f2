"""Letting a suite that is set up for pytest-benchmark run with the probe in that plugin's place."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from scalewatch.probe.rank.fixture import BenchmarkFixture

MARKERS = ("benchmark", "codspeed_benchmark")
"""Also the names of the fixture."""

_CONFIG_FILES = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_FLAGS = "autosave disable disable-gc enable only quiet save-data skip verbose"
_OPTIONS = """calibration-precision columns compare compare-fail confidence cprofile cprofile-dump
    cprofile-loops cprofile-top csv group-by histogram json max-time min-rounds min-time name netrc
    precision save sort storage time-unit timer warmup warmup-iterations"""


def arguments_for(path: Path, root: Path) -> list[str]:
    return [
        str(path),
        # Above the job's folder lie other projects' settings.
        f"--rootdir={root}",
        f"--confcutdir={root}",
        *("-c", _config_file(path, root)),
        *(
            "-p",
            "no:benchmark",
            "-p",
            "no:codspeed",
            "-p",
            "no:cacheprovider",
            "-p",
            "no:faulthandler",
        ),
        *("-o", "required_plugins="),
        "--continue-on-collection-errors",
        "--capture=no",
        "--tb=short",
        "--color=no",
        "--no-summary",
        "--verbosity=-2",
    ]


def _config_file(path: Path, root: Path) -> str:
    for folder in (path, *path.parents):
        for name, section in _CONFIG_FILES.items():
            file = folder / name
            if file.is_file() and section in file.read_text(errors="replace"):
                return str(file)
        if folder == root:
            break
    return os.devnull


class BenchmarkSettings:
    """Accepts pytest-benchmark's options, marker and hooks. The study's settings apply instead."""

    def __init__(self) -> None:
        if importlib.util.find_spec("pytest_benchmark") is None:
            # Suites import the fixture's class for their annotations.
            for name in ("pytest_benchmark", "pytest_benchmark.fixture", "pytest_benchmark.plugin"):
                module = sys.modules[name] = ModuleType(name)
                vars(module).update(BenchmarkFixture=BenchmarkFixture)
                vars(sys.modules["pytest_benchmark"])[name.rpartition(".")[2]] = module

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        parser.addoption("--codspeed", action="store_true")
        for name in _FLAGS.split():
            parser.addoption(f"--benchmark-{name}", action="store_true")
        for name in _OPTIONS.split():
            parser.addoption(f"--benchmark-{name}", nargs="?")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Any:
        # Coverage would trace every timed line.
        vars(early_config.known_args_namespace).update(cov_source=[])
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Any:
        # xdist's workers would not be ranks.
        vars(config.option).update(numprocesses=0, dist="no", cov_source=[], maxfail=0)
        config.option.benchmark_skip = config.option.benchmark_disable = False
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self) -> tuple[str, str, str]:
        """Keeps every rank from printing dots."""
        return "", "", ""

    def pytest_configure(self, config: pytest.Config) -> None:
        for marker in MARKERS:
            config.addinivalue_line("markers", f"{marker}: a test to be measured")

    def pytest_plugin_registered(self, plugin: object, manager: pytest.PytestPluginManager) -> None:
        """Makes a conftest's hooks optional, or pytest refuses those that no plugin declares."""
        for caller in manager.get_hookcallers(plugin) or ():
            if caller.name.startswith("pytest_benchmark_"):
                for implementation in caller.get_hookimpls():
                    implementation.optionalhook = True  # type: ignore[misc]
