"""Opens a run as Airflow does, for tests that take its stages one by one."""

from scalewatch.workflow.backfill.kind import BACKFILL, BackfillRequest
from scalewatch.workflow.bisect.kind import BISECT, BisectRequest
from scalewatch.workflow.judge.kind import HISTORY, PULL_REQUEST
from scalewatch.workflow.measure.kind import MeasureRequest
from scalewatch.workflow.tune.kind import TUNE, TuneRequest


def open_run(home, study_file, run_id, kind=HISTORY, **asked):
    kind = PULL_REQUEST if "pull_request" in asked else kind
    return kind.open(home, study_file, run_id, MeasureRequest(**asked))[0]


def open_bisection(home, study_file, run_id, good=None, bad=None, **asked):
    return BISECT.open(home, study_file, run_id, BisectRequest(base=good, commit=bad, **asked))[0]


def open_backfill(home, study_file, run_id, selection, **asked):
    return BACKFILL.open(home, study_file, run_id, BackfillRequest(selection=selection, **asked))[0]


def open_tuning(home, study_file, run_id):
    return TUNE.open(home, study_file, run_id, TuneRequest())[0]
