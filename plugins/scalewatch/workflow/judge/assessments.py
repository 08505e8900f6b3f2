"""A series' verdict while the run is still making up its mind. It is kept in the run's folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from scalewatch.analysis.paired import Comparison
from scalewatch.model.records import Cause, VerdictRecord
from scalewatch.model.series import Case
from scalewatch.probe.files import write_atomically
from scalewatch.workflow.judge.lasting import Doubt
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Assessment:
    verdict: VerdictRecord
    suspect: bool = False
    """Further launches are to decide."""
    paired: bool = False
    """Beside launches of the verdict's base, and not against the history."""
    history: tuple[float, ...] = ()
    level: float | None = None
    first: float | None = None
    """The value by which the history judged it."""
    good_run: str | None = None
    """The run that measured the verdict's base."""
    older: str | None = None
    """A commit at the last accepted level, in case the base was not good after all."""
    screen: bool = False
    """The history has seen such flukes, so launches of the new commit alone go first."""
    gradual: bool = False
    """Its base is not the last measured commit: merges in between have passed."""
    so_far: float | None = None
    """The ratio of the open finding that it measures again."""
    doubts: tuple[Doubt, ...] = ()
    environment: Comparison | None = None
    """How far an unchanged commit moved, if it did."""
    failed: bool = False
    cause: Cause | None = None
    """Why it failed."""
    newly_failed: bool = False
    flaky: tuple[int, int] = (0, 0)
    """How often the case has failed by chance, and in how many launches."""

    @property
    def case(self) -> Case:
        return Case.from_json(self.verdict.case or "")

    def with_verdict(self, **changes: Any) -> "Assessment":
        return replace(self, verdict=replace(self.verdict, **changes))


_ADAPTER = TypeAdapter(list[Assessment])


def save_detected(run: Run, assessments: Sequence[Assessment]) -> None:
    for outdated in run.files.all_confirmed():
        outdated.unlink()
    write_atomically(run.files.detected, _ADAPTER.dump_json(list(assessments)))


def save_confirmed(run: Run, key: str, assessments: Sequence[Assessment]) -> None:
    write_atomically(run.files.confirmed(key), _ADAPTER.dump_json(list(assessments)))


def load_detected(run: Run) -> list[Assessment]:
    return _load(run.files.detected)


def load_final(run: Run) -> list[Assessment]:
    """Returns what confirmation decided, over what detection thought."""
    confirmed = [each for file in run.files.all_confirmed() for each in _load(file)]
    relaunched = {each.verdict.placement for each in confirmed}
    detected = [
        each
        for each in load_detected(run)
        if not (each.failed and each.suspect and each.verdict.placement in relaunched)
    ]
    return list({each.verdict.series: each for each in (*detected, *confirmed)}.values())


def _load(file: Path) -> list[Assessment]:
    return _ADAPTER.validate_json(file.read_bytes())
