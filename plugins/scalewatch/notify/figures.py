"""Ratios and values as messages show them."""

import math

from scalewatch.model.amounts import value, values
from scalewatch.model.records import VerdictRecord

__all__ = ["change", "flaky", "interval", "share", "size", "value", "values"]


def change(ratio: float | None) -> str:
    """Formats a ratio as `+23%`, `-4.1%` or `10.3x`, or as nothing if the old value was zero."""
    if ratio is None or not math.isfinite(ratio):
        return ""
    if ratio >= 2:
        return f"{ratio:,.1f}x"
    return f"{ratio - 1:+.1%}" if abs(ratio - 1) < 0.0995 else f"{ratio - 1:+.0%}"


def interval(low: float | None, high: float | None) -> str:
    return f"{change(low)} to {change(high)}" if change(low) and change(high) else ""


def size(ratio: float | None, low: float | None, high: float | None) -> str:
    return f"{change(ratio)} ({interval(low, high)})" if interval(low, high) else change(ratio)


def share(part: float | None) -> str:
    """Follows a culprit's name, where it is one of several."""
    return "" if part is None else f" ({part:.0%} of the change)"


def flaky(verdict: VerdictRecord) -> str:
    where = f"{verdict.case_label} on {verdict.placement.label}"
    return (
        f"Flaky: {where} failed and then passed. It fails {verdict.failure_rate:.0%} of launches."
    )
