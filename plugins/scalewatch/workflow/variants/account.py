"""Tells how a comparison of two variants ended, to the terminal and to a task's log alike."""

from collections import Counter

from scalewatch.model.exit_codes import CASE_FAILED, REGRESSION
from scalewatch.model.wording import short
from scalewatch.results.metrics import policy_of
from scalewatch.results.runs import RunResults
from scalewatch.workflow.jobs.budget import why_stopped
from scalewatch.workflow.runs.run import Run


def exit_code(run: Run, ended: RunResults) -> int:
    """Returns REGRESSION where the judged variant is worse, as `compare` does for a commit."""
    worse = (each for each in ended.verdicts if each.outcome == "regressed")
    if any(policy_of(run.study, each).alert for each in worse):
        return REGRESSION
    return ended.exit_code or (0 if ended.verdicts else CASE_FAILED)


def method(run: Run, ended: RunResults) -> list[str]:
    """Says what was judged against what, and how."""
    at = f" at {short(run.commit)}" if run.commit else ""
    notes = Counter(each.note for each in ended.verdicts if each.note)
    stopped = why_stopped(run)
    return [
        f"Variant {run.variants[0]} against {run.base_variant}{at}.",
        *(f"{count:,} series: {note}." for note, count in notes.items() if note != stopped),
        *([f"The comparison {stopped}."] if stopped else []),
    ]
