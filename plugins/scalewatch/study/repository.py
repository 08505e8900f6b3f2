"""A git repository as the study file names it."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo, field_validator

from scalewatch.model.fields import Section, study_folder


def _locate(repository: str, info: ValidationInfo) -> str:
    if re.match(r"https?://[^/]*@|[a-z+]+://[^/@]*:[^/@]*@", repository):
        raise ValueError(
            "the URL holds credentials, which would be stored; use a git credential helper"
        )
    if repository.startswith("-"):
        raise ValueError(f'"{repository}" is neither a URL nor a path')
    if re.match(r"[^/]+:", repository):
        return repository
    return str((study_folder(info) / Path(repository).expanduser()).resolve())


Repository = Annotated[str, AfterValidator(_locate)]


class Branch(Section):
    """A branch that scalewatch pushes to. Its other files are left alone."""

    repository: Repository
    """A URL or a path."""
    branch: str = "scalewatch-results"
    """The branch to push to, which is created if it does not exist."""

    @field_validator("branch")
    @classmethod
    def _names_a_branch(cls, branch: str) -> str:
        if not branch or re.search(r"^[-/.]|[\s~^:?*\[\\]|\.\.|//|@\{|[/.]$", branch):
            raise ValueError(f'"{branch}" cannot name a git branch')
        return branch

    @property
    def label(self) -> str:
        return f"branch {self.branch} of {self.repository}"
