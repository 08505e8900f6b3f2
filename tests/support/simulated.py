"""A library whose jobs are performed at once, in this process, by a seeded model of a cluster.

The commands, git, the job folders, the store and the judging are real. Only starting a job is
replaced. Use the `simulated` fixture, or `with Simulated(folder) as simulated` outside pytest.

    simulated.cluster.noise = gaussian(0.02)
    simulated.with_history()
    simulated.commit(solve=1.5)
    assert simulated.run().code == 1
"""

import io
import os
import subprocess
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import cache
from unittest.mock import patch

import pytest
import typer.main

from scalewatch.cli.main import main
from scalewatch.clusters import jobs, limits
from scalewatch.history.mirror import Mirror
from scalewatch.model.home import Home
from scalewatch.probe import zipapp
from support.library import Library, Outcome
from support.simulated_cluster import SimulatedCluster

_command_built_once = cache(typer.main.get_command)


class Simulated(Library):
    """`cluster` holds the noise, the hardware, the faults and the counts.

    With `archives`, jobs get the real probe and the real source.
    """

    def __init__(self, folder, seed=0, archives=False):
        self._archives = archives
        self._patches = ExitStack()
        self._variables = {"SCALEWATCH_HOME": str(folder / "home")}
        self._empty_file = folder / "empty"
        with patch.dict(os.environ, self._variables):
            super().__init__(folder, Home.find(), _call)
        self._empty_file.touch()
        self.cluster = SimulatedCluster(seed)
        # Slurm's settings allow any number of nodes and devices. No Slurm is ever asked.
        self.study |= {"cluster": {"scheduler": "slurm", "name": "simulated"}, "metrics": {}}

    def __enter__(self):
        enter = self._patches.enter_context
        enter(patch.dict(os.environ, self._variables))
        enter(patch.object(os, "fsync", lambda _: None))
        enter(patch.object(typer.main, "get_command", _command_built_once))
        self._replace(jobs.start, self.cluster.perform)
        self._replace(limits.live_refusal, lambda *_: None)
        if not self._archives:
            enter(patch.object(Mirror, "archive", lambda *_: self._empty_file))
            self._replace(zipapp.probe_archive, bytes)
        return self

    def __exit__(self, *_):
        self._patches.close()

    def _replace(self, function, stand_in):
        """Swaps it in every module, also in those that import it while the stand-in is there."""

        def swap(old, new):
            for name, module in list(sys.modules.items()):
                if name.startswith("scalewatch.") and vars(module).get(function.__name__) is old:
                    setattr(module, function.__name__, new)

        swap(function, stand_in)
        self._patches.callback(swap, stand_in, function)

    def benchmark(self, program, /, **keys):
        return {"name": program, "command": ["simulated", program], "strong": {}} | keys

    def commit(self, subject="Change", *, date=None, builds=True, **costs):
        """Commits code with these costs, and returns its hash. Nothing is inherited.

        A key names a benchmark's program, whose cost is 1 otherwise, or one of `cluster.figures`.
        A program's number is its seconds on one rank, and scales perfectly. A function of the
        `Call` gives the seconds themselves. Either may be "broken" or "timeout" instead.
        """
        commit = super().commit("", subject, **({"date": date} if date else {}))
        self.cluster.costs[commit] = costs
        if not builds:
            self.cluster.unbuildable.add(commit)
        return commit

    def add_bulk(self, size):
        """Puts that many bytes, which do not compress, in the repository and beside the study."""
        for folder in (self.repository.path, self.file.parent):
            (folder / "bulk.bin").write_bytes(self.cluster.random.randbytes(size))
        self.repository.git("add", "bulk.bin")

    def commit_many(self, all_costs):
        """Makes a new repository's commits in one go, each with its costs. Returns their hashes."""
        all_costs = list(all_costs)
        stream = "".join(
            f"commit refs/heads/main\ncommitter Test <test@example.org> {1767225600 + at} +0000\n"
            "data 6\nChange\n"
            for at in range(len(all_costs))
        )
        importing = ["git", "fast-import", "--quiet"]
        subprocess.run(importing, input=stream, text=True, cwd=self.repository.path, check=True)
        commits = self.repository.git("rev-list", "--reverse", "main").split()
        self.cluster.costs |= zip(commits, all_costs, strict=True)
        return commits


def _call(*arguments):
    out, err = io.StringIO(), io.StringIO()
    argv = ["scalewatch", *map(str, arguments)]
    code = 0
    with patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as ended:
            code = ended.code or 0
    return Outcome(code, out.getvalue(), err.getvalue())


@pytest.fixture
def simulated(tmp_path):
    with Simulated(tmp_path) as library:
        yield library
