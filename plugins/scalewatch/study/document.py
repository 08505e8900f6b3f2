"""Reading YAML as people type it, remembering the line of each value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from scalewatch.model.errors import InputError
from scalewatch.model.text import decode

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 20

Location = tuple[str | int, ...]

# Below these keys, `1.10` and `007` are text. Below the parameters' keys they are data again.
_TEXT_KEYS = {"name", "version", "branch", "build", "command", "cluster", "renamed_from", "label"}
_TEXT_KEYS |= {"env", "output", "templates", "variants"}
_DATA_KEYS = {"params", "strong", "weak", "per_rank", "earlier_params", "include", "exclude"}
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NO_BREAK = "\N{NO-BREAK SPACE}"
_PASTED = "holds a no-break space, as text pasted from a web page does; retype the spaces"


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    lines: dict[Location, int] = field(default_factory=dict)

    def place(self, location: Location) -> str:
        """Returns `FILE:LINE` of the value, or of the nearest one that encloses it."""
        known: Location = ()
        for part in location:
            if (*known, part) in self.lines:
                known = (*known, part)
        return f"{self.path}:{self.lines.get(known, 1)}" if self.lines else str(self.path)


def read_document(path: Path, *, as_text: bool = False) -> Document:
    """Reads a YAML file. With `as_text`, no value is read as a number."""
    text = _read_text(path)
    # libyaml accepts tabs between a key and its value, and is ten times faster.
    events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    builder = _Builder(path, events, as_text)
    try:
        return Document(path, builder.document(), builder.lines)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.YAMLError:
        raise InputError(f"{path}: holds control characters; save it as plain text") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; `scalewatch init` writes a study") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes")
    return decode(content)


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> InputError:
    number = error.problem_mark.line if error.problem_mark else 0
    lines = text.splitlines()
    # After `key:` and a no-break space, the parser stumbles only on the next line.
    if 0 < number <= len(lines) and f":{_NO_BREAK}" in lines[number - 1]:
        number -= 1
    line = "".join(lines[number : number + 1])
    if re.match(r" *\t", line):
        cause = "is indented with a tab; YAML needs spaces"
    elif _NO_BREAK in line:
        cause = _PASTED
    elif line.startswith("```"):
        cause = "is a Markdown fence; remove it, and the one at the end"
    else:
        mark = error.context_mark
        opened = f" {error.context} from line {mark.line + 1}" if mark else ""
        cause = (
            f"{error.problem}{opened}; check the indentation, "
            'and put quotes round a value that holds ": " or starts with * { or %'
        )
    return InputError(f"{path}:{number + 1}: {cause}")


def _plain_value(text: str) -> Any:
    """Reads a scalar.

    Unlike in YAML 1.1, `1e6` is a number, while `00:10:00`, `no` and dates stay text.
    """
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    digits = r"\d{1,30}(_\d{1,30}){0,9}"
    if re.fullmatch(rf"[-+]?{digits}", text):
        return int(text)
    if re.fullmatch(rf"[-+]?({digits}\.?\d*|\.\d+)([eE][-+]?\d{{1,2}})?", text):
        number = float(text)
        return int(number) if "e" in text.lower() and number.is_integer() else number
    return text


class _Builder:
    """Builds values from the parser's events, so that the limits hold before memory is spent."""

    def __init__(self, path: Path, events: Iterator[Any], as_text: bool) -> None:
        self.as_text = as_text
        self.path = path
        self.events = events
        self.lines: dict[Location, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def document(self) -> Any:
        data = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self.events), ())
                if data is not None and value is not None:
                    raise self._problem(event, "starts a second document; use a file for each")
                data = value if data is None else data
        return data

    def _value(self, event: Any, location: Location) -> Any:
        self.lines.setdefault(location, event.start_mark.line + 1)
        if len(location) > MAX_DEPTH:
            raise self._problem(event, f"is nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._problem(event, f"*{event.anchor} refers to no anchor above it")
            value, size = self.anchors[event.anchor]
            self._count(event, size)
            return value
        before = self.count
        self._count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, location)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self._until(yaml.SequenceEndEvent))
            value = [self._value(item, (*location, index)) for index, item in items]
        else:
            value = self._mapping(location)
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def _scalar(self, event: Any, location: Location) -> Any:
        if event.style or event.tag:
            return event.value
        value = _plain_value(event.value)
        is_text = _TEXT_KEYS.intersection(location) and not _DATA_KEYS.intersection(location)
        return event.value if (is_text or self.as_text) and value is not None else value

    def _mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self._problem(event, "has a key that is not text; put quotes round the value")
            key = event.value
            if key.startswith((_NO_BREAK, f"-{_NO_BREAK}")):
                raise self._problem(event, _PASTED)
            if key in own:
                first = self.lines[(*location, key)]
                raise self._problem(event, f'"{key}" is given twice, first on line {first}')
            self.lines[(*location, key)] = line
            own[key] = self._value(next(self.events), (*location, key))
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self._problem(event, "<< takes a mapping, or an alias of one")
            own = other | own
        # A variant may add nothing to the study.
        if _DATA_KEYS.intersection(location) or location == ("variants",):
            return own
        # A key whose lines are all commented out is as good as absent.
        return {key: value for key, value in own.items() if value is not None}

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def _count(self, event: Any, values: int) -> None:
        self.count += values
        if self.count > MAX_VALUES:
            raise self._problem(event, f"holds more than {MAX_VALUES:,} values, aliases included")

    def _problem(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self.path}:{event.start_mark.line + 1}: {cause}")
