"""The routes under /scalewatch. Airflow leaves a plugin's routes open, so we guard them."""

import html
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from inspect import signature
from typing import IO, Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    RedirectResponse,
    StreamingResponse,
)

from scalewatch.airflow import internals, webhook
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.problems import problem_of
from scalewatch.study.links import INDEX

Names = Annotated[list[str] | None, Query()]

behind_login = APIRouter(dependencies=[Depends(internals.login_check())])


# Mounted static files would bypass the login.
@behind_login.get("/report/{page:path}")
def report(page: str) -> FileResponse:
    home = Home.find()
    if not (home.report / INDEX).exists():
        from scalewatch.report.site import write_site

        write_site(home, home.report)
    parts = (page or INDEX).split("/")
    file = home.report.joinpath(*parts)
    if any(part.startswith(".") for part in parts) or not os.path.isfile(file):  # noqa: PTH113
        raise HTTPException(404, "the report has no such page")
    return FileResponse(file, headers={"Cache-Control": "private, no-cache"})


@behind_login.get("/export")
def export(
    request: Request,
    table: str = "measurements",
    format: str = "csv",
    study: Names = None,
    benchmark: Names = None,
    machine: Names = None,
    commits: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> StreamingResponse:
    from scalewatch.report.export import MEDIA_TYPES, write_export
    from scalewatch.report.export_filter import RowFilter

    known = [name for name in signature(export).parameters if name != "request"]
    if unknown := request.query_params.keys() - known:
        raise InputError(f'there is no parameter "{min(unknown)}"; choose from {", ".join(known)}')
    rows = RowFilter(
        study=study, benchmark=benchmark, machine=machine, commits=commits, since=since, until=until
    )
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        write_export(Home.find(), file, format, table, rows)
        stack.pop_all()
    # Both names have been checked by now.
    headers = {"Content-Disposition": f'attachment; filename="{table}.{format}"'}
    return StreamingResponse(_chunks(file), media_type=MEDIA_TYPES[format], headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(2**20):
            yield chunk


app = FastAPI(openapi_url=None)
app.include_router(webhook.router)
app.include_router(behind_login)


@app.exception_handler(ScalewatchError)
@app.exception_handler(OSError)
def explain(request: Request, error: Exception) -> Response:
    detail = problem_of(error) or str(error)
    return JSONResponse({"detail": detail}, 400 if isinstance(error, InputError) else 500)


@app.exception_handler(HTTPException)
async def offer_login(request: Request, error: HTTPException) -> Response:
    """Sends a browser without a login to the login page, as when it follows a message's link."""
    browsing = request.method == "GET" and "text/html" in request.headers.get("accept", "")
    if browsing and error.status_code in (401, 403):
        if request.url.path.endswith(("/report/", f"/report/{INDEX}")):
            return _login_keeping_the_page(str(request.url))
        return RedirectResponse(internals.login_url(str(request.url)))
    return await http_exception_handler(request, error)


def _login_keeping_the_page(url: str) -> Response:
    """Redirects by a script, since only the browser knows the page, which follows the `#`."""
    login, template = (html.escape(internals.login_url(url + end)) for end in ("", "__PAGE__"))
    page = f"""<!doctype html><title>Sign in</title>
<a href="{login}" data-login="{template}">Sign in to see the report</a>
<script>
const login = document.querySelector("a").dataset.login;
location.replace(login.replace("__PAGE__", encodeURIComponent(location.hash)));
</script>"""
    return HTMLResponse(page, 401, {"Cache-Control": "no-store"})
