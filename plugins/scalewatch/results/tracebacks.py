"""Makes the excerpt of an error readable: it has the user's own frame, and short paths."""

import re
from collections.abc import Iterable

from scalewatch.model.folders import JobFolder
from scalewatch.model.series import Series
from scalewatch.model.wording import cut

_QUOTED_LINES = 10
_OTHER_ERRORS = 3
_FRAME = re.compile(
    r'^ *File "(?P<file>[^"\n]+)", line \d+.*(\n {4,}\S.*)?'  # Python's
    r"|^(?P<tested>\S+\.py):\d+:( in .*\n {4}.*| *$)",  # pytest's
    re.MULTILINE,
)
_IN_A_JOB = re.compile(rf"^.*/sw-[^/]+/({JobFolder.benchmarks}|work/[^/]+)/")
"""The benchmark's files, or a launch's copy of them."""
_IN_A_CHECKOUT = re.compile(r"^.*/sw-[^/]+/checkouts/[^/]+/")


def quoted(error: str) -> list[str]:
    """Returns the end of an error as indented lines."""
    error = error.strip()
    end = "\n".join(error.splitlines()[-_QUOTED_LINES:])
    return [f"  {line}" for line in with_own_frame(error, end).splitlines()]


def last_line(text: str, limit: int = 300) -> str:
    """Returns the last line, where a traceback or a log names the cause."""
    return cut(text.strip().rpartition("\n")[2].strip(), limit)


def way_of_failing(error: str) -> str:
    """Returns what the errors of one fault share. Their paths, ranks and addresses differ."""
    return re.sub(r"0x[0-9a-f]+|\d+", "", last_line(error))


def with_other_errors(error: str, failures: Iterable[tuple[Series, str]]) -> str:
    """Adds a line for each further way of failing."""
    others: dict[str, str] = {}
    for series, its_error in failures:
        if (way := way_of_failing(its_error)) not in ("", way_of_failing(error)):
            place = f"{series.case_label} on {series.placement.label}"
            others.setdefault(way, f"Also, in {place}: {last_line(its_error, 160)}")
    lines = list(others.values())
    more = [f"And {len(lines) - _OTHER_ERRORS} more."] if lines[_OTHER_ERRORS:] else []
    return "\n".join([error.rstrip(), *lines[:_OTHER_ERRORS], *more])


def with_own_frame(error: str, excerpt: str) -> str:
    """Puts the innermost frame of the benchmark's files before an excerpt that lacks it.

    Where no path tells, the outermost frame is the user's.
    """
    frames = [(each["file"] or each["tested"], each[0]) for each in _FRAME.finditer(error)]
    own = [frame for frame in frames if _is_own(frame[0])][-1:] or frames[:1]
    if own and own[0][1].strip() not in excerpt:
        excerpt = f"{own[0][1].rstrip()}\n  ...\n{excerpt}"
    return with_short_paths(excerpt)


def with_short_paths(error: str) -> str:
    """Gives the frames of the benchmark and of the code under test without the job's folder."""

    def shortened(frame: re.Match[str]) -> str:
        file = frame["file"] or frame["tested"]
        return frame[0].replace(file, _IN_A_CHECKOUT.sub("", _IN_A_JOB.sub("", file)), 1)

    return _FRAME.sub(shortened, error)


def _is_own(file: str) -> bool:
    return bool(_IN_A_JOB.match(file)) or not file.startswith(("/", "..", "<"))
