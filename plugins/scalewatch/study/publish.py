"""The study file's `publish` section."""

import re
from pathlib import PurePosixPath

from pydantic import field_validator

from scalewatch.model.fields import Section, StudyPath
from scalewatch.study.repository import Branch


class GitTarget(Branch):
    """A branch that the site is pushed to. Its other files are left alone."""

    branch: str = "gh-pages"
    """The branch to push to, which is created if it does not exist."""
    folder: str = "."
    """Where the site goes within the repository."""
    keep_history: bool = False
    """Add a commit each time. By default scalewatch replaces its own previous commit."""

    @field_validator("folder")
    @classmethod
    def _stays_inside(cls, folder: str) -> str:
        path = PurePosixPath(folder.strip("/"))
        if {"..", ".git"} & {part.lower() for part in path.parts}:
            raise ValueError(f'"{folder}" is not a folder of the repository; write it like docs')
        return str(path)


class Publish(Section):
    """Where this study's report goes after each run, besides the home's own copy."""

    folder: StudyPath | None = None
    """A folder, such as one that a web server serves."""
    git: GitTarget | None = None
    url: str | None = None
    """The site's public address, for links in messages."""
    commit_url: str | None = None
    """A commit's web page, with `{commit}` for its hash. Default: from `source.repository`."""

    @field_validator("url", "commit_url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
            raise ValueError(f'"{url}" is not a web address; write it like https://example.org/x')
        return url

    @field_validator("url")
    @classmethod
    def _names_the_folder(cls, url: str | None) -> str | None:
        """Ends the URL in one slash, so that a page's name can be appended."""
        return url and url.removesuffix("index.html").rstrip("/") + "/"

    @field_validator("commit_url")
    @classmethod
    def _has_a_place_for_the_commit(cls, url: str | None) -> str | None:
        if url is not None and "{commit}" not in url:
            raise ValueError("it needs {commit} where the hash goes")
        return url
