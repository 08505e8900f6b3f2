"""A bisection's result in words, for the terminal and for a task's log."""

from itertools import zip_longest

from scalewatch.model import wording
from scalewatch.model.placement import counted
from scalewatch.workflow.bisect.steps import Bisection
from scalewatch.workflow.runs.run import Run


def account_of(run: Run, found: Bisection) -> list[tuple[str, bool]]:
    """Returns the lines, each with whether it lays the blame."""
    target = found.target
    if target is None:
        none = f"No regression was confirmed between the two commits. {found.note}"
        return [(none.strip(), False)]
    where = f"{target.case_label} on {target.placement.label}"
    size = wording.size(target.ratio, target.low, target.high)
    faults = {"failure": f"{where} fails", "build_failure": "The build fails"}
    lines = [(faults.get(found.kind, f"{where}: {target.metric} {size}"), False)]
    if found.shares or len(found.culprits) == 1:
        lines += [
            (f"Culprit: {run.titled(commit)}{wording.share(share)}", True)
            for commit, share in zip_longest(found.culprits, found.shares)
        ]
    else:
        lines.append((f"No single culprit is named among these; {found.note}:", True))
        lines += [(f"  {run.titled(commit)}", False) for commit in found.culprits]
    lines.append((f"Last good commit: {run.titled(found.good)}", False))
    return [*lines, (f"It took {counted(found.steps, 'step')}.", False)]
