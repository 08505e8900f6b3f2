"""The step that ends a run."""

from scalewatch.results.runs import RunResults
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.runs.run import Run


def finish(run: Run) -> RunResults:
    """Marks the run as finished, and returns how it ended."""
    record(run)  # A bisection of two neighbours has launched nothing, and so stored nothing.
    ended = StudyResults(Store(run.rows_home), run.study).of_run(run.id)
    run.mark_finished()
    return ended
