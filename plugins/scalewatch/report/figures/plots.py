"""The scaling, history and variant plots, each drawn into matplotlib's axes."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from scalewatch.analysis.relative import Floats
from scalewatch.model.errors import InputError
from scalewatch.model.wording import cut
from scalewatch.report.figures import history_marks
from scalewatch.report.figures.selection import Selection
from scalewatch.report.multiples import multiple_for
from scalewatch.results.history import Slot
from scalewatch.results.line import Line, curves_of, machine_of

# Okabe and Ito's, as on the site.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#4b5563", "#a39a00")
_MARKERS = "osD^v<>"
_GUIDE: dict[str, Any] = {"color": "gray", "linestyle": "--", "linewidth": 1}
_LOG_FROM = 20
_MARKED_POINTS = 80

Point = tuple[Line, int]
"""A line, and the index of one of its values."""


class Drawn(NamedTuple):
    title: str
    caption: str
    """What the error bars mean."""


def scaling(axes: Axes, chosen: Selection, figure: str = "value") -> Drawn:
    """Draws the `value`, the `speedup` or the `efficiency` against the placements' size."""
    curves = [on for lines in curves_of(chosen.lines) if (on := _points(lines, chosen.slot))]
    curves.sort(key=lambda curve: machine_of(curve[0][0].series).casefold())
    first = curves[0][0][0]
    if all(len(curve) == 1 for curve in curves):
        raise InputError(f"{first.series.benchmark} has only one placement there, so no scaling")
    if figure != "value" and not first.is_primary:
        raise InputError(f"{first.series.metric} is not the primary metric, so it has no {figure}")
    size_name, size = _size(curves)
    points = [point for curve in curves for point in curve]
    spread, caption = _spread(points)
    scale, label = _unit(first, [line.values[at] for line, at in points])
    names = _names(
        [curve[0][0] for curve in curves], lambda ln: [ln.series.device, ln.series.variant]
    )
    for number, (curve, name) in enumerate(zip(curves, names, strict=True)):
        x, factors = [size(line) for line, _ in curve], spread(curve)
        if figure == "value":
            y = np.array([line.values[at] for line, at in curve]) / scale
            if first.is_primary and len(curves) == 1:
                rated = np.array([line.efficiency[at] for line, at in curve])
                axes.plot(
                    x, y / rated if first.better == "higher" else y * rated, label="ideal", **_GUIDE
                )
        else:
            y = np.array([getattr(line, figure)[at] for line, at in curve])
            factors = factors if first.better == "higher" else 1 / factors[::-1]
            ideal = y / [line.efficiency[at] for line, at in curve]
            axes.plot(x, ideal, label="ideal" if number == 0 else None, **_GUIDE)
        axes.errorbar(x, y, _bars(y, factors), label=name, capsize=2, **_style(number))

    sizes = sorted({size(line) for line, _ in points})
    is_log = sizes[-1] > 4 * sizes[0]
    if is_log:
        axes.set_xscale("log", base=2)
    ticks = sizes if len(sizes) <= 10 else [n for n in sizes if n.bit_count() == 1] or sizes[::3]
    ticks = ticks[:: 1 + (len(ticks) > 10)]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    label = {"value": label, "speedup": "speed-up"}.get(figure, figure)
    axes.set(xlabel=size_name, ylabel=label)
    if figure == "efficiency":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    _scale_y(axes, log=is_log and figure != "efficiency" and first.series.scaling != "weak")
    basis = "Against each curve's smallest placement. " * (figure != "value")
    title = f"{first.series.case_label}, at {chosen.history.slots[chosen.slot].label}"
    return Drawn(title, (basis + caption).strip())


def history(axes: Axes, chosen: Selection) -> Drawn:
    """Draws the lines up to the chosen slot, with their lasting changes and their failures."""
    own = [[(ln, int(at)) for at in np.flatnonzero(ln.slots <= chosen.slot)] for ln in chosen.lines]
    own = [points for points in own if points]
    lines = [points[0][0] for points in own]
    start = min(int(line.slots[0]) for line in lines)
    if start == chosen.slot:
        raise InputError(f"{lines[0].series.benchmark} has a single point, so no history")
    values = np.concatenate([line.values for line in lines])
    spread, caption = _spread([point for points in own for point in points])
    scale, label = _unit(lines[0], values)
    names = _names(lines, lambda line: line.placement.label_parts)
    for number, (line, points, name) in enumerate(zip(lines, own, names, strict=True)):
        x, y = line.slots[: len(points)], line.values[: len(points)] / scale
        style = _style(number)
        if len(x) > _MARKED_POINTS:
            style["markersize"] = 1.5
        axes.errorbar(x, y, _bars(y, spread(points)), label=name, elinewidth=0.5, **style)
    has_changes = history_marks.changes(axes, lines, start, chosen.slot)
    history_marks.failures(axes, chosen, start)
    history_marks.notes(axes, chosen, start)
    ticks = np.unique(np.linspace(start, chosen.slot, 5).round().astype(int))
    axes.set_xticks(ticks, [_dated(chosen.history.slots[slot]) for slot in ticks], fontsize=8)
    axes.set(xlabel="commit" if chosen.history.slots[start].commit else "run", ylabel=label)
    _scale_y(axes, log=bool(np.nanmax(values) > _LOG_FROM * np.nanmin(values)))
    rules = "Dotted rules are lasting changes." * has_changes
    return Drawn(lines[0].series.case_label, f"{caption} {rules}".strip())


