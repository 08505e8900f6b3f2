"""How a run ends that has judged a commit."""

from dataclasses import replace

from scalewatch.results.finding_words import headline
from scalewatch.workflow.measure.summary import MOST_LISTED, results_of_run, summary, undecided
from scalewatch.workflow.measure.tables import scaling, side_by_side
from scalewatch.workflow.runs.ending import Ending, Styled
from scalewatch.workflow.runs.run import Run


def against_history(run: Run) -> Ending:
    results = results_of_run(run)
    remarks = undecided(results)
    if titles := "; ".join(headline(each) for each in results.still_open[:MOST_LISTED]):
        remarks.append(Styled(f"Still open from earlier runs: {titles}", "yellow"))
    return replace(
        summary(run, results, remarks),
        figures=lambda: [scaling(run.home, run.study.name, run.id), *side_by_side(run)],
    )


def against_base(run: Run) -> Ending:
    results = results_of_run(run)
    return summary(run, results, undecided(results), lists_unchanged=True)
