"""Tunes on a cluster: one job after another, each with many configurations."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from scalewatch.analysis.tuning.space import Space, build_space
from scalewatch.analysis.tuning.tuner import Tuner, budget_of
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.records import LaunchRecord, Measurement
from scalewatch.model.series import Case
from scalewatch.probe.results import ranks_met
from scalewatch.store.store import Store
from scalewatch.study.expansion import PlacedCase
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.study.tune import Tune
from scalewatch.study.tune_target import constants_of, tune_problems, tune_target
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.launches import Measuring, launch
from scalewatch.workflow.jobs.orders import Steps
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.runs.plan import PlannedLaunch, launches_of
from scalewatch.workflow.runs.run import Run, open_run
from scalewatch.workflow.tune.answers import answer_rows

MAX_FAILURES_AT_START = 40
_OF_TRIALS = ("benchmark", "no_sensor")


class NothingRanError(ScalewatchError):
    """Stops a search when a job launched nothing, or no configuration works."""


def check_tuning(study_file: StudyFile) -> Space:
    """Returns the study's space, or raises the file and line of what is wrong with it."""
    section = tune_section(study_file.study)
    for place, cause in tune_problems(study_file.study):
        raise study_file.problem(place, cause)
    try:
        space = _space(study_file.study)
    except InputError as error:
        named = [at for at, text in enumerate(section.restrictions) if f'"{text}"' in str(error)]
        location = ("restrictions", named[0]) if named else ("params",)
        raise study_file.problem(("tune", *location), str(error)) from None
    try:
        budget_of(section, space)
    except InputError as error:
        raise study_file.problem(("tune", "budget"), str(error)) from None
    return space


def open_tuning(home: Home, study_file: StudyFile, run_id: str, commit: str | None = None) -> Run:
    check_tuning(study_file)
    benchmark = tune_section(study_file.study).benchmark
    return open_run(home, study_file, run_id, kind="tune", commit=commit, benchmarks=[benchmark])


def tune(run: Run) -> Steps:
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
        self.placement, self.case = target = _target(run.study)
        self.tuner = Tuner(
            _space(run.study), tune_section(run.study), constants=constants_of(target)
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


def tune_section(study: Study) -> Tune:
    if study.tune is None:
        raise InputError(
            f"study {study.name} has no tune section; add one such as "
            f"`tune: {{benchmark: {study.benchmarks[0].name}, params: {{block: [16, 32, 64]}}}}`"
        )
    return study.tune


def _target(study: Study) -> PlacedCase:
    target = tune_target(study, tune_section(study))
    assert target, "loading the study checks this"
    return target


def _space(study: Study) -> Space:
    section = tune_section(study)
    return build_space(section.params, section.restrictions, constants_of(_target(study)))
