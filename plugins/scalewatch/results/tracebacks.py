"""Keeps the user's own frame in the excerpt of an error."""

import re

from scalewatch.model.folders import JobFolder

_FRAME = re.compile(
    r'^ *File "(?P<file>[^"\n]+)", line \d+.*(\n {4,}\S.*)?'  # Python's
    r"|^(?P<tested>\S+\.py):\d+:( in .*\n {4}.*| *$)",  # pytest's
    re.MULTILINE,
)
_IN_A_JOB = re.compile(rf"^.*/sw-[^/]+/({JobFolder.benchmarks}|work/[^/]+)/")
"""The benchmark's files, or a launch's copy of them."""


def with_own_frame(error: str, excerpt: str) -> str:
    """Puts the innermost frame of the benchmark's files before an excerpt that lacks it.

    Where no path tells, the outermost frame is the user's.
    """
    frames = [(each["file"] or each["tested"], each[0]) for each in _FRAME.finditer(error)]
    own = [frame for frame in frames if _is_own(frame[0])][-1:] or frames[:1]
    if not own or own[0][1].strip() in excerpt:
        return excerpt
    file, text = own[0]
    return f"{text.replace(file, _IN_A_JOB.sub('', file), 1).rstrip()}\n  ...\n{excerpt}"


def _is_own(file: str) -> bool:
    return bool(_IN_A_JOB.match(file)) or not file.startswith(("/", "..", "<"))
