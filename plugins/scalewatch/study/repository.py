"""A git repository as the study file names it."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from scalewatch.model.fields import study_folder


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
