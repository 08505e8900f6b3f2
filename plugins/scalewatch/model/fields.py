"""Building blocks of the study file's sections, lenient about how people type values."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
)

from scalewatch.model.moments import clock_seconds

T = TypeVar("T")

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 1000, "m": 1000**2, "g": 1000**3, "t": 1000**4}
_NUMBER = r"\d+(?:\.\d+)?"


class Section(BaseModel):
    """A part of the study file. Unknown keys are errors; docstrings reach the JSON Schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )


def as_list(value: Any) -> Any:
    """Reads a scalar as a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _as_axis(value: Any) -> Any:
    """Reads `1,2,4` as a list too."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else as_list(value)


def parse_duration(value: Any) -> Any:
    """Reads seconds from `90`, `10m`, `1h30m`, `00:10:00` or Slurm's `1-12:00:00`."""
    if not isinstance(value, str):
        return value
    text = value.lower().replace(" ", "")
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if (seconds := clock_seconds(text)) is not None:
        return seconds
    if re.fullmatch(r"\d+:\d\d", text):
        raise ValueError(f'"{value}" could be minutes or hours; write 00:{value} or {value}:00')
    part = rf"({_NUMBER})(ms|sec|min|s|m|h|d)"
    if re.fullmatch(f"(?:{part})+", text):
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    raise ValueError(f'"{value}" is not a duration; write it like 90s, 10m, 1h30m or 00:10:00')


def _parse_size(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    size = re.fullmatch(rf"({_NUMBER})\s*([kmgt]?)(i?)b?", value.strip().lower())
    if not size:
        raise ValueError(f'"{value}" is not a size; write it like 500MB or 20GiB')
    number, prefix, binary = size.groups()
    return int(float(number) * (1024 ** list(_BYTES).index(prefix) if binary else _BYTES[prefix]))


def _parse_fraction(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip()[:-1]) / 100
    if isinstance(value, int | float) and value >= 1 and info.mode != "json":  # JSON is ours.
        raise ValueError(f"{value} would be {value:.0%}; write {value}% or {value / 100:g}")
    return value


def _refuse_yes_and_no(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a whole number, not {str(value).lower()}")
    return value


def study_folder(info: ValidationInfo) -> Path:
    """Returns the folder that the paths of the file being read are relative to."""
    return Path((info.context or {}).get("folder", "."))


def _beside_the_study(path: Path, info: ValidationInfo) -> Path:
    return (study_folder(info) / path.expanduser()).resolve()


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)
Many = Annotated[tuple[T, ...], BeforeValidator(as_list)]
Axis = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_as_axis)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_refuse_yes_and_no)]
Duration = Annotated[float, Field(gt=0), BeforeValidator(parse_duration)]
Size = Annotated[int, Field(gt=0), BeforeValidator(_parse_size)]
Fraction = Annotated[float, Field(ge=0), BeforeValidator(_parse_fraction)]
StudyPath = Annotated[Path, AfterValidator(_beside_the_study)]
Value = bool | int | float | str | None
