"""`scalewatch report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write it. Default: the home's report folder."),
    ] = None,
    publish: Annotated[
        Path | None,
        typer.Option(metavar="STUDY", help="Also send this study file's report to its targets."),
    ] = None,
) -> None:
    """Write the static site, and print the path of its first page."""
    from scalewatch.model.home import Home
    from scalewatch.report import publishing, site
    from scalewatch.study.file import load_study

    home = Home.find()
    index = None
    if publish:
        index = publishing.publish(home, load_study(publish).study)
    if out or not index:
        index = site.write_site(home, out.expanduser().resolve() if out else home.report)
    typer.echo(index)
