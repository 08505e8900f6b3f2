"""What is marked on a history plot besides its lines: changes, failures and notes."""

import textwrap

from matplotlib.axes import Axes

from scalewatch.analysis.relative import size_of
from scalewatch.model.wording import typeset_change
from scalewatch.report.figures.selection import Selection
from scalewatch.results.line import Line

_LABELS_ACROSS = 9


def changes(axes: Axes, lines: list[Line], start: int, end: int) -> bool:
    """Draws a rule at each change, labels the largest, and tells whether there was any."""
    found = [
        (int(line.slots[each.position]), each.ratio) for line in lines for each in line.changes
    ]
    shown = [(slot, ratio) for slot, ratio in found if slot <= end]
    for slot in {slot for slot, _ in shown}:
        axes.axvline(slot, color="dimgray", linestyle=":", linewidth=0.8)
    labelled: list[int] = []
    for slot, ratio in sorted(shown, key=lambda change: -size_of(change[1])):
        if all(abs(slot - other) * _LABELS_ACROSS >= end - start for other in labelled):
            labelled.append(slot)
            axes.text(
                slot,
                0.99,
                typeset_change(ratio),
                transform=axes.get_xaxis_transform(),
                fontsize="small",
                ha="center",
                va="top",
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
            )
    return bool(shown)


def failures(axes: Axes, chosen: Selection, start: int) -> None:
    """Marks failed cases and builds along the bottom, since they have no value."""
    shown = range(start, chosen.slot + 1)
    failed = {int(ln.slots[at]) for ln in chosen.lines for at in ln.problems if ln.failed_at(at)}
    broken = {slot for slot in shown if chosen.history.slots[slot].build_failed}
    for name, marker, slots in (("failed", "x", failed - broken), ("build failed", "s", broken)):
        if x := sorted(slots.intersection(shown)):
            axes.plot(
                x,
                [0.03] * len(x),
                marker,
                transform=axes.get_xaxis_transform(),
                color="firebrick",
                fillstyle="none",
                markersize=4,
                label=name,
            )


def notes(axes: Axes, chosen: Selection, start: int) -> None:
    for slot in range(start, chosen.slot + 1):
        if texts := chosen.history.slots[slot].notes:
            axes.axvline(slot, color="grey", linestyle="--", linewidth=0.8)
            axes.text(
                slot,
                0.02,
                textwrap.shorten("; ".join(texts), 40, placeholder="…"),
                transform=axes.get_xaxis_transform(),
                color="grey",
                fontsize="small",
                rotation=90,
                ha="right",
                va="bottom",
            )
