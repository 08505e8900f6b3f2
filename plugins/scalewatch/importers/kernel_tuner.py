"""Kernel Tuner's cache files: plain, gzip or bzip2, finished or not. They are only ever read."""

import bz2
import gzip
import json
import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.text import decode

MAX_BYTES = 1_000_000_000
"""The largest size of a cache, once unpacked."""
CLOCKS = (
    *("nvml_gr_clock", "nvml_mem_clock", "nvml_pwr_limit"),
    *("nvml_locked_gr_clock", "nvml_locked_mem_clock", "tegra_gr_clock"),
)
UNITS = {
    **{"time": "s", "energy": "J", "power": "W", "energy_delay": "J s"},
    **{"gflops": "GFLOP/s", "gflops_per_watt": "GFLOPS/W"},
}
HIGHER = ("gflops", "gflops_per_watt")

_NAMES = {
    **dict.fromkeys(("nvml_energy", "ps_energy"), "energy"),
    **dict.fromkeys(("nvml_power", "ps_power"), "power"),
    **dict.fromkeys(("gflop/s", "gflops"), "gflops"),
    **dict.fromkeys(("gflops/w", "gflop/j"), "gflops_per_watt"),
}
_OLD_FAILURE_TIME = 1e20


@dataclass(frozen=True)
class CacheEntry:
    params: dict[str, Any]
    figures: dict[str, float]
    """Time in seconds and energy in joules. Empty for a failure."""
    error: str | None = None


@dataclass(frozen=True)
class Cache:
    kernel: str
    device: str | None
    rows: list[CacheEntry]


def read_cache(path: Path) -> Cache:
    data = _parse(path, decode(_unpack(path)))
    names = data.get("tune_params_keys") if isinstance(data, dict) else None
    if not isinstance(names, list) or not isinstance(data.get("cache"), dict):
        raise InputError(f"{path} is not a Kernel Tuner cache: it lacks tune_params_keys or cache")
    if not data["cache"]:
        raise InputError(f"{path} holds no measured configuration")
    rows = []
    for key, entry in data["cache"].items():
        for name in map(str, names):
            if not isinstance(entry, dict) or name not in entry:
                raise InputError(f'{path}: the entry "{key}" has no value for {name}')
        rows.append(_row(entry, [*map(str, names)]))
    device = data.get("device_name")
    return Cache(str(data.get("kernel_name") or "kernel"), str(device) if device else None, rows)


def _unpack(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            start = file.peek(3)[:3]
            opener = (
                gzip.open if start[:2] == b"\x1f\x8b" else bz2.open if start == b"BZh" else None
            )
            stream = opener(file) if opener else file
            content = bytearray()
            while len(content) <= MAX_BYTES and (chunk := stream.read(1 << 24)):
                content += chunk
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES:,} bytes, which is the limit")
    return bytes(content)


def _parse(path: Path, text: str) -> Any:
    # An interrupted run leaves the last two braces off, after a comma or amid an entry.
    whole_entries = text[: text.rfind("}") + 1]
    attempts = [(whole_entries, ""), (text, "}}"), (whole_entries, "}}"), (whole_entries, "}")]
    errors = []
    for stem, ending in attempts:
        try:
            return json.loads(stem + ending, object_hook=_without_samples)
        except (ValueError, RecursionError) as error:
            errors.append(str(error))
    raise InputError(f"{path} is not a Kernel Tuner cache: {errors[0]}")


def _without_samples(entry: dict[str, Any]) -> dict[str, Any]:
    """Drops an entry's samples, which are most of a cache and of no use here."""
    entry.pop("times", None)
    return entry


def _row(entry: dict[str, Any], names: list[str]) -> CacheEntry:
    params = {name: entry[name] for name in names}
    time = entry.get("time")
    if entry.get("__error__") or not _is_number(time) or not 0 < entry["time"] < _OLD_FAILURE_TIME:
        cause = entry.get("__error__") or (time if isinstance(time, str) else f"time is {time}")
        return CacheEntry(params, {}, str(cause))
    figures = {
        _NAMES.get(name.lower(), name): float(value)
        for name, value in entry.items()
        # The others that end in _time are the tuner's own overheads.
        if _is_number(value) and name not in params and not name.endswith("_time")
    }
    seconds = figures["time"] = figures["time"] / 1000
    energy = figures.pop("energy", 0) or figures.pop("power", 0) * seconds
    if energy > 0:
        figures |= {"energy": energy, "energy_delay": energy * seconds}
        figures.setdefault("power", energy / seconds)
        if "gflops" in figures:
            figures.setdefault("gflops_per_watt", figures["gflops"] * seconds / energy)
    return CacheEntry(params, figures)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
