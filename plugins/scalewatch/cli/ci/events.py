"""What a CI service's variables say has happened."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.study.benchmark import Occasion


@dataclass(frozen=True)
class OnBranch:
    """A push, a schedule, or a start by hand. What is not named is the study's own."""

    occasion: Occasion | None
    branch: str | None = None
    commit: str | None = None
    merge_request: int | None = None
    """An open one of this branch, where GitLab tests it in the branch's own pipeline."""


@dataclass(frozen=True)
class OnPullRequest:
    number: int
    branch: str
    """The one that it would be merged into."""
    head: str
    head_ref: str
    base: str | None
    """That branch's commit when the event was sent, if the service says."""


@dataclass(frozen=True)
class NothingToDo:
    reason: str


Event = OnBranch | OnPullRequest | NothingToDo


@dataclass(frozen=True)
class CiJob:
    event: Event
    default_branch: str | None = None
    forge: str | None = None
    """Its key in the `notify` section."""
    project: str | None = None
    site: str | None = None
    api_url: str | None = None
    token_env: str | None = None
    """The variable that holds a token, if one does."""
    summary: Path | None = None
    """The file that the service shows as the job's summary."""


def read_job(variables: Mapping[str, str]) -> CiJob:
    """Reads the job that this process is part of. Outside CI, that is a scheduled one."""
    variables = {name: value for name, value in variables.items() if value}
    try:
        if "GITLAB_CI" in variables:
            return _gitlab_job(variables)
        if variables.keys() & {"GITHUB_ACTIONS", "GITEA_ACTIONS", "FORGEJO_ACTIONS"}:
            return _actions_job(variables)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"cannot read the CI service's event: {cause}") from None
    return CiJob(OnBranch("schedule"))


def _actions_job(given: Mapping[str, str]) -> CiJob:
    variables = {re.sub("^FORGEJO_", "GITHUB_", name): given[name] for name in given} | {**given}
    file = variables.get("GITHUB_EVENT_PATH")
    payload = json.loads(Path(file).read_bytes()) if file else {}
    event = _actions_event(variables, payload)
    is_gitea = bool(given.keys() & {"GITEA_ACTIONS", "FORGEJO_ACTIONS"})
    tokens = ["GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN"] if is_gitea else ["GITHUB_TOKEN"]
    default_branch = (payload.get("repository") or {}).get("default_branch")
    if variables["GITHUB_EVENT_NAME"] == "schedule":  # Its payload can be empty.
        default_branch = default_branch or variables.get("GITHUB_REF_NAME")
    summary = variables.get("GITHUB_STEP_SUMMARY")
    return CiJob(
        event,
        default_branch,
        forge="gitea" if is_gitea else "github",
        project=variables.get("GITHUB_REPOSITORY"),
        site=variables.get("GITHUB_SERVER_URL"),
        api_url=variables.get("GITHUB_API_URL"),
        token_env=next((name for name in tokens if name in given), None),
        summary=Path(summary) if summary else None,
    )


def _actions_event(variables: Mapping[str, str], payload: Mapping[str, Any]) -> Event:
    name = variables["GITHUB_EVENT_NAME"]
    if name == "schedule":
        return OnBranch("schedule")
    if name in ("pull_request", "pull_request_target"):
        return _pull_request(payload, with_secrets=name == "pull_request_target")
    if name not in ("push", "workflow_dispatch"):
        return NothingToDo(f"the event {name} starts no run")
    ref = variables.get("GITHUB_REF") or payload["ref"]
    if not ref.startswith("refs/heads/") or payload.get("deleted"):
        return NothingToDo(f"{ref} is not a branch")
    commit = variables.get("GITHUB_SHA") or payload["after"]
    return OnBranch("merge" if name == "push" else None, ref.removeprefix("refs/heads/"), commit)


def _pull_request(payload: Mapping[str, Any], *, with_secrets: bool) -> Event:
    pull = payload["pull_request"]
    number, head, base = int(pull.get("number") or payload["number"]), pull["head"], pull["base"]
    if payload.get("action") == "closed":
        return NothingToDo(f"pull request {number} is closed")
    origin, target = ((end.get("repo") or {}).get("full_name") for end in (head, base))
    if with_secrets and origin != target and payload.get("action") != "labeled":
        return NothingToDo("on pull_request_target, only adding a label starts a fork's code")
    return OnPullRequest(
        number, base["ref"], head["sha"], f"refs/pull/{number}/head", base.get("sha")
    )


def _gitlab_job(variables: Mapping[str, str]) -> CiJob:
    return CiJob(
        _gitlab_event(variables),
        variables.get("CI_DEFAULT_BRANCH"),
        forge="gitlab",
        project=variables.get("CI_MERGE_REQUEST_PROJECT_PATH") or variables.get("CI_PROJECT_PATH"),
        site=variables.get("CI_SERVER_URL"),
        api_url=variables.get("CI_API_V4_URL"),
        # The job's own token may not write comments.
        token_env="GITLAB_TOKEN" if "GITLAB_TOKEN" in variables else None,
    )


def _gitlab_event(variables: Mapping[str, str]) -> Event:
    source = variables["CI_PIPELINE_SOURCE"]
    if source == "merge_request_event":
        number = int(variables["CI_MERGE_REQUEST_IID"])
        return OnPullRequest(
            number,
            variables["CI_MERGE_REQUEST_TARGET_BRANCH_NAME"],
            # A merged results pipeline runs at a trial merge, and names the head apart.
            variables.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or variables["CI_COMMIT_SHA"],
            f"refs/merge-requests/{number}/head",
            variables.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
            or variables.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
        )
    if source == "schedule":
        return OnBranch("schedule")
    if "CI_COMMIT_BRANCH" not in variables:
        return NothingToDo("the pipeline is not one of a branch")
    occasion: Occasion | None = "merge" if source == "push" else None
    own = re.escape(variables.get("CI_PROJECT_PATH", ""))
    is_open = re.search(rf"(?:^|,){own}!(\d+)", variables.get("CI_OPEN_MERGE_REQUESTS", ""))
    branch, commit = variables["CI_COMMIT_BRANCH"], variables["CI_COMMIT_SHA"]
    return OnBranch(occasion, branch, commit, int(is_open[1]) if is_open else None)
