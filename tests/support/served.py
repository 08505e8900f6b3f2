"""Fixtures for a file of tests that share one `scalewatch serve`."""

import shutil

import pytest

import scalewatch
from scalewatch.clusters import jobs
from support.airflow_studies import serving


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve")) as started:
        yield started


@pytest.fixture(scope="module")
def airflow(served):
    return served.airflow


@pytest.fixture
def gate(served):
    folder = served.folder / "gate"
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "starts").touch()
    yield folder
    # A job that a failed test leaves waiting would hold up those of all later tests.
    for study in ("gated", "hooked", "judged", "stepped"):
        for job in served.airflow.jobs(study):
            jobs.cancel(job)


def rows(airflow, study, run_id, metric="time", purpose="history"):
    table = scalewatch.read(home=airflow.home.path, study=study)
    return table[(table.run_id == run_id) & (table.metric == metric) & (table.purpose == purpose)]
