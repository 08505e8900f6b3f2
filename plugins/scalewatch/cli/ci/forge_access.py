"""Puts a CI job's token to use, for git and for comments."""

import os
from collections.abc import MutableMapping

from scalewatch.cli.ci.events import CiJob
from scalewatch.study.notify import Notify
from scalewatch.study.study import Study


def lend_token_to_git(job: CiJob, variables: MutableMapping[str, str] = os.environ) -> None:
    """Has git use the token for the job's own repository. It is written nowhere."""
    if not (job.token_env and job.site and job.project):
        return
    helper = f'!f() {{ echo username=oauth2; echo "password=${job.token_env}"; }}; f'
    count = int(variables.get("GIT_CONFIG_COUNT") or 0)
    for suffix in ("", ".git"):
        for value in ("", helper):  # The empty one turns off helpers that would store the token.
            key = f"credential.{job.site}/{job.project}{suffix}.helper"
            variables[f"GIT_CONFIG_KEY_{count}"] = key
            variables[f"GIT_CONFIG_VALUE_{count}"] = value
            count += 1
    variables["GIT_CONFIG_COUNT"] = str(count)


def with_jobs_forge(study: Study, job: CiJob) -> Study:
    """Has the study report to the job's forge, unless its file sets that up itself."""
    notify = study.notify or Notify()
    if not (study.source and job.token_env and job.project and job.api_url):
        return study
    if job.forge in notify.forges:
        return study
    own = {"token_env": job.token_env, "repository": job.project, "api_url": job.api_url}
    notify = Notify.model_validate(notify.model_dump() | {job.forge: own})
    return study.model_copy(update={"notify": notify})