def _dated(slot: Slot) -> str:
    label = cut(slot.label, 16)
    return f"{label}\n{slot.date[:10]}" if slot.commit and slot.date else label


def variants(axes: Axes, chosen: Selection) -> Drawn:
    """Draws a bar for each variant at each placement, relative to the reference."""
    points = [p for p in _points(chosen.lines, chosen.slot) if np.isfinite(p[0].relative[p[1]])]
    reference, *others = chosen.variants
    if not points:
        name = chosen.lines[0].series.benchmark
        raise InputError(
            f"the reference, {reference}, has no value there"
            if others
            else f"{name} has no variants"
        )
    shapes = sorted({line.placement.under("") for line, _ in points})
    sides: dict[tuple[int, str], list[Point]] = {}
    for line, at in points:
        side = chosen.variants.index(line.series.variant), machine_of(line.series)
        sides.setdefault(side, []).append((line, at))
    spread, caption = _spread(points)
    groups, width = [sides[side] for side in sorted(sides)], 0.8 / len(sides)
    names = _names([own[0][0] for own in groups], lambda line: [line.series.variant])
    for number, (own, name) in enumerate(zip(groups, names, strict=True)):
        places = {shape: at - 0.4 + (number + 0.5) * width for at, shape in enumerate(shapes)}
        x = [places[line.placement.under("")] for line, _ in own]
        for empty in sorted(set(places.values()) - set(x)):
            axes.text(empty, 0, " no value", rotation=90, ha="center", va="bottom", color="dimgray")
        y = np.array([line.relative[at] for line, at in own])
        colour = _style(number)["color"]
        axes.bar(x, y, width, yerr=_bars(y, spread(own)), label=name, color=colour, capsize=2)
    axes.axhline(1, **_GUIDE)
    axes.set_xlim(-0.55, len(shapes) - 0.45)
    axes.grid(visible=False, axis="x")
    axes.set_xticks(range(len(shapes)), ["\n".join(shape.label_parts) for shape in shapes])
    series = points[0][0].series
    axes.set_ylabel(f"{series.metric} over that of {reference} ({points[0][0].better} is better)")
    return Drawn(f"{series.case_label}, at {chosen.history.slots[chosen.slot].label}", caption)


def _points(lines: list[Line], slot: int) -> list[Point]:
    return [(line, at) for line in lines if (at := line.index_at(slot)) is not None]


def _size(curves: list[list[Point]]) -> tuple[str, Callable[[Line], int]]:
    """Chooses the first count that tells each curve's placements apart."""
    for name in ("nodes", "ranks"):
        if all(
            len({getattr(ln.series, name) for ln, _ in curve}) == len(curve) for curve in curves
        ):
            return name, attrgetter(f"series.{name}")
    kinds = {"cores" if curve[0][0].series.device == "cpu" else "devices" for curve in curves}
    return " or ".join(sorted(kinds)), lambda line: line.placement.workers


def _spread(points: list[Point]) -> tuple[Callable[[list[Point]], Floats], str]:
    """Chooses one meaning for a plot's error bars, which are given as factors below and above."""
    has_ranges = any(np.isfinite(line.lows[at]) for line, at in points)

    def factors(own: list[Point]) -> Floats:
        if has_ranges:
            ends = np.array(
                [[ln.lows[at], ln.highs[at], ln.values[at] or np.nan] for ln, at in own]
            )
            return np.asarray((ends[:, :2] / ends[:, 2:]).T)
        bands = np.array([line.band or np.nan for line, _ in own])
        return np.array([1 / bands, bands])

    if has_ranges:
        return factors, "Error bars span a point's launches, or the rounds of its only one."
    has_noise = any(line.band for line, _ in points)
    return factors, "Error bars are two standard deviations of one launch." * has_noise


def _bars(y: Floats, factors: Floats) -> Floats | None:
    """Gives None where no bar is known, so that the legend shows none either."""
    return np.abs(y * factors - y) if np.isfinite(factors).any() else None


def _names(lines: list[Line], parts_of: Callable[[Line], list[str]]) -> list[str]:
    """Names lines by what tells them apart."""

    def parts(line: Line) -> list[str]:
        series = line.series
        return [machine_of(series), *parts_of(line), f"version {series.version}", series.components]

    common = set.intersection(*(set(parts(line)) for line in lines)) | {""}
    names = []
    for line in lines:
        own = [part for part in parts(line) if part not in common] or filter(None, parts(line)[:-2])
        names.append(", ".join(own) + " (retired)" * line.retired)
    return names


def _style(number: int) -> dict[str, Any]:
    colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.2}


def _unit(line: Line, values: Sequence[float] | Floats) -> tuple[float, str]:
    """Returns what to divide the values by, and the axis' label."""
    size, name = multiple_for(line.unit, values)
    return size, f"{line.series.metric} ({name})" if name else line.series.metric


def _scale_y(axes: Axes, *, log: bool) -> None:
    least, most = axes.dataLim.y0, axes.dataLim.y1
    if log and least > 0 and most > 3 * least:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most < 1000 * least else (1,)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif least >= 0:
        axes.set_ylim(0, 1.08 * most or 1)
