"""The run that measures ever more nodes, to find where efficiency falls short."""

from typing import Self

from pydantic import Field

from scalewatch.model.errors import InputError
from scalewatch.model.fields import parse_duration
from scalewatch.model.home import Home
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.measure.kind import building
from scalewatch.workflow.runs.kind import JobStage, Kind, Request, Stage
from scalewatch.workflow.runs.traits import Traits


class SizeRequest(Request):
    """Asks what size a production run should have. With `up_to`, a run measures first."""

    calls: int = 1
    efficiency: float = 0.7
    within: float | None = None
    """Seconds."""
    up_to: int | None = Field(default=None, ge=1)

    @classmethod
    def as_typed(cls, calls: str, efficiency: str, within: str | None, **rest: object) -> Self:
        """Reads the figures as people write them: `1e6`, `70%` and `12h`."""
        deadline = None
        try:
            deadline = parse_duration(within) if within else None
        except ValueError as error:
            raise InputError(str(error)) from None
        if deadline is not None and deadline <= 0:
            raise InputError(f'"{within}" leaves no time; write the deadline like 12h')
        count, share = _number(calls.replace(",", "")), _number(efficiency.removesuffix("%"))
        share /= 100 if efficiency.endswith("%") or share > 1 else 1
        if not (1 <= count < 1e18 and count.is_integer()):
            raise InputError(f'"{calls}" is no number of calls; write it like 5000 or 1e6')
        if not 0 < share <= 1:
            raise InputError(f'"{efficiency}" is no efficiency; write it like 70%')
        return cls.model_validate({"calls": count, "efficiency": share, "within": deadline} | rest)

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        if not self.up_to:
            raise InputError("say up to how many nodes to measure")
        return super().resolved(home, study_file)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0


def _stages(study: Study) -> list[Stage]:
    return [building(study), JobStage("size", "scalewatch.workflow.size.knee.find_knees")]


SIZE = Kind(
    name="size",
    request=SizeRequest,
    prepare="scalewatch.workflow.size.knee.outlook",
    stages=_stages,
    ending="scalewatch.workflow.size.ending.ending",
    traits=Traits(stored_as="size", purpose="history"),
)
