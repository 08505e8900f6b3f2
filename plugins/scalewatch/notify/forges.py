"""Commit statuses and pull-request comments on GitHub, GitLab and Gitea."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

import httpx

from scalewatch.notify.faults import MessageRefusedError, UndeliverableError
from scalewatch.notify.markup import one_line
from scalewatch.notify.status import CommitStatus
from scalewatch.notify.web import request
from scalewatch.study.notify import Project

PAGE_SIZE = 100
MAX_PAGES = 100
_GITLAB_DEVELOPER = 30

_GONE = re.compile(r"no commit found|commit not found|is locked|maximum number of", re.IGNORECASE)


@dataclass(frozen=True)
class PullRequest:
    head: str
    branch: str
    """The one that it would be merged into."""
    changed_at: datetime
    pushed_at: datetime | None
    """The last push to the repository that it comes from, by the forge's clock."""


class ForgeApi(ABC):
    """What we ask of a forge. Each call may be repeated: none leaves a second comment."""

    def __init__(self, client: httpx.Client, project: Project, token: str) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise MessageRefusedError(
                "the token is malformed: it holds spaces or unusual characters"
            )
        self.client, self.project, self._token = client, project, token

    @abstractmethod
    def set_status(self, status: CommitStatus) -> None: ...

    @abstractmethod
    def write_comment(self, pull_request: int, marker: str, body: str) -> None:
        """Replace our comment that starts with the marker, or add one."""

    @abstractmethod
    def merged_pull_request(self, commit: str) -> int | None:
        """Finds the pull request that brought the commit in."""

    @abstractmethod
    def may_write(self, user: str, user_id: int) -> bool:
        """Tells whether the account may push to the repository."""

    def read_project(self) -> None:
        """Reads the project, which fails if the API, the token or the project is wrong."""
        self._call("GET", self._root)

    @property
    @abstractmethod
    def _root(self) -> str: ...

    def _call(self, method: str, path: str, **content: Any) -> httpx.Response:
        url = f"{self.project.api_url}/{path}"
        headers = {"Authorization": f"Bearer {self._token}", "User-Agent": "scalewatch"}
        name = f"{method} {url}"
        try:
            response = request(
                self.client, method, url, secret=self._token, name=name, headers=headers, **content
            )
        except MessageRefusedError as error:
            if error.status == 410 or _GONE.search(str(error)):
                raise UndeliverableError(str(error)) from None
            if error.status in (401, 403, 404):
                advice = f"check that the token is valid and may write to {self.project.path}"
                raise MessageRefusedError(f"{error}; {advice}", error.status) from None
            raise
        # A sign-in page in front of the API answers 200 to everything.
        if not response.text.lstrip().startswith(("{", "[")):
            raise MessageRefusedError(f"{url} did not answer like the API; check api_url")
        return response

    def _get_if_there(self, path: str) -> dict[str, Any]:
        """Reads an object, which is empty where the forge knows none."""
        try:
            return dict(self._call("GET", path).json())
        except MessageRefusedError as error:
            if error.status != 404:
                raise
            return {}

    def _pages(self, path: str) -> Iterator[dict[str, Any]]:
        # The link to the next page is not followed, as the token would go wherever it points.
        for page in range(1, MAX_PAGES + 1):
            response = self._call("GET", path, params={"per_page": PAGE_SIZE, "page": page})
            yield from response.json()
            if "next" not in response.links and not response.headers.get("x-next-page"):
                return

    def _find_comment(self, path: str, marker: str) -> int | None:
        # Anyone can write the marker, and could then rewrite what we put in their comment.
        for comment in self._pages(path):
            if (comment.get("body") or "").startswith(marker) and self._is_ours(comment):
                return int(comment["id"])
        return None

    @abstractmethod
    def _is_ours(self, comment: dict[str, Any]) -> bool: ...


