"""How a run ends that has judged a commit."""

from dataclasses import replace
from typing import cast

from scalewatch.model.wording import short
from scalewatch.results.finding_words import headline
from scalewatch.workflow.judge.closing import closings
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
    answers = list(closings(run, results.verdicts))
    remarks = undecided(results)
    remarks += [Styled(e.line, "bold green" if e.answer.closes else "yellow") for e in answers]
    if run.has_working_tree:
        sides = f"{short(run.commit or '')} against {short(run.base or '')}"
        remarks.append(f"Judged {sides}. Nothing was stored or sent.")
    ended = summary(run, results, remarks, lists_unchanged=True)
    rows = cast(list[dict[str, object]], ended.json)
    for row, verdict in zip(rows, results.verdicts, strict=True):
        if own := [each.json for each in answers if verdict in each.verdicts]:
            row["open_findings"] = own
    return ended
