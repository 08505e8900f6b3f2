"""Running a build's shell lines so that the secrets which they fetch themselves are masked."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

from scalewatch.probe.driver.log import Log
from scalewatch.probe.masking import Mask, has_secret_name

_MOST_HELD = 20_000_000
# On the recipe's first line, so that bash's line numbers stay those of the study.
_REPORT = (
    "scalewatch_report() { set +eux; for name in $(compgen -v); do "
    """printf '%s=%s\\0' "$name" "${!name}"; done >FILE; }; """
    "trap '{ scalewatch_report; } 2>/dev/null' EXIT; "
)


@contextmanager
def recipe_shell(recipe: str, log: Log) -> Iterator[tuple[list[str], Callable[[int, bytes], None]]]:
    """Gives the command that runs a recipe, and what takes its output.

    A recipe that may set a secret is heard out first: its variables are known only at its end.
    """
    shell = ["bash", "-e", "-o", "pipefail", "-c"]
    sources = re.search(r"(^|[;&|(\n]|then|do)\s*(source|eval|\.)\s|export \$", recipe)
    if not (sources or any(map(has_secret_name, re.findall(r"\w+", recipe)))):
        yield [*shell, recipe], lambda _, chunk: log.write(chunk)
        log.flush()
        return
    held = bytearray()

    def hold(_: int, chunk: bytes) -> None:
        held.extend(chunk)
        del held[:-_MOST_HELD]

    with NamedTemporaryFile() as report:  # Readable by its owner alone.
        try:
            yield [*shell, _REPORT.replace("FILE", shlex.quote(report.name)) + recipe], hold
        finally:
            entries = (entry.partition("=") for entry in os.fsdecode(report.read()).split("\0"))
            log.write(Mask((name, value) for name, _, value in entries).bytes(bytes(held)))
            log.flush()
