"""Tunes on a cluster: one job after another, each with many configurations."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from scalewatch.analysis.tuning.tuner import Tuner
from scalewatch.model.records import LaunchRecord, Measurement
from scalewatch.model.series import Case
from scalewatch.probe.results import ranks_met
from scalewatch.store.store import Store
from scalewatch.study.tune_target import constants_of
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.launches import Measuring, launch
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.runs.ending import HaltedError
from scalewatch.workflow.runs.plan import PlannedLaunch, launches_of
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.tune.answers import answer_rows
from scalewatch.workflow.tune.kind import TuneRequest
from scalewatch.workflow.tune.space import space_of, target_of, tune_section

MAX_FAILURES_AT_START = 40
_OF_TRIALS = ("benchmark", "no_sensor")


class NothingRanError(HaltedError):
    """Stops a search when a job launched nothing, or no configuration works."""


def outlook(run: Run) -> list[str]:
    return [
        f"Tuning {run.benchmarks[0]} among {TuneRequest.of(run).configurations:,} configurations."
    ]


def tune(run: Run) -> Work:
    """Searches the space, storing every trial as it comes and the answers at the end."""
    # Trials are dear, so a task that was cleared goes on from them.
    tuning = _Tuning(run.at_generation(0))
    stopped = ""
    try:
        for number, batch in enumerate(tuning.tuner.batches()):
            rows = yield from tuning.measure(f"tune-{number}", batch)
            if not tuning.learn(rows):
                _stop_once(run, number, f"a job launched nothing: {rows[0].error}")
            if len(tuning.tuner.trials) >= MAX_FAILURES_AT_START and not tuning.any_worked:
                break
    except BudgetReachedError as stop:
        stopped = str(stop)
        rows = Store(run.home).records(Measurement, run.study.name, run_id=run.id)
        unseen = (row for row in rows if row.launch_id not in tuning.seen)
        tuning.learn(row for row in unseen if row.value is not None or row.cause in _OF_TRIALS)
    answers = answer_rows(
        tuning.tuner,
        run.study.name,
        run.id,
        tuning.case.benchmark,
        no_energy=tuning.no_energy,
        stopped=stopped,
    )
    record(run)
    Store(run.home).append(run.study.name, run.id, answers)
    if answers[0].params is None:
        run.mark_finished()
        cause = next((error for error, _ in tuning.errors.most_common(1)), stopped)
        raise NothingRanError(
            f"none of the {len(tuning.tuner.trials)} configurations tried worked: {cause}"
        )


class _Tuning:
    """Turns the tuner's batches into launches, and their rows into what it is told."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.placement, self.case = target = target_of(run.study)
        self.tuner = Tuner(
            space_of(run.study), tune_section(run.study), constants=constants_of(target)
        )
        self.seen: set[str] = set()
        self.errors: Counter[str] = Counter()
        self.no_energy = "the nodes have no sensor"
        self._ended_a_job: set[int] = set()

    @property
    def any_worked(self) -> bool:
        return any(self.tuner.trials.values())

    def measure(self, name: str, batch: list[int]) -> Measuring:
        cases = [
            replace(self.case, params=self.case.params | self.tuner.space[index]) for index in batch
        ]
        if batch[0] in self.tuner.trials:  # Finalists get fresh processes even with share_launch.
            launches = [PlannedLaunch(self.run.commit, (case,)) for case in cases]
        else:
            launches = launches_of(self.run.study, self.run.commit, cases)
        return launch(self.run, name, self.placement, launches, "tune")

    def learn(self, rows: Iterable[Measurement]) -> bool:
        """Tells the tuner the rows, and says whether any configuration was settled.

        What a job did not get to is asked for again.
        """
        trials: dict[tuple[str, str], dict[str, Measurement]] = defaultdict(dict)
        for row in rows:
            self.seen.add(row.launch_id)
            if row.case and row.benchmark == self.case.benchmark:
                trials[row.launch_id, row.case][row.metric] = row
        settled, cut_off = False, []
        for (_, case), metrics in trials.items():
            index = self.tuner.space.index(Case.from_json(case).params)
            time = metrics["time"]
            if not self._was_tried(time):
                cut_off.append(index)
            else:
                self._tell(index, metrics)
                settled = True
        # One that is first in line twice when a job dies is taken to be the cause.
        if cut_off and cut_off[0] in self._ended_a_job:
            self.tuner.tell(cut_off[0], None)
        self._ended_a_job.update(cut_off[:1])
        return settled

    def _was_tried(self, time: Measurement) -> bool:
        if time.cause != "cluster":
            return time.cause not in ("build", "cancelled", "budget")
        # Ranks that met may be refused what the configuration asks for, such as a GPU's clock.
        launches = Store(self.run.home).records(LaunchRecord, time.study, launch_id=time.launch_id)
        return any(ranks_met(json.loads(each.environment)) for each in launches)

    def _tell(self, index: int, metrics: dict[str, Measurement]) -> None:
        if metrics["time"].value is None:
            self.errors[metrics["time"].error or metrics["time"].status] += 1
            self.tuner.tell(index, None)
            return
        if "energy" in metrics and metrics["energy"].error:
            self.no_energy = metrics["energy"].error
        self.tuner.tell(
            index,
            {name: row.value for name, row in metrics.items() if row.value is not None},
            [name for name, row in metrics.items() if row.better == "higher"],
        )


def _stop_once(run: Run, job_number: int, cause: str) -> None:
    """Stops the search here once. A restart gets past this point, and tries a further job."""
    marker = run.files.tuning_stopped(job_number)
    if not marker.exists():
        marker.touch()
        raise NothingRanError(f"{cause}\nThe trials so far are kept; start it again to go on.")
