"""Values, ratios and commits as people read them, in the terminal, in messages and on pages."""

import math
import re
from collections.abc import Sequence

from scalewatch.model.revision import WORKING_TREE, is_working_tree

_SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "J": [(1e6, "MJ"), (1e3, "kJ"), (1, "J"), (1e-3, "mJ")],
    "B/s": [(1e12, "TB/s"), (1e9, "GB/s"), (1e6, "MB/s"), (1e3, "kB/s"), (1, "B/s")],
    "B": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
}
_TYPOGRAPHY = str.maketrans("-x", "\N{MINUS SIGN}\N{MULTIPLICATION SIGN}")


def short(commit: str) -> str:
    """Shortens a hash. A tag or another label that stands for a commit stays whole."""
    if is_working_tree(commit):
        return "the working tree"
    return commit[:10] if re.fullmatch(r"[0-9a-f]{12,}", commit) else commit


def cut(text: str, limit: int) -> str:
    """Keeps a text within so many characters, and marks where it was cut."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def ref(commit: str) -> str:
    """Names it for a command line."""
    return WORKING_TREE if is_working_tree(commit) else short(commit)


def change(ratio: float | None) -> str:
    """Formats a ratio as `+23%`, `-4.1%` or `10.3x`, or as nothing if the old value was zero."""
    if ratio is None or not math.isfinite(ratio):
        return ""
    if ratio >= 2:
        return f"{ratio:,.1f}x"
    return ("+" if ratio >= 1 else "-") + percent(abs(ratio - 1))


def typeset_change(ratio: float | None) -> str:
    """Formats a ratio for a page or a plot, which have proper signs."""
    return change(ratio).translate(_TYPOGRAPHY) or "moved"


def slowdown(ratio: float) -> str:
    """Puts a ratio of times into words: `23% slower` or `4.0 times as fast`."""
    if ratio >= 2 or ratio <= 0.5:
        return f"{max(ratio, 1 / ratio):.1f} times as {'slow' if ratio > 1 else 'fast'}"
    return f"{percent(abs(ratio - 1))} {'slower' if ratio > 1 else 'faster'}"


def interval(low: float | None, high: float | None) -> str:
    return f"{change(low)} to {change(high)}" if change(low) and change(high) else ""


def size(ratio: float | None, low: float | None, high: float | None) -> str:
    """Formats a ratio with its interval, where it has one."""
    return f"{change(ratio)} ({interval(low, high)})" if interval(low, high) else change(ratio)


def share(part: float | None) -> str:
    """Formats what follows a culprit's name, where it is one of several."""
    return "" if part is None else f" ({part:.0%} of the change)"


def values(points: Sequence[float | str], unit: str) -> str:
    """Formats points in one common unit: `10.2, 10.1, failed, 12.5 (ms)`."""
    numbers = sorted(abs(point) for point in points if not isinstance(point, str))
    if not numbers:
        return ", ".join(map(str, points))
    scale, unit = multiple_of(numbers[len(numbers) // 2], unit)
    shown = (point if isinstance(point, str) else _number(point / scale) for point in points)
    return ", ".join(shown) + (f" ({unit})" if unit else "")


def value(number: float, unit: str) -> str:
    """Formats a number as `10.2 ms`."""
    scale, unit = multiple_of(abs(number), unit)
    return f"{_number(number / scale)} {unit}".rstrip()


def duration(seconds: float) -> str:
    """Formats how long a job or a run takes: `40.0 s`, `12.5 min`, `3.20 h` or `9.00 days`."""
    for size, name in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{_number(seconds / size)} {name}"
    return value(seconds, "s")


def percent(fraction: float) -> str:
    """Formats the size of a change, without its sign."""
    if 0.99 < fraction < 1:  # Only a fall to nothing is one of 100%.
        return f"{fraction:.{math.ceil(-math.log10(1 - fraction)) - 2}%}"
    return f"{fraction:.1%}" if fraction < 0.0995 else f"{fraction:.0%}"


def multiple_of(typical: float, unit: str) -> tuple[float, str]:
    """Returns the size and the name of the unit's multiple that suits such values."""
    fitting = [each for each in _SCALES.get(unit, []) if typical >= each[0]]
    return fitting[0] if fitting else (1, unit)


def _number(value: float) -> str:
    return f"{value:.0f}" if 99.95 <= abs(value) < 1e6 else f"{value:#.3g}"
