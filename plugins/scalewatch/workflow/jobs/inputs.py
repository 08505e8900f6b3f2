"""What a launch hands to its program, with the placeholders filled."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from scalewatch.model.placement import Placement
from scalewatch.model.series import Case
from scalewatch.probe.description import PLACES
from scalewatch.study.asv_suite import suite_folder
from scalewatch.study.expansion import placeholder_values
from scalewatch.study.placeholders import fill, fill_argument
from scalewatch.study.program_checks import read_template
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Inputs:
    target: list[str]
    env: dict[str, str]
    output: list[str]
    templates: dict[str, str]
    """Their texts, by their paths among the job's files."""
    is_searched: bool

    @property
    def uses_checkout(self) -> bool:
        texts = [*self.target, *self.env.values(), *self.templates.values()]
        return any(PLACES["checkout"] in text for text in texts)


def _asv_folder(run: Run, conf: str) -> str:
    """Returns the suite's folder as seen from the study's. `plan` has no files to tell it by."""
    start = run.files.benchmarks / run.directory
    file = Path(os.path.normpath(start / conf))
    return os.path.relpath(suite_folder(file), start) if file.exists() else conf


def inputs_of(run: Run, case: Case, placement: Placement) -> Inputs:
    benchmark = run.study.benchmark(case.benchmark)
    values = placeholder_values(case, benchmark, placement)
    if benchmark.command:
        target = [fill_argument(argument, values) for argument in benchmark.command]
    elif benchmark.asv:
        chosen = benchmark.cases, run.study.asv_cases(run.benchmarks)
        target = [_asv_folder(run, benchmark.asv), *map(json.dumps, chosen)]
    else:
        target = [str(benchmark.file)]
        target += [benchmark.python.rpartition(":")[2]] if benchmark.python else []
    names = [os.path.normpath(f"{run.directory}/{name}") for name in benchmark.templates]
    metrics = run.study.metrics_of(benchmark).values()
    return Inputs(
        target=target,
        env={name: fill(value, values) for name, value in benchmark.env.items()},
        output=[fill(glob, values) for glob in benchmark.output],
        templates={
            name: fill(read_template(run.files.benchmarks / name), values)
            for name in names
            if run.files.benchmarks.exists()  # `plan` describes jobs without them.
        },
        is_searched=bool(benchmark.expect or benchmark.format or any(m.pattern for m in metrics)),
    )
