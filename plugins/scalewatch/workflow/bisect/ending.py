"""How a bisection ends."""

from itertools import zip_longest

from scalewatch.model import wording
from scalewatch.model.placement import counted
from scalewatch.model.records import VerdictRecord
from scalewatch.workflow.bisect.stages import Bisection
from scalewatch.workflow.measure.summary import results_of_run
from scalewatch.workflow.runs.ending import Ending, Line, Styled
from scalewatch.workflow.runs.run import Run


def ending(run: Run) -> Ending:
    found = Bisection.of(run)
    shares = {"shares": found.shares} if found.shares else {}
    json = {"culprits": found.culprits, **shares, "steps": found.steps}
    if found.target:
        return Ending(_blame(run, found, found.target), json, is_worse=True)
    problem = found.note or ("" if results_of_run(run).measured else "Nothing was measured.")
    line = f"No regression was confirmed between the two commits. {problem}".strip()
    return Ending([line], json, problems=[problem] if problem else [])


def _blame(run: Run, found: Bisection, target: VerdictRecord) -> list[Line]:
    where = f"{target.case_label} on {target.placement.label}"
    size = wording.size(target.ratio, target.low, target.high)
    faults = {"failure": f"{where} fails", "build_failure": "The build fails"}
    lines: list[Line] = [faults.get(found.kind, f"{where}: {target.metric} {size}")]
    if found.shares or len(found.culprits) == 1:
        lines += [
            Styled(f"Culprit: {run.titled(commit)}{wording.share(share)}", "bold red")
            for commit, share in zip_longest(found.culprits, found.shares)
        ]
    else:
        lines.append(Styled(f"No single culprit is named among these; {found.note}:", "bold red"))
        lines += [f"  {run.titled(commit)}" for commit in found.culprits]
    lines.append(f"Last good commit: {run.titled(found.good)}")
    return [*lines, f"It took {counted(found.steps, 'step')}."]
