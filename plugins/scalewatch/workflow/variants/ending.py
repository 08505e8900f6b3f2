"""How a comparison of two variants ends."""

from collections import Counter

from scalewatch.model.wording import short
from scalewatch.results.metrics import policy_of
from scalewatch.workflow.jobs.budget import why_stopped
from scalewatch.workflow.measure.summary import results_of_run, summary
from scalewatch.workflow.runs.ending import Ending
from scalewatch.workflow.runs.run import Run


def ending(run: Run) -> Ending:
    """It is worse where the judged variant is, as a commit would be in `compare`."""
    results, stopped = results_of_run(run), why_stopped(run)
    ended = summary(run, results, lists_unchanged=True)
    at = f" at {short(run.commit)}" if run.commit else ""
    notes = Counter(each.note for each in results.verdicts if each.note)
    cut_short = [f"The comparison {stopped}."] if stopped else []
    worse = (each for each in results.verdicts if each.outcome == "regressed")
    return Ending(
        [
            f"Variant {run.variants[0]} against {run.base_variant}{at}.",
            *(f"{count:,} series: {note}." for note, count in notes.items() if note != stopped),
            *cut_short,
            *ended.lines,
        ],
        ended.json,
        problems=[*cut_short, *ended.problems]
        or ([] if results.verdicts else ["Nothing was judged"]),
        is_worse=any(policy_of(run.study, each).alert for each in worse),
    )
