"""The files that have a CI service, or Slurm's cron, call `scalewatch ci`."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scalewatch.cli.first_study.project import repository_around
from scalewatch.history.checkouts import Checkout
from scalewatch.history.git import GitError, git, without_credentials
from scalewatch.model.errors import InputError
from scalewatch.study.file import load_study

_TEMPLATES = Path(__file__).parent / "templates"
_NIGHTLY = "17 2 * * *"  # Services delay what is due at the full hour.
SERVICES = ("github", "gitlab", "scrontab")


@dataclass(frozen=True)
class CiSetUp:
    service: str
    study: Path

    def __post_init__(self) -> None:
        if self.service not in SERVICES:
            raise InputError(f'--ci: "{self.service}" is none of {" ".join(SERVICES)}')
        if self.file.exists():
            raise InputError(f"{self.file} exists already; remove it to have it written again")

    @property
    def top(self) -> Path:
        """Returns the top of the repository that holds the study, or else the study's folder."""
        return repository_around(self.study) or self.study.resolve().parent

    @property
    def file(self) -> Path:
        if self.service == "github":
            return self.top / ".github/workflows/scalewatch.yml"
        if self.service == "scrontab":
            return self.study.with_name("scrontab")
        own = self.top / ".gitlab-ci.yml"
        is_theirs = own.exists() and b"scalewatch ci" not in own.read_bytes()
        return self.top / ".gitlab/scalewatch.yml" if is_theirs else own

    def source_key(self) -> str:
        """Returns the line by which a new study measures its repository."""
        if not (self.top / ".git").exists():
            return ""
        source = os.path.relpath(self.top, self.study.resolve().parent)
        return f"\nsource: {{repository: {json.dumps(source)}}}\n"

    def store_key(self) -> str:
        """Returns the line by which a new study keeps its history on a branch of its repository."""
        if not (self.top / ".git").exists() or not (checkout := Checkout.at(str(self.top))):
            return ""
        url = git(checkout.git_folder, "remote", "get-url", checkout.remote).strip()
        # A job's token works over HTTPS only.
        url = re.sub(r"^[^/@]+@([^/:]+):/?", r"https://\1/", without_credentials(url))
        return f"store: {{git: {{repository: {json.dumps(url)}}}}}\n"

    def write(self) -> list[str]:
        """Writes the file, and returns what is left for the user to do."""
        study = load_study(self.study).study
        schedule = study.schedule or _NIGHTLY
        if self.service == "scrontab":
            program, path = shutil.which("scalewatch") or "scalewatch", self.study.resolve()
            values = {"SCHEDULE": schedule, "PROGRAM": shlex.quote(program)}
            values["COMMAND"] = f"ci {shlex.quote(str(path))}"
            steps = [f"Paste the lines of {self.file} into `scrontab -e`."]
        else:
            branch = (study.source and study.source.branch) or self._default_branch()
            path = self.study.resolve().relative_to(self.top)
            command = f"scalewatch ci {shlex.quote(str(path))}"
            if self.service == "gitlab":
                command += " --summary scalewatch-summary.md"
            values = {
                "SCHEDULE": json.dumps(schedule),
                "BRANCH": json.dumps(branch.removeprefix("refs/heads/"), ensure_ascii=False),
                "COMMAND": command if re.fullmatch(r"[\w ./-]+", command) else json.dumps(command),
            }
            steps = self._next_steps(has_source=bool(study.source), has_store=bool(study.store))
        template, file = next(_TEMPLATES.glob(f"{self.service}*")).read_text(), self.file
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(re.sub(r"@([A-Z]+)@", lambda name: values[name[1]], template), "utf-8")
        return [f"Wrote {file}.", *steps]

    def _next_steps(self, *, has_source: bool, has_store: bool) -> list[str]:
        steps = {
            "Give the study `source: {repository: PATH}`, the path to here.": not has_source,
            "Give the study `store: {git: {repository: URL}}`, for its history.": not has_store,
            "Add `include: .gitlab/scalewatch.yml` to .gitlab-ci.yml.": (
                self.file.parent.name == ".gitlab"
            ),
            "Set the variable GITLAB_TOKEN, and add a pipeline schedule.": self.service == "gitlab",
            "Install scalewatch on the runner. Read docs/ci.md on pull requests from forks.": True,
        }
        return [step for step, is_left in steps.items() if is_left]

    def _default_branch(self) -> str:
        for ref in ("refs/remotes/origin/HEAD", "HEAD"):
            with suppress(GitError):
                branch = git(self.top / ".git", "symbolic-ref", "--short", ref)
                return branch.strip().removeprefix("origin/")
        return "main"
