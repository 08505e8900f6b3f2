"""A job of one Python benchmark, performed by the real zipapp. Shared by the probe's benchmarks."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scalewatch.probe.description import DESCRIPTION_FILE, JobDescription, Launch
from scalewatch.probe.results import Figure, launch_folder, read_cases
from scalewatch.probe.zipapp import ARCHIVE_FILE, probe_archive

# This environment's mpiexec and rivals are found without its being activated.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def measure(
    source: str,
    *,
    launcher: Sequence[str] = (),
    rounds: int | None = None,
    env: Mapping[str, str] | None = None,
    records: str | None = None,
    **placement: Any,
) -> dict[str, Figure]:
    """The figures of the function `case` in `source`."""
    launch = Launch(
        id="only",
        label="case",
        launcher=list(launcher),
        kind="python",
        target=["suite.py", "case"],
        directory="benchmarks",
        calls=[{}],
        timeout=120,
        max_time=5,
        rounds=rounds,
        profiled=records is not None,
        records=records or "time",
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "benchmarks").mkdir()
        (folder / "benchmarks" / "suite.py").write_text(source)
        (folder / ARCHIVE_FILE).write_bytes(probe_archive())
        job = JobDescription("self", launches=[launch], **placement)
        (folder / DESCRIPTION_FILE).write_text(job.to_json())
        subprocess.run(
            [sys.executable, ARCHIVE_FILE, "job"],
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        (case,) = read_cases(launch_folder(folder, launch.id))
    if case.status != "ok":
        raise SystemExit(case.error)
    return {figure.metric: figure for figure in case.figures}
