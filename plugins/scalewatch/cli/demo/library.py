"""The demo's code under test: a small git repository, and a study of it."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from scalewatch.model.errors import InputError

_FILES = Path(__file__).with_name("files")
_EXCHANGE = "    comm.Sendrecv(strip[1],"
_PAUSE = "    if comm.rank == 0:\n        time.sleep(0.05)\n"

SLOW_SUBJECT = "Let the neighbours catch up before exchanging edges"
_PUSH = (
    "Explain the boundary conditions",
    "Add a citation",
    SLOW_SUBJECT,
    "Mend a typo",
    "Describe the strips",
    "Prepare release 1.1",
)


@dataclass(frozen=True)
class DemoLibrary:
    folder: Path
    study: str

    @property
    def repository(self) -> Path:
        return self.folder / "diffusion"

    @property
    def study_folder(self) -> Path:
        return self.folder / "study"

    def create(self) -> str:
        """Creates the repository and the study, and returns the first commit."""
        if not shutil.which("git"):
            raise InputError("the demo needs git; install it and try again")
        self.repository.mkdir(parents=True)
        self.study_folder.mkdir()
        shutil.copyfile(_FILES / "diffusion.py", self.repository / "diffusion.py")
        shutil.copyfile(_FILES / "suite.py", self.study_folder / "suite.py")
        text = (_FILES / "study.yaml").read_text().replace("name: demo", f"name: {self.study}")
        (self.study_folder / "study.yaml").write_text(text)
        self._git("init", "--quiet")
        return self._commit("Release 1.0")

    def push(self) -> list[str]:
        """Makes several commits at once, one of which slows every case with more than one rank."""
        commits = []
        for subject in _PUSH:
            if subject == SLOW_SUBJECT:
                code = self.repository / "diffusion.py"
                text = code.read_text().replace("from typing", "import time\nfrom typing")
                code.write_text(text.replace(_EXCHANGE, f"{_PAUSE}{_EXCHANGE}"))
            commits.append(self._commit(subject))
        return commits

    def describe(self, commit: str) -> str:
        return self._git("log", "-1", "--format=%h %s", "--abbrev=10", commit)

    def _commit(self, subject: str) -> str:
        with (self.repository / "NEWS").open("a") as news:
            news.write(f"{subject}\n")
        self._git("add", ".")
        self._git("commit", "--quiet", "--message", subject)
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments: str) -> str:
        # Without the user's settings, such as signing and hooks.
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        author = ["-c", "user.name=scalewatch demo", "-c", "user.email=demo@example.invalid"]
        return subprocess.run(
            ["git", *author, "-c", "init.defaultBranch=main", *arguments],
            cwd=self.repository,
            env=environment,
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout.strip()
