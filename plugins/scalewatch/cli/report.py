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
    replace: Annotated[
        bool, typer.Option("--replace", help="Even where it shows history that this home lacks.")
    ] = False,
) -> None:
    """Write the static site, and print the path of its first page."""
    from scalewatch.model.home import Home
    from scalewatch.report import publishing, site
    from scalewatch.study.file import load_study
    from scalewatch.workflow.tell import publish_study

    home = Home.find()
    index = None
    if publish:
        study = load_study(publish).study
        index = publish_study(home, study, "always" if replace else "if none is lost")
    if out or not index:
        folder = out.expanduser().resolve() if out else home.report
        if not replace:
            publishing.check_keeps_published(home, folder)
        index = site.write_site(home, folder)
    typer.echo(index)
