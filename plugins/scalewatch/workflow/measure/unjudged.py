"""How a run ends that only measures and stores."""

from dataclasses import replace

from scalewatch.workflow.measure.summary import results_of_run, summary
from scalewatch.workflow.measure.tables import scaling, side_by_side
from scalewatch.workflow.measure.trial import rows_as_json, rows_of
from scalewatch.workflow.runs.ending import Ending
from scalewatch.workflow.runs.run import Run


def ending(run: Run) -> Ending:
    ended = summary(run, results_of_run(run))
    return replace(
        ended,
        lines=[*ended.lines, "The figures are stored. Nothing was judged or sent."],
        figures=lambda: [scaling(run.home, run.study.name, run.id), *side_by_side(run)],
        json=rows_as_json(rows_of(run)),
    )
