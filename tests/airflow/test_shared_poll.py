"""How the triggers of one triggerer share a poll."""

import asyncio
import threading

import pytest

from scalewatch.clusters import jobs

pytestmark = pytest.mark.slow


@pytest.fixture
def trigger_of(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    from scalewatch.airflow.triggers import JobTrigger

    return lambda job, then="judge": JobTrigger(folder=job.files.reference, then=then)


def events(triggers):
    async def wait():
        return await asyncio.gather(*(anext(t.run()) for t in triggers), return_exceptions=True)

    return asyncio.run(wait())


def ended(make_job, ending):
    job = make_job(["true"])
    job.save()
    job.files.ending.write_text(ending)
    return job


def test_many_triggers_are_answered_in_batches_off_the_event_loop(
    trigger_of, make_job, monkeypatch
):
    calls, poll = [], jobs.poll
    monkeypatch.setattr(
        jobs, "poll", lambda batch: calls.append(threading.current_thread()) or poll(batch)
    )
    triggers = [trigger_of(ended(make_job, '{"state": "completed"}')) for _ in range(40)]
    assert {event.payload for event in events(triggers)} == {"success"}
    assert 0 < len(calls) < 10
    assert threading.main_thread() not in calls


def test_a_damaged_job_folder_fails_only_its_own_task(trigger_of, make_job):
    endings = ['{"state": "completed"}', '{"sta', '{"state": "timeout"}']
    made = [ended(make_job, each) for each in endings]
    good, damaged, late = events(map(trigger_of, made))
    made[1].files.ending.unlink()
    assert (good.payload, late.payload) == ("success", "failed")
    assert isinstance(damaged, ValueError)
