"""Puts a CI job's token to use, for git, for comments and for the forge's API."""

import logging
import os
from collections.abc import Iterable, MutableMapping
from urllib.parse import quote

import httpx

from scalewatch.cli.ci.events import CiJob
from scalewatch.model.errors import UnreachableError
from scalewatch.notify.faults import MessageRefusedError, PassingFaultError
from scalewatch.notify.web import request
from scalewatch.study.notify import Notify
from scalewatch.study.study import Study

log = logging.getLogger(__name__)


def lend_token_to_git(
    job: CiJob, variables: MutableMapping[str, str] = os.environ, addresses: Iterable[str] = ()
) -> None:
    """Has git use the token for the job's own repository. It is written nowhere.

    Forges ignore letter case and git does not, so `addresses` adds the study's own spellings.
    """
    if not (job.token_env and job.site and job.project):
        return
    helper = f'!f() {{ echo username=oauth2; echo "password=${job.token_env}"; }}; f'
    count = int(variables.get("GIT_CONFIG_COUNT") or 0)
    own = [f"{job.site}/{job.project}{suffix}" for suffix in ("", ".git")]
    spelled = (address.rstrip("/") for address in addresses if _is_jobs_own(job, address))
    for address in dict.fromkeys([*own, *map(str.lower, own), *spelled]):
        for value in ("", helper):  # The empty one turns off helpers that would store the token.
            key = f"credential.{address}.helper"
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


def repositories_of(study: Study) -> list[str]:
    targets = (study.source, study.store and study.store.git, study.publish and study.publish.git)
    return [target.repository for target in targets if target]


def target_branch(job: CiJob, merge_request: int) -> str | None:
    """Asks GitLab what a merge request would be merged into. Without a token it cannot."""
    if not (job.token_env and job.api_url and job.project):
        return None
    path = f"projects/{quote(job.project, safe='')}/merge_requests/{merge_request}"
    try:
        return str(_call(job, "GET", path).json()["target_branch"])
    except (MessageRefusedError, PassingFaultError, ValueError, KeyError) as error:
        raise UnreachableError(f"cannot read merge request {merge_request}: {error}") from None


def request_pages_build(study: Study, job: CiJob) -> None:
    """Has GitHub Pages show the published branch, which a push with the job's token does not."""
    target = study.publish and study.publish.git
    if not (job.forge == "github" and job.token_env and job.api_url and target):
        return
    try:
        if _is_jobs_own(job, target.repository):
            _call(job, "POST", f"repos/{job.project}/pages/builds")
    except (MessageRefusedError, PassingFaultError) as error:
        if getattr(error, "status", None) != 404:  # The repository has no Pages.
            log.warning("GitHub Pages may not be updated; give the job `pages: write`: %s", error)


def _is_jobs_own(job: CiJob, address: str) -> bool:
    return address.lower().rstrip("/").removesuffix(".git") == f"{job.site}/{job.project}".lower()


def _call(job: CiJob, method: str, path: str) -> httpx.Response:
    url, token = f"{job.api_url}/{path}", os.environ[job.token_env or ""].strip()
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}) as client:
        return request(client, method, url, secret=token, name=f"{method} {url}")
