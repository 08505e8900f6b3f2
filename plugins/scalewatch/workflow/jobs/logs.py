"""Picks the parts of a job's output that are worth storing or quoting."""

import re
from pathlib import Path

from scalewatch.clusters.submission import Job

STORED_BYTES = 32_000
_QUOTED_LINES = 12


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


def describe_ending(job: Job) -> str:
    """Says why a job left work undone."""
    ending = job.ending()
    if ending is None:
        return f"job {job.name} was given up before it ended"
    summary = f"job {job.name} ended as {ending.state}"
    summary += f" ({ending.reason})" if ending.reason else ""
    quoted = last_lines(log_tail(job.files.output)) if ending.state == "failed" else ""
    return f"{summary}\n{quoted}".strip()
