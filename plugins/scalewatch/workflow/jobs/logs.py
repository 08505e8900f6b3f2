"""Picks the parts of a job's output that are worth storing or quoting."""

import re
from pathlib import Path

from scalewatch.clusters.submission import Job
from scalewatch.probe.results import FROM_NOTHING, LOG_FILE

STORED_BYTES = 32_000
_QUOTED_LINES = 12
_SEARCHED_BYTES = 1_000_000
_CAUSE = re.compile(
    r"\b(error|fatal)( [\w#-]+)?:|Error\b.*:|CMake Error|undefined reference|cannot find -l"
    r"|command not found|No such file or directory|No rule to make target",
    re.IGNORECASE,
)
# What pip and make say of any failure.
_BOILERPLATE = re.compile(
    r"subprocess-exited-with-error|metadata-generation-failed|failed-wheel-build|exit code: \d"
    r"|did not run successfully|originates from a subprocess|not pip|See above|end of output"
    r"|Failed (building|to build)|Encountered error while|lines of output|\[notice\]"
    r"|\*\*\* .*Error \d|Leaving directory|warning:|^\s*(raise|except) "
)


def log_tail(file: Path, size: int = STORED_BYTES) -> str:
    if not file.exists():
        return ""
    with file.open("rb") as log:
        skipped = max(0, file.stat().st_size - size)
        log.seek(skipped)
        content = log.read()
    if skipped:  # Half a word could be half a secret, which nothing recognises any more.
        whole = re.sub(rb"^\S{0,1000}", b"", content)
        skipped, content = skipped + len(content) - len(whole), whole
    text = content.decode(errors="replace")
    return f"[{skipped:,} earlier bytes are in the job's folder]\n{text}" if skipped else text


def last_lines(text: str) -> str:
    return "\n".join(line[:500] for line in text.strip().splitlines()[-_QUOTED_LINES:])


def build_excerpt(folder: Path) -> str:
    """Quotes a failed build in eight lines at most: the first that say why, and the last."""
    text = log_tail(folder / LOG_FILE, _SEARCHED_BYTES).rpartition(FROM_NOTHING)[2]
    lines = [each[:500] for each in text.splitlines() if each.strip()]
    lines = [each for each in lines if not _BOILERPLATE.search(each)]
    causes = [at for at, line in enumerate(lines) if _CAUSE.search(line)]
    first = sorted({at + after for at in causes[:2] for after in (0, 1)} & {*range(len(lines))})
    shown = sorted({*first, *range(len(lines))[-(7 - len(first)) :]})
    gap = next((n for n in range(1, len(shown)) if shown[n] > shown[n - 1] + 1), None)
    quoted = [lines[at] for at in shown]
    return "\n".join(quoted if gap is None else [*quoted[:gap], "...", *quoted[gap:]])


def describe_ending(job: Job) -> str:
    """Says why a job left work undone."""
    ending = job.ending()
    if ending is None:
        return f"job {job.name} was given up before it ended"
    summary = f"job {job.name} ended as {ending.state}"
    summary += f" ({ending.reason})" if ending.reason else ""
    quoted = last_lines(log_tail(job.files.output)) if ending.state == "failed" else ""
    return f"{summary}\n{quoted}".strip()
