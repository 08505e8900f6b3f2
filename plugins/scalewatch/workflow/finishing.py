"""Ends a run, for a command and a DAG alike."""

from dataclasses import replace
from pkgutil import resolve_name

from scalewatch.workflow.explain.ending import lines_of
from scalewatch.workflow.explain.stages import explanations_of
from scalewatch.workflow.housekeeping import publish_stopped
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.measure.collect import wind_up
from scalewatch.workflow.measure.summary import results_of_run, summary
from scalewatch.workflow.runs.ending import Ending
from scalewatch.workflow.runs.kind import kind_of
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.runs.spending import charge


def finish(run: Run) -> Ending:
    """Marks a run that has been through its stages as finished, and returns how it ended."""
    record(run)  # A bisection of two neighbours has launched nothing, and so stored nothing.
    charge(run)
    ending = ending_of(run)
    run.mark_finished()
    return ending


def give_up(run: Run) -> Ending:
    """Finishes a run of which a stage has failed for good, and keeps what it had measured."""
    wind_up(run)
    if run.traits.is_stored:
        publish_stopped(run)
    ending = summary(run, results_of_run(run), had_work=False)
    run.mark_finished()
    return ending


def ending_of(run: Run) -> Ending:
    ending: Ending = resolve_name(kind_of(run).ending)(run)
    explained = explanations_of(run) if run.traits.explains_culprits else []
    return replace(ending, lines=[*ending.lines, *lines_of(explained)])
