"""The files that have a CI service, or Slurm's cron, call `scalewatch ci`."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import jinja2

from scalewatch.cli.ci.schedules import plain_cron
from scalewatch.cli.first_study.project import repository_around
from scalewatch.history.checkouts import Checkout
from scalewatch.history.git import GitError, git
from scalewatch.model.errors import InputError
from scalewatch.study.file import load_study

_TEMPLATES = Path(__file__).parent / "templates"
_NIGHTLY = "17 2 * * *"  # Services delay what is due at the full hour.
_ASKS_FOR_MERGE_REQUESTS = re.compile(
    r"""(==\s*["']merge_request_event["']|if:\s*["']?\$CI_MERGE_REQUEST_I?ID)"""
    r"(?!.*\n\s*when: never)"
    r"|only:[^:]*(refs:[^:]*)?\bmerge_requests\b|MergeRequest-Pipelines"
)
_SSH_ADDRESS = re.compile(
    r"(?:(?:git\+)?ssh://(?:[^/@]+@)?(?P<host>[^/:]+)(?::\d*)?/|[^/@:]+@(?P<short>[^/:]+):/?)"
)
# Where these two take SSH on port 443.
_WEB_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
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
        url = re.sub(r"^(https?://)[^/]*@", r"\1", url)
        url = re.sub(r"^([a-z+]+://[^/:@]*):[^/]*@", r"\1@", url)
        if self.service != "scrontab":  # That has the user's own keys.
            url = _over_https(url)
        return f"store: {{git: {{repository: {json.dumps(url)}}}}}\n"

    def write(self) -> list[str]:
        """Writes the file, and returns what is left for the user to do."""
        study = load_study(self.study).study
        # GitLab keeps its schedules in the project's settings.
        schedule = plain_cron((self.service != "gitlab" and study.schedule) or _NIGHTLY)
        if self.service == "scrontab":
            program, path = shutil.which("scalewatch") or "scalewatch", self.study.resolve()
            values = {"schedule": schedule, "program": shlex.quote(program)}
            values["command"] = f"ci {shlex.quote(str(path))}"
            steps = [f"Paste the lines of {self.file} into `scrontab -e`."]
        else:
            branch = (study.source and study.source.branch) or self._default_branch()
            path = self.study.resolve().relative_to(self.top)
            command = f"scalewatch ci {shlex.quote(str(path))}"
            if self.service == "github":  # Cancelling signals only the step's own process.
                command = f"exec {command}"
            else:
                command += " --summary scalewatch-summary.md"
            values = {
                "schedule": json.dumps(schedule),
                "branch": json.dumps(branch.removeprefix("refs/heads/"), ensure_ascii=False),
                "command": command if re.fullmatch(r"[\w ./-]+", command) else json.dumps(command),
            }
            steps = self._next_steps(has_source=bool(study.source), has_store=bool(study.store))
        file = self.file
        text = _template(self.service).render(
            values,
            included=self._is_included,
            in_merge_request_pipelines=self._has_merge_request_pipelines(),
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
        return [f"Wrote {file}.", *steps]

    @property
    def _is_included(self) -> bool:
        return self.file.parent.name == ".gitlab"

    def _has_merge_request_pipelines(self) -> bool:
        """Tells whether the project's GitLab jobs ask for them, as far as its own files show."""
        if not self._is_included:
            return True
        files = [self.top / ".gitlab-ci.yml", *self.top.glob(".gitlab/**/*.y*ml")]
        text = "\n".join(file.read_text(errors="replace") for file in files)
        return bool(_ASKS_FOR_MERGE_REQUESTS.search(re.sub(r"(?m)(^|\s)#.*", "", text)))

    def _next_steps(self, *, has_source: bool, has_store: bool) -> list[str]:
        steps = {
            "Give the study `source: {repository: PATH}`, the path to here.": not has_source,
            "Give the study `store: {git: {repository: URL}}`, for its history.": not has_store,
            "Add `include: .gitlab/scalewatch.yml` to .gitlab-ci.yml.": self._is_included,
            "Set GITLAB_TOKEN to a Maintainer's token, and add a pipeline schedule.": self.service
            == "gitlab",
            "Install scalewatch on the runner. Read docs/ci.md on pull requests from forks.": True,
        }
        return [step for step, is_left in steps.items() if is_left]

    def _default_branch(self) -> str:
        for ref in ("refs/remotes/origin/HEAD", "HEAD"):
            with suppress(GitError):
                branch = git(self.top / ".git", "symbolic-ref", "--short", ref)
                return branch.strip().removeprefix("origin/")
        return "main"


def _over_https(url: str) -> str:
    """Turns a forge's SSH address into its web address, the only one that takes a job's token."""
    if not (found := _SSH_ADDRESS.match(url)):
        return url
    host = found["host"] or found["short"]
    return f"https://{_WEB_HOSTS.get(host, host)}/{url[found.end() :]}"


def _template(service: str) -> jinja2.Template:
    environment = jinja2.Environment(
        variable_start_string="<<",  # GitHub's own expressions have the usual braces.
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.from_string(next(_TEMPLATES.glob(f"{service}*")).read_text())
