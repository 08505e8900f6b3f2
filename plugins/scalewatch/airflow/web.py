"""The routes under /scalewatch. Airflow leaves a plugin's routes open, so we guard them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse, StreamingResponse

from scalewatch.airflow import internals, webhook
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.home import Home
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
    table: str = "measurements",
    format: str = "csv",
    study: Names = None,
    benchmark: Names = None,
    commits: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> StreamingResponse:
    from scalewatch.report.export import MEDIA_TYPES, write_export
    from scalewatch.report.export_filter import RowFilter

    rows = RowFilter(study=study, benchmark=benchmark, commits=commits, since=since, until=until)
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
def explain(request: Request, error: ScalewatchError) -> Response:
    return JSONResponse({"detail": str(error)}, 400 if isinstance(error, InputError) else 500)


@app.exception_handler(HTTPException)
async def offer_login(request: Request, error: HTTPException) -> Response:
    """Sends a browser without a login to the login page, as when it follows a message's link."""
    browsing = request.method == "GET" and "text/html" in request.headers.get("accept", "")
    if browsing and error.status_code in (401, 403):
        return RedirectResponse(internals.login_url(str(request.url)))
    return await http_exception_handler(request, error)
