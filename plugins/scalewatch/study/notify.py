"""The study file's `notify` section."""

import re
from dataclasses import dataclass
from email.utils import parseaddr
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, Field, field_validator, model_validator

from scalewatch.model.fields import AnyCase, Axis, Section
from scalewatch.model.records import FindingKind

_REMOTE = re.compile(
    r"(?:(?P<site>https?://[^/]+)/|ssh://(?:[^/@]+@)?(?P<ssh>[^/:]+)(?::\d+)?/"
    r"|[^/@]+@(?P<scp>[^/:]+):/?)(?P<project>.+?/.+?)(?:\.git)?/?"
)


def _variable(name: str) -> str:
    # The value is left out of the complaint, as it may be the secret itself.
    if not re.fullmatch(r"[A-Za-z_]\w*", name) or re.match(r"gh[opsu]_|github_pat_", name):
        raise ValueError("give the name of an environment variable here, not the secret itself")
    return name


def _address(text: str) -> str:
    if not text.isprintable() or not re.fullmatch(r"[!-?A-~]+@[A-Za-z0-9.-]+", parseaddr(text)[1]):
        raise ValueError(f"{text!r} is not an e-mail address")
    return text


Variable = Annotated[str, AfterValidator(_variable)]
Address = Annotated[str, AfterValidator(_address)]


@dataclass(frozen=True)
class Project:
    """Where a repository's commit statuses and comments go."""

    api_url: str
    path: str


class Forge(Section):
    """Commit statuses, and one comment for each pull request."""

    PUBLIC_SITE: ClassVar[str] = ""
    PUBLIC_API: ClassVar[str] = ""
    API_PATH: ClassVar[str]

    token_env: Variable | None = None
    """The environment variable that holds the access token."""
    connection: str | None = None
    """An Airflow connection whose password is the token."""
    repository: str | None = None
    """`OWNER/NAME`. Default: from `source.repository`."""
    api_url: str | None = None
    """The API's address. Default: on the host of `source.repository`."""

    @field_validator("repository")
    @classmethod
    def _is_a_path(cls, repository: str | None) -> str | None:
        if repository is not None and not re.fullmatch(r"[\w.-]+(/[\w.-]+)+", repository):
            raise ValueError(f'"{repository}" is not like OWNER/NAME')
        return repository

    @field_validator("api_url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
            raise ValueError(f"write it like https://git.example.org{cls.API_PATH}")
        return url and url.rstrip("/")

    @model_validator(mode="after")
    def _has_one_secret(self) -> Self:
        if (self.token_env is None) == (self.connection is None):
            raise ValueError("give either token_env or connection")
        return self

    def project(self, source_repository: str | None) -> Project:
        """Fills in what was left out from the source's URL, or raises ValueError."""
        section = f"notify.{type(self).__name__.lower()}"
        if source_repository is None:
            raise ValueError(f"{section} reports on commits, so the study needs a source")
        remote = _REMOTE.fullmatch(source_repository)
        if not remote:
            if not self.repository:
                raise ValueError(
                    f"{section} needs `repository: OWNER/NAME`, as the source is not a forge's URL"
                )
            if not (self.api_url or self.PUBLIC_API):
                raise ValueError(f"{section} needs `api_url`, as the source is not a forge's URL")
            return Project(self.api_url or self.PUBLIC_API, self.repository)
        site = remote["site"] or f"https://{remote['ssh'] or remote['scp']}"
        public = self.PUBLIC_API and site.lower().endswith(
            (f"/{self.PUBLIC_SITE}", f".{self.PUBLIC_SITE}")
        )
        api_url = self.api_url or (self.PUBLIC_API if public else site + self.API_PATH)
        return Project(api_url, self.repository or remote["project"])


class GitHub(Forge):
    PUBLIC_SITE = "github.com"
    PUBLIC_API = "https://api.github.com"
    API_PATH = "/api/v3"


class GitLab(Forge):
    PUBLIC_SITE = "gitlab.com"
    PUBLIC_API = "https://gitlab.com/api/v4"
    API_PATH = "/api/v4"


class Gitea(Forge):
    """Commit statuses and comments on Gitea, Forgejo or Codeberg."""

    API_PATH = "/api/v1"


class Email(Section):
    to: Axis[Address]
    sender: Address | None = None
    """The From address. Default: the first recipient."""
    host: str = "localhost"
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The server's port. Default: 25, 587 or 465, for the security none, starttls or tls."""
    security: Annotated[Literal["none", "starttls", "tls"], AnyCase] | None = None
    """Encryption. Default: tls on port 465, starttls on 587 or with a login, otherwise none."""
    username: str | None = None
    password_env: Variable | None = None
    """The environment variable that holds the password."""
    connection: str | None = None
    """An Airflow connection whose password is the password."""

    @model_validator(mode="after")
    def _has_a_whole_login(self) -> Self:
        if self.password_env and self.connection:
            raise ValueError("give either password_env or connection")
        if bool(self.username) != bool(self.password_env or self.connection):
            raise ValueError("a login needs username, and password_env or connection")
        return self


class Slack(Section):
    """An incoming webhook of Slack, or of a chat that takes the same messages."""

    url_env: Variable | None = None
    """The environment variable that holds the webhook's URL, which is a secret."""
    connection: str | None = None
    """An Airflow connection whose password is the URL."""

    @model_validator(mode="after")
    def _has_one_secret(self) -> Self:
        if (self.url_env is None) == (self.connection is None):
            raise ValueError("give either url_env or connection")
        return self


class Notify(Section):
    """Who is told of findings."""

    github: GitHub | None = None
    gitlab: GitLab | None = None
    gitea: Gitea | None = None
    email: Email | None = None
    slack: Slack | None = None
    kinds: Axis[FindingKind] = get_args(FindingKind)
    """The findings that go out by e-mail and Slack. Default: all."""

    @property
    def forges(self) -> dict[str, Forge]:
        """Returns those that are set, by their key."""
        return {name: channel for name, channel in self if isinstance(channel, Forge)}

    @property
    def secret_names(self) -> tuple[str, ...]:
        """Lists the environment variables that builds and jobs must not see."""
        names = (
            *(forge.token_env for forge in self.forges.values()),
            self.email and self.email.password_env,
            self.slack and self.slack.url_env,
        )
        return tuple(name for name in names if isinstance(name, str))

    def check_source(self, repository: str | None) -> None:
        """Raise ValueError unless each forge can tell which project it reports to."""
        for forge in self.forges.values():
            forge.project(repository)
