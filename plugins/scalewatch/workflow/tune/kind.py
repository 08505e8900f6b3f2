"""The run that searches parameters and clocks for time or energy."""

from typing import Self

from scalewatch.model.home import Home
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.kind import JobStage, Kind, Request
from scalewatch.workflow.runs.traits import Traits


class TuneRequest(Request):
    configurations: int = 0
    """How many the study's `tune` section allows."""

    def resolved(self, home: Home, study_file: StudyFile) -> Self:
        from scalewatch.workflow.tune.space import check_tuning, tune_section

        space, benchmark = check_tuning(study_file), tune_section(study_file.study).benchmark
        request = self.but(benchmarks=[benchmark], configurations=len(space))
        return super(TuneRequest, request).resolved(home, study_file)


TUNE = Kind(
    name="tune",
    request=TuneRequest,
    prepare="scalewatch.workflow.tune.stages.outlook",
    stages=lambda _: [JobStage("tune", "scalewatch.workflow.tune.stages.tune")],
    ending="scalewatch.workflow.tune.ending.ending",
    traits=Traits(stored_as="tune", purpose="tune"),
)
