"""Dates and lengths of time, as people type them in options, forms and files."""

import re
from datetime import UTC, date, datetime, time, timedelta

from scalewatch.model.errors import InputError

_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_CLOCK = re.compile(r"(?:(\d{1,4})(?:-| days?, ))?(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?)")


def parse_moment(value: str | date, time_of_day: time = time.min) -> datetime:
    """Reads a moment, a date at that time of day, or `3 weeks ago`. UTC is the default zone."""
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    text = str(value).strip()
    try:
        if ago := re.fullmatch(r"(\d+)[ .]*(day|week|month|year)s?([ .]ago)?", text.lower()):
            return datetime.now(UTC) - timedelta(days=int(ago[1]) * _DAYS[ago[2]])
        if day := re.fullmatch(r"(\d{4})([-/]|(?=\d{4}$))(\d\d?)\2(\d\d?)", text):
            return datetime.combine(date(*map(int, day.group(1, 3, 4))), time_of_day, UTC)
        return parse_moment(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InputError(
            f'"{value}" is not a date; write it like 2026-03-01, "2026-03-01 14:00" '
            'or "3 weeks ago"'
        ) from None


def clock_seconds(text: str) -> float | None:
    """Reads `12:00:00`, Slurm's `1-12:00:00` or Python's `1 day, 12:00:00`, or returns None."""
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
    return timedelta(days, seconds, hours=hours, minutes=minutes).total_seconds()