class GitHubApi(ForgeApi):
    def set_status(self, status: CommitStatus) -> None:
        content = {
            "state": status.state,
            "context": _narrow(status.context, 255),
            "description": _narrow(status.description, 140),
            "target_url": status.url,
        }
        self._call("POST", f"{self._root}/statuses/{status.commit}", json=content)

    def write_comment(self, pull_request: int, marker: str, body: str) -> None:
        issues = f"{self._root}/issues"
        content = {"body": f"{marker}\n{body}"}
        if earlier := self._find_comment(f"{issues}/{pull_request}/comments", marker):
            self._call("PATCH", f"{issues}/comments/{earlier}", json=content)
        else:
            self._call("POST", f"{issues}/{pull_request}/comments", json=content)

    def merged_pull_request(self, commit: str) -> int | None:
        pulls = self._pages(f"{self._root}/commits/{commit}/pulls")
        return next((pull["number"] for pull in pulls if pull.get("merged_at")), None)

    def may_write(self, user: str, user_id: int) -> bool:
        rights = self._get_if_there(f"{self._root}/collaborators/{quote(user, safe='')}/permission")
        return rights.get("permission") in ("write", "admin", "owner")

    def pull_request(self, number: int) -> PullRequest:
        pull = self._call("GET", f"{self._root}/pulls/{number}").json()
        pushed_at = (pull["head"].get("repo") or {}).get("pushed_at")
        return PullRequest(
            pull["head"]["sha"],
            pull["base"]["ref"],
            datetime.fromisoformat(pull["updated_at"]),
            datetime.fromisoformat(pushed_at) if pushed_at else None,
        )

    def _is_ours(self, comment: dict[str, Any]) -> bool:
        author = comment.get("user") or {}
        return bool(author.get("id") == self._user if self._user else author.get("type") == "Bot")

    @property
    def _root(self) -> str:
        return f"repos/{self.project.path}"

    @cached_property
    def _user(self) -> int | None:
        """Asks for our user id. None for the token of an app or of Actions, which may not ask."""
        try:
            return int(self._call("GET", "user").json()["id"])
        except MessageRefusedError as error:
            if error.status != 403:
                raise
            return None


class GiteaApi(GitHubApi):
    def merged_pull_request(self, commit: str) -> int | None:
        return self._get_if_there(f"{self._root}/commits/{commit}/pull").get("number")

    def may_write(self, user: str, user_id: int) -> bool:
        try:
            return super().may_write(user, user_id)
        except MessageRefusedError as error:
            if error.status != 403 or self._may_have_teams():
                raise
        # Only its administrators may ask for others' rights. Without teams, which can be
        # assigned though they only read, those who can be assigned are those who may write.
        assignees = self._call("GET", f"{self._root}/assignees").json()
        return any(each["id"] == user_id for each in assignees)

    def _may_have_teams(self) -> bool:
        try:
            self._call("GET", f"{self._root}/teams")
        except MessageRefusedError as error:
            return error.status != 405  # The answer for a person's repository.
        return True


class GitLabApi(ForgeApi):
    def set_status(self, status: CommitStatus) -> None:
        # A status joins the commit's own pipeline, which only the commit's faults may turn red.
        error_state = "failed" if status.code_failed else "skipped"
        state = {"success": "success", "failure": "failed", "error": error_state}[status.state]
        try:
            self._post_status(status, state)
        except MessageRefusedError as error:
            if state == "skipped" and error.status == 400:
                raise UndeliverableError(f"this GitLab has no state 'skipped': {error}") from None
            raise

    def _post_status(self, status: CommitStatus, state: str) -> None:
        path = f"{self._root}/statuses/{status.commit}"
        content = {
            "state": state,
            "name": status.context,
            "description": one_line(status.description, 255),
        }
        if status.url and len(status.url) <= 255:
            content["target_url"] = status.url
        try:
            self._call("POST", path, json=content)
        except UndeliverableError:
            if not status.pull_request:
                raise
            # A commit from a fork is on none of the project's branches.
            ref = f"refs/merge-requests/{status.pull_request}/head"
            self._call("POST", path, json=content | {"ref": ref})

    def write_comment(self, pull_request: int, marker: str, body: str) -> None:
        notes = f"{self._root}/merge_requests/{pull_request}/notes"
        content = {"body": f"{marker}\n{body}"}
        if earlier := self._find_comment(notes, marker):
            self._call("PUT", f"{notes}/{earlier}", json=content)
        else:
            self._call("POST", notes, json=content)

    def merged_pull_request(self, commit: str) -> int | None:
        requests = self._pages(f"{self._root}/repository/commits/{commit}/merge_requests")
        return next((each["iid"] for each in requests if each.get("state") == "merged"), None)

    def may_write(self, user: str, user_id: int) -> bool:
        member = self._get_if_there(f"{self._root}/members/all/{user_id:d}")
        return bool(member.get("access_level", 0) >= _GITLAB_DEVELOPER)

    def _is_ours(self, comment: dict[str, Any]) -> bool:
        return bool((comment.get("author") or {}).get("id") == self._user)

    @property
    def _root(self) -> str:
        return f"projects/{quote(self.project.path, safe='')}"

    @cached_property
    def _user(self) -> int:
        return int(self._call("GET", "user").json()["id"])


APIS: dict[str, type[ForgeApi]] = {"github": GitHubApi, "gitlab": GitLabApi, "gitea": GiteaApi}


def _narrow(text: str, limit: int) -> str:
    """Fits text for a status, in which GitHub refuses emoji and other 4-byte characters."""
    return one_line(re.sub("[\U00010000-\U0010ffff]", "?", text), limit)
