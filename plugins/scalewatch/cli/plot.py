"""`scalewatch plot`."""

from pathlib import Path
from typing import Annotated

import typer

from scalewatch.cli.arguments import BENCHMARK, Machines, Nodes, option


def plot(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="scaling, history or variants.")],
    out: Annotated[Path, option("FILE", "Ends in .svg, .pdf or .png.")],
    study: Annotated[str | None, option("NAME", "Needed where there are several.")] = None,
    benchmark: Annotated[
        str | None, option("NAME", "Needed where there are several.", *BENCHMARK)
    ] = None,
    param: Annotated[list[str] | None, option("NAME=VALUE", "Picks the case. Repeatable.")] = None,
    scaling: Annotated[str | None, option("KIND", "Picks the case: strong or weak.")] = None,
    metric: Annotated[str | None, option("NAME", "Default: the primary one.")] = None,
    machine: Machines = None,
    variant: Annotated[list[str] | None, option("NAME", "Only this one. Repeatable.")] = None,
    nodes: Nodes = None,
    commit: Annotated[
        str | None, option("REF", "Where to plot, or where a history ends. Default: the newest.")
    ] = None,
    show: Annotated[
        str, option("FIGURE", "Of a scaling plot: value (default), speedup or efficiency.")
    ] = "value",
    title: Annotated[str | None, option("TEXT", "Instead of the case and the commit.")] = None,
) -> None:
    """Draw a benchmark's scaling, history or variants into a file."""
    from scalewatch.model.home import Home
    from scalewatch.report.figures.picture import write_plot
    from scalewatch.report.figures.selection import PlotChoice
    from scalewatch.store.store import Store

    wanted = PlotChoice(
        study=study,
        benchmark=benchmark,
        metric=metric,
        params=param or (),
        scaling=scaling,
        machines=machine or (),
        variants=variant or (),
        nodes=nodes or (),
        commit=commit,
    )
    write_plot(Store(Home.find()), kind, wanted, out.expanduser(), show=show, title=title)
    typer.echo(f"Wrote {out}")
