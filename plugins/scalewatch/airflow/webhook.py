"""POST /hooks/STUDY: GitHub, GitLab and Gitea start runs here. It never waits for git."""

import hashlib
import hmac
import logging
import os
from collections.abc import Mapping

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from scalewatch.airflow.internals import trigger_dag_run
from scalewatch.airflow.studies import find_study
from scalewatch.airflow.webhook_comments import obey
from scalewatch.airflow.webhook_events import Commented, Ignored, parse_github, parse_gitlab
from scalewatch.airflow.webhook_rules import decide
from scalewatch.model.connections import find_secret
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.study.file import StudyFile

MAX_BODY_BYTES = 25_000_000
GITHUB_SIGNATURE = "x-hub-signature-256"
GITLAB_TOKEN = "x-gitlab-token"

log = logging.getLogger(__name__)
router = APIRouter()


@router.post("/hooks/{study}")
async def receive(study: str, request: Request) -> JSONResponse:
    length = request.headers.get("content-length", "")
    if length.isdecimal():
        _refuse_if_too_large(int(length))
    study_file, secret = await run_in_threadpool(_find_webhook, study)
    body = await _authentic_body(request, secret)
    return await run_in_threadpool(_act, study_file, request.headers, body)


def _find_webhook(name: str) -> tuple[StudyFile, bytes]:
    try:
        found = find_study(name)
        if found and found.study.source and (webhook := found.study.webhook):
            secret = find_secret(env=webhook.secret_env, connection=webhook.connection).strip()
            if secret:
                return found, os.fsencode(secret)
    except ScalewatchError as error:
        log.warning("Study %r has no webhook: %s", name, error)
    # One answer for every cause, as the caller has not yet shown that it knows the secret.
    raise HTTPException(
        404, "no such webhook: it needs a valid study with a source, a webhook and its secret"
    )


async def _authentic_body(request: Request, secret: bytes) -> bytes:
    signature, token = request.headers.get(GITHUB_SIGNATURE), request.headers.get(GITLAB_TOKEN)
    if signature is not None:
        body = await _read_body(request)
        if not _same(signature, b"sha256=" + hmac.digest(secret, body, "sha256").hex().encode()):
            raise HTTPException(401, "the signature does not match the study's secret")
        return body
    if token is None:
        raise HTTPException(401, "no X-Hub-Signature-256 or X-Gitlab-Token; set the hook's secret")
    if not _same(token, secret):
        raise HTTPException(401, "the token does not match the study's secret")
    return await _read_body(request)


def _same(header: str, expected: bytes) -> bool:
    """Compares a header with a secret in constant time. Digests hide the secret's length too."""
    digests = (hashlib.sha256(value).digest() for value in (header.encode("latin-1"), expected))
    return hmac.compare_digest(*digests)


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _refuse_if_too_large(len(body))
    return bytes(body)


def _refuse_if_too_large(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is larger than {MAX_BODY_BYTES // 10**6} MB")


def _act(study_file: StudyFile, headers: Mapping[str, str], body: bytes) -> JSONResponse:
    study = study_file.study
    assert study.source and study.webhook
    try:
        if GITHUB_SIGNATURE in headers:  # Gitea and Forgejo send GitHub's headers too.
            forge = "gitea" if "x-gitea-event" in headers else "github"
            event = parse_github(headers.get("x-github-event"), body, forge)
        else:
            event = parse_gitlab(body)
    except InputError as error:
        raise HTTPException(400, _printable(str(error))) from None
    try:
        if isinstance(event, Commented):
            run = obey(event, study_file)
        else:
            run = decide(event, study.source, study.webhook)
        if isinstance(run, Ignored):
            return JSONResponse({"started": False, "reason": _printable(run.reason)})
        started = trigger_dag_run(study.name, run.id, run.conf)
    except ScalewatchError as error:
        raise HTTPException(503, _printable(str(error))) from None
    answer = {"started": started, "run_id": run.id, "commit": run.commit}
    if started:
        return JSONResponse(answer, status_code=202)
    return JSONResponse({**answer, "reason": "this commit already has a run"})


def _printable(text: str) -> str:
    """Makes text fit for UTF-8, since JSON can carry half a surrogate pair."""
    return text[:500].encode(errors="replace").decode()
