"""A series' verdict while the run is still making up its mind. It is kept in the run's folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from scalewatch.analysis.paired import Comparison
from scalewatch.model.records import Cause, VerdictRecord
from scalewatch.model.series import Case
from scalewatch.probe.files import write_atomically
from scalewatch.results.flaky import Flakiness
from scalewatch.workflow.judge.glaring import LastSeen
from scalewatch.workflow.judge.lasting import Doubt
from scalewatch.workflow.runs.run import Run

Progress = Literal["to screen", "to launch", "settled"]
"""What comes next. Screening launches the new commit alone, which clears a fluke cheaply."""


@dataclass(frozen=True)
class Step:
    """It may have moved at once, since the last good point of its history."""

    name: Literal["step"] = "step"


@dataclass(frozen=True)
class Drift:
    """It may have become worse over merges that each passed."""

    so_far: float | None = None
    """The ratio of the open finding that it measures again, if there is one."""
    name: Literal["drift"] = "drift"


@dataclass(frozen=True)
class Difference:
    """No history can tell, so it may differ in any way from the verdict's base."""

    name: Literal["difference"] = "difference"


@dataclass(frozen=True)
class Environment:
    """It has moved at an unchanged commit too, by this much."""

    moved: Comparison
    name: Literal["environment"] = "environment"


@dataclass(frozen=True)
class NewFailure:
    """The benchmark fails, and did not when it was last launched."""

    flakiness: Flakiness = field(default_factory=Flakiness)
    name: Literal["new failure"] = "new failure"


@dataclass(frozen=True)
class NoValue:
    """It has no value for another reason, or has been failing."""

    cause: Cause | None
    name: Literal["no value"] = "no value"


Suspicion = Step | Drift | Difference | Environment | NewFailure | NoValue


@dataclass(frozen=True)
class Precedent:
    """What the series' history gives further launches to go by."""

    history: tuple[float, ...] = ()
    level: float | None = None
    first: float | None = None
    """The value by which the history judged the run's commit."""
    good_run: str | None = None
    """The run that measured the verdict's base."""
    older: str | None = None
    """A commit at the last accepted level, in case the base was not good after all."""
    backdrop: tuple[float, ...] | None = None
    """In a comparison, the branch's points. They tell the noise, but nothing of either commit."""
    last_seen: LastSeen | None = None
    """Of a speed whose history is too short to judge by."""


@dataclass(frozen=True)
class Assessment:
    verdict: VerdictRecord
    suspicion: Suspicion
    progress: Progress = "settled"
    precedent: Precedent = Precedent()
    doubts: tuple[Doubt, ...] = ()
    """Earlier changes in its history that no pairs have tested."""
    base_moved: Comparison | None = None
    """Beside a confirmed change: how much worse the old commit is than in its history."""

    @property
    def case(self) -> Case:
        return Case.from_json(self.verdict.case or "")

    @property
    def is_suspect(self) -> bool:
        """Whether further launches are to decide."""
        return self.progress != "settled"

    @property
    def is_paired(self) -> bool:
        """Whether it is judged beside launches of the verdict's base, and not by its history."""
        base, commit = self.verdict.base, self.verdict.commit
        return base is not None and (base != commit or isinstance(self.suspicion, Difference))

    @property
    def failed(self) -> bool:
        return isinstance(self.suspicion, NewFailure | NoValue)

    @property
    def cause(self) -> Cause | None:
        """Why it has no value."""
        if isinstance(self.suspicion, NoValue):
            return self.suspicion.cause
        return "benchmark" if self.failed else None

    @property
    def environment(self) -> Comparison | None:
        """How far an unchanged commit moved, if it did."""
        return self.suspicion.moved if isinstance(self.suspicion, Environment) else None

    @property
    def so_far(self) -> float | None:
        """The ratio of the open finding that it measures again, if it does."""
        return self.suspicion.so_far if isinstance(self.suspicion, Drift) else None

    def with_verdict(self, **changes: Any) -> "Assessment":
        return replace(self, verdict=replace(self.verdict, **changes))

    def settled(self, **changes: Any) -> "Assessment":
        """Returns it with these changes to its verdict, and in no need of further launches."""
        return replace(self.with_verdict(**changes), progress="settled")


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
        if not (each.failed and each.is_suspect and each.verdict.placement in relaunched)
    ]
    return list({each.verdict.series: each for each in (*detected, *confirmed)}.values())


def _load(file: Path) -> list[Assessment]:
    return _ADAPTER.validate_json(file.read_bytes())
