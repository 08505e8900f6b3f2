"""Values as the site's data files hold them."""

import json
import math
from collections.abc import Iterable
from datetime import datetime

from scalewatch.model.series import case_label


def rounded(value: float | None) -> float | None:
    """To six digits, which halves the files. JSON has no NaN."""
    return float(f"{value:.6g}") if value is not None and math.isfinite(value) else None


def all_rounded(values: Iterable[float]) -> list[float | None]:
    return [rounded(value) for value in values]


def moment(time: object) -> str | None:
    # pandas' missing time is a datetime too, but not equal to itself.
    return f"{time:%Y-%m-%dT%H:%MZ}" if isinstance(time, datetime) and time == time else None


def text_or_none(text: object) -> str | None:
    """A null in a frame's text column is NaN."""
    return text if isinstance(text, str) else None


def last_line(text: str, limit: int = 300) -> str:
    """Where a traceback or a log names the cause."""
    line = text.strip().rpartition("\n")[2].strip()
    return line if len(line) <= limit else line[: limit - 1] + "…"


def case_details(params: str, scaling: str | None = None) -> str:
    """A case without its benchmark's name: `clusters=4, rows=200000, strong`."""
    return case_label("", json.loads(params), scaling).removeprefix(" (").removesuffix(")")
