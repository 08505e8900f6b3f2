"""The units that we know, and their base units: seconds, joules, watts, bytes and GFLOP/s."""

import re

from scalewatch.model.series import Better

BUILT_IN = {"time": "s", "energy": "J", "memory": "B", "device_memory": "B"}

_PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
_TIMES = {
    "ns nsec nanosecond": 1e-9,
    "us usec microsecond": 1e-6,
    "ms msec millisecond": 1e-3,
    "s sec second": 1.0,
    "min minute": 60.0,
    "h hr hour": 3600.0,
}
_ANY_CASE = {
    **{
        name + plural: (factor, "s")
        for names, factor in _TIMES.items()
        for name in names.split()
        for plural in ("", "s")
    },
    **{f"{prefix}b": (1000.0**power, "B") for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": (1024.0**power, "B") for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}bytes": (1000.0**power, "B") for power, prefix in enumerate("kmgt", 1)},
    **dict.fromkeys(["b", "byte", "bytes"], (1.0, "B")),
    **{
        f"{prefix}flop{ending}": (1000.0**power, "GFLOP/s")
        for power, prefix in enumerate(["", *"kmgtp"], -3)
        for ending in ("s", "/s", "s/s", "/sec", "s/sec", "s/second", "s/seconds")
    },
    **dict.fromkeys(["j", "joule", "joules"], (1.0, "J")),
    **dict.fromkeys(["w", "watt", "watts"], (1.0, "W")),
    "kj": (1e3, "J"),
    "wh": (3600.0, "J"),
    "kwh": (3.6e6, "J"),
}
# Here the case matters: milli or mega, and bits or bytes.
_EXACT = {
    **{prefix + base: (factor, base) for prefix, factor in _PREFIXES.items() for base in "JW"},
    **{f"{prefix}b/s": (_PREFIXES[prefix] / 8, "B/s") for prefix in "kMG"},
    **{f"{prefix}bit/s": (_PREFIXES[prefix] / 8, "B/s") for prefix in "kMG"},
}
_LONG_PERIOD = r"(s|sec|second|min|minute|h|hr|hour|day)s?"
_PER_PERIOD = (
    rf"(/ ?|[ _]per[ _])([num\u00b5\u03bc]s(ec)?|(nano|micro|milli)second|{_LONG_PERIOD})$"
)
_NAMED_RATE = r"(?<![a-z])([kmgt]?(bps|iops|lups|teps)|gups|[fqrt]ps)$"
_RATE = rf"{_PER_PERIOD}|flops$|per_sec|{_NAMED_RATE}"
# GROMACS gives hour/ns beside ns/day.
_TIME_PER_SIMULATED_TIME = rf"(?<![a-z\u00b5\u03bc]){_LONG_PERIOD} ?{_PER_PERIOD}"


def base_unit(unit: str) -> tuple[float, str]:
    """Returns the factor to the base unit, and that unit. An unknown unit stays as it is."""
    return _known(unit) or (1.0, unit.strip())


def is_unit(text: str) -> bool:
    return _known(text) is not None


def _known(unit: str) -> tuple[float, str] | None:
    spelled = re.sub("[\u00b5\u03bc\u039c]", "u", unit).replace(" ", "")
    if spelled in _EXACT:
        return _EXACT[spelled]
    if spelled.lower() in _ANY_CASE:
        return _ANY_CASE[spelled.lower()]
    amount, _, period = spelled.lower().partition("/")
    known = _ANY_CASE.get(amount)
    return (known[0], "B/s") if known and known[1] == "B" and period in ("s", "sec") else None


def likely_better(metric: str, unit: str) -> Better:
    """Guesses the direction where a file does not say: rates and accuracies are better higher."""
    words = r"(?<![a-z])(acc|accuracy|bandwidth|throughput|speed|speedup|score|util)(?![a-z])"
    named = f"{metric} {unit}".strip().lower()
    is_rate = re.search(_RATE, named) and not re.search(_TIME_PER_SIMULATED_TIME, named)
    return "higher" if is_rate or re.search(words, metric.lower()) else "lower"
