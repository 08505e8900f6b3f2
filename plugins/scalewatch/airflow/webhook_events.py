"""What a delivery from GitHub, GitLab or Gitea says has happened."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote_plus

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from scalewatch.model.errors import InputError

Hash = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
Number = Annotated[int, Field(strict=True, gt=0, lt=2**31)]
Payload = TypeVar("Payload", bound=BaseModel)

# GitLab's and Gitea's payloads do not mark bots. These are the names that GitLab gives to access
# tokens, service accounts and its own bots, and that people give to theirs.
_BOT_NAME = re.compile(
    r"^(project|group)_\d+_bot|^service[-_]account|(^|[-_.])bot([-_.]|\d*$)", re.IGNORECASE
)


@dataclass(frozen=True)
class Pushed:
    """A branch has a new head, by a push or a merge."""

    branch: str
    default_branch: str | None
    commit: str


@dataclass(frozen=True)
class Labelled:
    """Someone added labels to an open pull request."""

    branch: str
    """The one that it would be merged into."""
    default_branch: str | None
    commit: str
    number: int
    labels: tuple[str, ...]
    user: str
    by_bot: bool


@dataclass(frozen=True, kw_only=True)
class Commented:
    """Someone wrote a new comment on an open pull request."""

    forge: str
    """Its key in the `notify` section."""
    id: int
    number: int
    text: str
    user: str
    user_id: int
    by_bot: bool
    default_branch: str | None
    head: str | None
    branch: str | None
    """GitHub names neither, and gives the two times instead."""
    written_at: datetime | None = None
    last_change: datetime | None = None
    """Of the pull request, this comment included."""


@dataclass(frozen=True)
class Ignored:
    reason: str


Event = Pushed | Labelled | Commented | Ignored


def _at(*path: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class _Push(BaseModel):
    ref: str
    after: Hash
    github_default: str | None = _at("repository", "default_branch", default=None)
    gitlab_default: str | None = _at("project", "default_branch", default=None)


class _PullRequest(BaseModel):
    action: str
    number: Number = _at("pull_request", "number")
    state: str = _at("pull_request", "state")
    merged: bool | None = _at("pull_request", "merged", default=None)
    head: Hash = _at("pull_request", "head", "sha")
    branch: str = _at("pull_request", "base", "ref")
    default_branch: str | None = _at("repository", "default_branch", default=None)
    label: str | None = _at("label", "name", default=None)
    user: str = _at("sender", "login", default="")
    user_type: str = _at("sender", "type", default="User")


class _MergedPullRequest(BaseModel):
    commit: Hash = _at("pull_request", "merge_commit_sha")


class _Comment(BaseModel):
    id: int = _at("comment", "id")
    text: str = _at("comment", "body")
    written_at: AwareDatetime = _at("comment", "created_at")
    changed_at: AwareDatetime | None = _at("issue", "updated_at", default=None)
    number: Number = _at("issue", "number")
    state: str = _at("issue", "state")
    user: str = _at("comment", "user", "login")
    user_id: int = _at("comment", "user", "id", default=0)
    user_type: str | None = _at("comment", "user", "type", default=None)
    head: Hash | None = _at("pull_request", "head", "sha", default=None)
    branch: str | None = _at("pull_request", "base", "ref", default=None)
    default_branch: str | None = _at("repository", "default_branch", default=None)
    pull_request: object = _at("issue", "pull_request", default=None)


class _Note(BaseModel):
    id: int = _at("object_attributes", "id")
    text: str = _at("object_attributes", "note")
    action: str | None = _at("object_attributes", "action", default=None)
    created_at: str | None = _at("object_attributes", "created_at", default=None)
    updated_at: str | None = _at("object_attributes", "updated_at", default=None)
    number: Number = _at("merge_request", "iid")
    state: str = _at("merge_request", "state")
    head: Hash = _at("merge_request", "last_commit", "id")
    branch: Annotated[str, Field(min_length=1)] = _at("merge_request", "target_branch")
    default_branch: str | None = _at("project", "default_branch", default=None)
    user: str = _at("user", "username")
    user_id: int = _at("user", "id")


class _Label(BaseModel):
    title: str


class _MergeRequestAttributes(BaseModel):
    action: str | None = None
    iid: Number
    state: str
    target_branch: str
    head: Hash | None = _at("last_commit", "id", default=None)
    merge_commit_sha: Hash | None = None
    squash_commit_sha: Hash | None = None
    squash: bool | None = None
    oldrev: str | None = None


class _MergeRequest(BaseModel):
    object_attributes: _MergeRequestAttributes
    default_branch: str | None = _at("project", "default_branch", default=None)
    labels_before: list[_Label] | None = _at("changes", "labels", "previous", default=None)
    labels_after: list[_Label] | None = _at("changes", "labels", "current", default=None)
    user: str = _at("user", "username", default="")
    by_bot: bool = _at("user", "bot", default=False)


def parse_github(kind: str | None, body: bytes, forge: str = "github") -> Event:
    """Reads a delivery of GitHub, or of Gitea, which imitates it. `kind` is X-GitHub-Event."""
    payload = _decode(body)
    if kind == "push":
        return _push(_read(_Push, payload))
    if kind == "pull_request":
        return _pull_request(payload)
    if kind == "issue_comment":
        return _comment(payload, forge)
    if not kind:
        raise InputError("the X-GitHub-Event header is missing")
    if kind == "ping":
        return Ignored("this is a ping; the webhook and its secret work")
    return Ignored(f"only push, pull request and comment events start runs, not {kind}")


def parse_gitlab(body: bytes) -> Event:
    payload = _decode(body)
    kind = payload.get("object_kind") or payload.get("event_name")
    if kind in ("push", "tag_push"):
        return _push(_read(_Push, payload))
    if kind == "merge_request":
        return _merge_request(_read(_MergeRequest, payload))
    if kind == "note" and payload.get("merge_request"):
        return _note(_read(_Note, payload))
    if kind == "note":
        return Ignored("the comment is not on a merge request")
    if not kind:
        raise InputError("the payload has no object_kind")
    return Ignored(f"only push, merge request and comment events start runs, not {kind}")


def _decode(body: bytes) -> dict[str, Any]:
    text = body.decode("utf-8-sig", errors="replace")
    if text.startswith("payload="):  # GitHub's default, application/x-www-form-urlencoded.
        text = unquote_plus(text.removeprefix("payload=").partition("&")[0])
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise InputError("the body is not a JSON object")
    return payload


def _read(shape: type[Payload], payload: dict[str, Any]) -> Payload:
    try:
        return shape.model_validate(payload)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        is_hash = error["type"] == "string_pattern_mismatch"
        cause = "must be a full commit hash" if is_hash else error["msg"].lower()
        raise InputError(f"{'.'.join(map(str, error['loc']))} in the payload: {cause}") from None


def _push(push: _Push) -> Event:
    if push.ref.startswith("refs/tags/"):
        return Ignored(f"{push.ref.removeprefix('refs/tags/')} is a tag, and tags start no runs")
    if not push.ref.startswith("refs/heads/"):
        return Ignored(f"{push.ref} is not a branch")
    branch = push.ref.removeprefix("refs/heads/")
    if not push.after.strip("0"):
        return Ignored(f"branch {branch} was deleted")
    return Pushed(branch, push.github_default or push.gitlab_default, push.after)


def _pull_request(payload: dict[str, Any]) -> Event:
    pull = _read(_PullRequest, payload)
    name = f"pull request {pull.number}"
    if pull.action == "closed":
        # An unmerged one has a merge_commit_sha too: that of GitHub's trial merge.
        if not pull.merged:
            return Ignored(f"{name} was closed without being merged")
        return Pushed(pull.branch, pull.default_branch, _read(_MergedPullRequest, payload).commit)
    if pull.action == "label_updated":
        return Ignored("Gitea does not say which label was added; comment /scalewatch instead")
    if pull.action != "labeled" or pull.label is None:
        return Ignored(f"{name} was neither merged nor given a label; the action is {pull.action}")
    if pull.state != "open":
        return Ignored(f"{name} is no longer open")
    return Labelled(
        pull.branch,
        pull.default_branch,
        pull.head,
        pull.number,
        (pull.label,),
        pull.user,
        by_bot=pull.user_type == "Bot",
    )


def _comment(payload: dict[str, Any], forge: str) -> Event:
    if payload.get("action") != "created":
        return Ignored("only a new comment can start a run")
    comment = _read(_Comment, payload)
    if comment.pull_request is None or comment.state != "open":
        return Ignored("the comment is not on an open pull request")
    kind = comment.user_type
    return Commented(
        forge=forge,
        by_bot=kind == "Bot" if kind else bool(_BOT_NAME.search(comment.user)),
        last_change=max(comment.written_at, comment.changed_at or comment.written_at),
        **comment.model_dump(exclude={"changed_at", "state", "user_type", "pull_request"}),
    )


def _note(note: _Note) -> Event:
    # One version of GitLab sends edits without saying so.
    if note.action != "create" if note.action else note.updated_at != note.created_at:
        return Ignored("only a new comment can start a run")
    if note.state != "opened":
        return Ignored("the comment is not on an open merge request")
    return Commented(
        forge="gitlab",
        by_bot=bool(_BOT_NAME.search(note.user)),
        **note.model_dump(exclude={"action", "created_at", "updated_at", "state"}),
    )


def _merge_request(event: _MergeRequest) -> Event:
    request = event.object_attributes
    name = f"merge request {request.iid}"
    if request.action == "merge":
        if commit := _merged_head(request):
            return Pushed(request.target_branch, event.default_branch, commit)
        return Ignored(f"{name} was fast-forwarded to an unnamed commit; its push event counts")
    if request.action == "close":
        return Ignored(f"{name} was closed without being merged")
    before = {label.title for label in event.labels_before or []}
    added = tuple(label.title for label in event.labels_after or [] if label.title not in before)
    # On a push, which sets oldrev, some versions of GitLab list every label as newly added.
    if not added or request.oldrev or request.action not in ("open", "update"):
        return Ignored(f"{name} was neither merged nor given a label")
    if request.state != "opened" or not request.head:
        return Ignored(f"{name} is no longer open, or has no commits")
    return Labelled(
        request.target_branch,
        event.default_branch,
        request.head,
        request.iid,
        added,
        event.user,
        by_bot=event.by_bot or bool(_BOT_NAME.search(event.user)),
    )


def _merged_head(request: _MergeRequestAttributes) -> str | None:
    if named := request.merge_commit_sha or request.squash_commit_sha:
        return named
    # Many versions of GitLab do not say whether they squashed, and then last_commit may be a
    # commit that never reaches the branch.
    return request.head if request.squash is False else None
