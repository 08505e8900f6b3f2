"""A plot as an SVG, PDF or PNG file."""

from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from textwrap import fill
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scalewatch.model.errors import InputError
from scalewatch.probe.files import write_atomically
from scalewatch.report.figures import plots
from scalewatch.report.figures.selection import PlotChoice, select
from scalewatch.store.store import Store

_FORMATS = ("svg", "pdf", "png")
_FIGURES = ("value", "speedup", "efficiency")
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # Names may hold dollar signs.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#eceef2",
}


def write_plot(
    store: Store, kind: str, wanted: PlotChoice, out: Path, *, show: str, title: str | None
) -> None:
    """Writes a plot in the format of the name's ending. `show` picks a scaling plot's figure."""
    kinds = {
        "scaling": partial(plots.scaling, figure=show),
        "history": partial(plots.history),
        "variants": partial(plots.variants),
    }
    format = out.suffix.lower().removeprefix(".")
    if kind not in kinds:
        raise InputError(f'there is no plot "{kind}"; choose {", ".join(kinds)}')
    if show not in (allowed := _FIGURES if kind == "scaling" else _FIGURES[:1]):
        raise InputError(f'a {kind} plot cannot show "{show}"; choose {", ".join(allowed)}')
    if format not in _FORMATS or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .svg, .pdf or .png")
    save_picture(partial(kinds[kind], chosen=select(store, wanted)), [out], title)


def save_picture(
    draw: Callable[[Axes], plots.Drawn], files: Sequence[Path], title: str | None = None
) -> None:
    """Draws once, and saves that in the format of each file's ending."""
    with rc_context(_SETTINGS):
        figure = Figure(figsize=(6, 3.8))
        axes = figure.subplots()
        drawn = draw(axes)
        heading = fill(drawn.title if title is None else title, 70)
        axes.set_title(heading, loc="left", fontweight="bold", pad=18 if drawn.caption else 6)
        axes.text(0, 1.02, drawn.caption, transform=axes.transAxes, fontsize=7.5, color="dimgray")
        handles, names = axes.get_legend_handles_labels()
        # The picture grows around the legend, however long that is.
        names = [fill(name, 45) for name in names]
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
        for file in files:
            picture = BytesIO()
            figure.savefig(picture, format=file.suffix.lower()[1:], bbox_inches="tight", dpi=200)
            try:
                write_atomically(file, picture.getvalue())
            except OSError as error:
                raise InputError(f"cannot write {file}: {error.strerror or error}") from error
