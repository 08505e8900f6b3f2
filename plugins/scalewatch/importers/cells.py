"""Numbers, dates and parameters, as people and spreadsheets write them.

Each function raises ValueError with a cause that names the text.
"""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from dateutil import parser as date_parser

MAX_NESTING = 100

_MISSING = frozenset(
    ["", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"]
)
_SPACES = str.maketrans("\u2212", "-", " \u00a0\u202f\u2009'\u2019")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LOCAL_NUMBER = re.compile(r"-?[1-9]\d{0,2}([., \xa0\u202f])\d{3}(\1\d{3}){0,4}")
_SLASHED = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_UNIX_TIME = re.compile(r"\d{9,19}(\.\d*)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Returns the mark of the first number that can be read in only one way."""
    for text in texts:
        number = text.translate(_SPACES)
        marks = re.findall("[.,]", number)
        if marks and re.fullmatch(r"[-+\d.,eE]+", number) and not _EITHER_MARK.fullmatch(number):
            groups_thousands = len(marks) > 1 and len(set(marks)) == 1
            return str(marks[-1]) if not groups_thousands else "." if marks[0] == "," else ","
    return None


def parse_number(text: str, mark: str | None = ".") -> float:
    """Reads a number. With no decimal mark known, one such as 1,234 is refused."""
    if mark == "." and "_" not in text:
        with suppress(ValueError):
            return float(text)
    number = text.strip().translate(_SPACES)
    if mark is None and _EITHER_MARK.fullmatch(number):
        raise ValueError(
            f'"{text}" could hold a decimal mark or group thousands; '
            "say which is the decimal mark with --decimal . or --decimal ,"
        )
    mark = mark or "."
    group = "," if mark == "." else "."
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{mark}\d*)?", number):
        number = number.replace(group, "")
    if group in number and re.fullmatch(r"[-+\d.,eE]+", number):
        raise ValueError(f'"{text}" does not fit the other numbers, whose decimal mark is "{mark}"')
    with suppress(ValueError):
        if "_" not in number:
            return float(number.replace(mark, "."))
    raise ValueError(f'"{text[:40]}" is not a number')


def logged_number(text: str) -> float:
    """Reads a number that a program printed, or gives NaN."""
    try:
        return parse_number(text, decimal_mark([text]) or ".")
    except ValueError:
        return math.nan


def parse_whole_number(text: str, mark: str | None = ".", *, least: int = 1) -> int:
    number = parse_number(text, decimal_mark([text]) or mark)
    if not (number.is_integer() and least <= number < 2**31):
        raise ValueError(f'"{text}" is not a whole number of at least {least}')
    return int(number)


def is_day_first(texts: Iterable[str]) -> bool | None:
    """Tells whether days come first, by the first date that can be read in only one way."""
    for text in texts:
        if (date := _SLASHED.match(text.strip())) and max(int(date[1]), int(date[3])) > 12:
            return int(date[1]) > 12
    return None


def parse_date(text: str, *, day_first: bool | None = None, format: str | None = None) -> datetime:
    """Reads a date into UTC, which is also assumed where the text names no zone."""
    try:
        date = datetime.strptime(text, format) if format else _any_date(text.strip(), day_first)
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except (date_parser.ParserError, OverflowError, OSError):
        raise ValueError(f'"{text[:40]}" is not a date; write it like 2026-03-01 14:00') from None
    except date_parser.UnknownTimezoneWarning:
        raise ValueError(f'"{text}" names a time zone; write its offset, such as +01:00') from None


def date_or_none(text: str) -> datetime | None:
    try:
        return parse_date(text)
    except ValueError:
        return None


def _any_date(text: str, day_first: bool | None) -> datetime:
    if _UNIX_TIME.fullmatch(text) and len(text) != 14:
        seconds = float(text)
        while seconds > 1e11:  # Milliseconds, microseconds or nanoseconds.
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    if re.fullmatch(r"[2-7]\d{4}([.,]\d*)?", text):
        days = float(text.replace(",", "."))
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86400))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    slashed = _SLASHED.match(text)
    if slashed and day_first is None:
        day_first = True if slashed[2] == "." else is_day_first([text])
        if day_first is None and int(slashed[1]) != int(slashed[3]):
            raise ValueError(
                f'"{text}" could start with the day or the month; '
                "write it like 2026-03-01, or give a table's --date-format, such as %d/%m/%Y"
            )
    if len(text) > 60 or not (slashed or re.search(r"\d{4}|[A-Za-z]{3}", text)):
        raise date_parser.ParserError(text)
    with warnings.catch_warnings():
        warnings.simplefilter("error", date_parser.UnknownTimezoneWarning)
        date: datetime = date_parser.parse(
            text, dayfirst=bool(slashed and day_first), default=datetime(2000, 1, 1)
        )
    return date


def parse_value(text: str, mark: str | None = ".") -> Any:
    """Reads a parameter's value as a number or truth value if it is one, else as text."""
    if _LOCAL_NUMBER.fullmatch(text):
        text = repr(parse_number(text, decimal_mark([text]) or mark)).removesuffix(".0")
    elif mark == "," and re.fullmatch(r"-?\d+,\d+", text):
        text = text.replace(",", ".")
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})", text):
        return int(text)
    if re.fullmatch(r"-?\d*\.\d+(e[-+]?\d+)?|-?\d+e[-+]\d+", text, re.IGNORECASE):
        return float(text) if math.isfinite(float(text)) else text
    return {"true": True, "false": False}.get(text.lower(), text)


def parse_repr(text: str) -> Any:
    """Reads a plain Python literal, or else returns the text without its memory addresses."""
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        if len(text) < 1000:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
            if isinstance(value, str | int | float | dict | None):
                return json.loads(json.dumps(value, allow_nan=False))
    # An object's address differs in every process, and would start a new series each time.
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def parse_params(text: str) -> dict[str, Any]:
    """Reads a JSON object, Python's spelling of one, or `rows=10, mode=fast`."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        raise ValueError(f"more lists and objects than the limit of {MAX_NESTING}")
    try:
        params = json.loads(text)
    except ValueError:
        params = parse_repr(text)
    if isinstance(params, dict):
        return params
    pairs = [re.fullmatch(r"(\w[\w.-]*)=([^=]*)", pair) for pair in re.split(r"[,;\s]+", text)]
    if not all(pairs):
        raise ValueError(f'"{text[:40]}" is not a JSON object, such as {{"rows": 1000}}')
    return {pair[1]: parse_value(pair[2]) for pair in pairs if pair}
