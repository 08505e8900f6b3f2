"""The steps of a bisection, for `bisect` and for `ci`."""

from scalewatch.cli.terminal.explaining import explain_culprits, print_explanations
from scalewatch.cli.terminal.progress import drive_with_progress
from scalewatch.cli.terminal.tables import print_bisection
from scalewatch.workflow.bisect.steps import Bisection, bisect
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.summary import finish


def bisect_and_print(run: Run, *, to_stderr: bool) -> Bisection:
    drive_with_progress([bisect(run)])
    explain_culprits(run)
    finish(run)
    found = Bisection.of(run)
    print_bisection(run, found, to_stderr=to_stderr)
    print_explanations(run, to_stderr=to_stderr)
    return found
