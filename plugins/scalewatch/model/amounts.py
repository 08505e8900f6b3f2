"""Numbers with their units, as people read them."""

from collections.abc import Sequence

_SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "J": [(1e6, "MJ"), (1e3, "kJ"), (1, "J"), (1e-3, "mJ")],
    "B": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
}


def values(points: Sequence[float | str], unit: str) -> str:
    """Formats points in one common unit: `10.2, 10.1, failed, 12.5 (ms)`."""
    numbers = sorted(abs(point) for point in points if not isinstance(point, str))
    if not numbers:
        return ", ".join(map(str, points))
    scale, unit = _scale(numbers[len(numbers) // 2], unit)
    shown = (point if isinstance(point, str) else _number(point / scale) for point in points)
    return ", ".join(shown) + (f" ({unit})" if unit else "")


def value(number: float, unit: str) -> str:
    """Formats a number as `10.2 ms`."""
    scale, unit = _scale(abs(number), unit)
    return f"{_number(number / scale)} {unit}".rstrip()


def _scale(typical: float, unit: str) -> tuple[float, str]:
    fitting = [each for each in _SCALES.get(unit, []) if typical >= each[0]]
    return fitting[0] if fitting else (1, unit)


def _number(value: float) -> str:
    return f"{value:.0f}" if 99.95 <= abs(value) < 1e6 else f"{value:#.3g}"
