"""How a bisection ends."""

from itertools import zip_longest

from scalewatch.model import wording
from scalewatch.model.placement import counted
from scalewatch.model.records import VerdictRecord
from scalewatch.results.finding_words import within_lines
from scalewatch.workflow.bisect.stages import Bisection
from scalewatch.workflow.measure.summary import results_of_run
from scalewatch.workflow.runs.ending import Ending, Line, Styled
from scalewatch.workflow.runs.run import Run


def ending(run: Run) -> Ending:
    found = Bisection.of(run)
    shares = {"shares": found.shares} if found.shares else {}
    within = [each.public for each in found.within]
    json = {"culprits": found.culprits, **shares, "within": within, "steps": found.steps}
    if found.target and found.kind == "environment":
        lines = _of_packages(found, found.target)
        problems = [found.note] if found.note and not within else []
        return Ending(lines, json, problems=problems, is_worse=bool(within))
    if found.target and found.kind == "improvement":
        return Ending(_blame(run, found, found.target), json | {"improved": True})
    if found.target:
        return Ending(_blame(run, found, found.target), json, is_worse=True)
    problem = found.note or ("" if results_of_run(run).measured else "Nothing was measured.")
    line = f"No regression was confirmed between the two commits. {problem}".strip()
    return Ending([line], json, problems=[problem] if problem else [])


def _blame(run: Run, found: Bisection, target: VerdictRecord) -> list[Line]:
    where = f"{target.case_label} on {target.placement.label}"
    size = wording.size(target.ratio, target.low, target.high)
    faults = {"failure": f"{where} fails", "build_failure": "The build fails"}
    lines: list[Line] = [faults.get(found.kind, f"{where}: {target.metric} {size} over the range")]
    role, style, before = "Culprit", "bold red", "Last good commit"
    if found.kind == "improvement":
        better = "faster" if target.metric == "time" else "better"
        lines.insert(0, f"No regression was confirmed: the range became {better}.")
        role, style, before = "Thanks to", "bold green", "The commit before"
    if found.shares or len(found.culprits) == 1:
        for commit, share, own in zip_longest(found.culprits, found.shares, found.sizes):
            lines.append(Styled(f"{role}: {run.titled(commit)}{wording.share(share)}", style))
            if own:
                lines.append(f"  Its own change: {wording.size(own.ratio, own.low, own.high)}")
            inside = [each for each in found.within if each.culprit == commit]
            lines += [f"  {line}" for line in within_lines(inside)]
        lines += [f"It went no further: {found.note}"] if found.note else []
    else:
        named = "culprit" if role == "Culprit" else "commit"
        lines.append(Styled(f"No single {named} is named among these; {found.note}:", style))
        lines += [f"  {run.titled(commit)}" for commit in found.culprits]
    lines.append(f"{before}: {run.titled(found.good)}")
    return [*lines, f"It took {counted(found.steps, 'step')}."]


def _of_packages(found: Bisection, target: VerdictRecord) -> list[Line]:
    where = f"{target.case_label} on {target.placement.label}"
    named: list[Line] = [Styled(line, "bold red") for line in within_lines(found.within)]
    moved = f": {target.metric} {wording.change(target.ratio)}"
    return [
        f"{where}{' fails' if target.value is None else moved}, and no commit is to blame",
        *(named or ["No single package was confirmed as the cause."]),
        *([f"It went no further: {found.note}"] if found.note else []),
        f"It took {counted(found.steps, 'step')}.",
    ]
