"""A backfill on a real Slurm of this file's own, whose daemons stop while its job runs."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from scalewatch.model.records import Finding, JobRecord, Measurement
from support.jobs import wait_until
from support.slurm import sandbox

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]

# Holds the second and the fourth srun until a daemon is down, and says when they have given up.
GATE = """\
echo >>"$0.calls"
call=$(wc -l <"$0.calls")
case $call in 2 | 4) ;; *) exec "$@" ;; esac
touch "$0.$call.waits"
until [ -e "$0.$call.down" ]; do sleep 0.1; done
"$@"
code=$?
touch "$0.$call.over"
until [ -e "$0.$call.up" ]; do sleep 0.1; done
exit $code
"""


def test_a_backfill_loses_no_commit_to_a_stopped_controller_or_node(library, tmp_path, monkeypatch):
    gate = tmp_path / "gate"
    gate.write_text(GATE)
    commits = [library.commit() for _ in range(5)]

    def outages(slurm):
        for call, daemon in ((2, "slurmctld"), (4, "n2")):
            wait_until(gate.with_suffix(f".{call}.waits").exists)
            with slurm.without(daemon):
                gate.with_suffix(f".{call}.down").touch()
                wait_until(gate.with_suffix(f".{call}.over").exists)
            # An srun that comes before the nodes have registered sleeps for two minutes.
            wait_until(lambda: not re.search(r"unk|\*", slurm.run("sinfo", "-h", "-o", "%t")))
            gate.with_suffix(f".{call}.up").touch()

    with sandbox() as slurm, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("SLURM_CONF", str(slurm.conf))
        library.study["cluster"] = slurm.cluster(launcher=f"sh {gate} srun")
        library.study["matrix"] = {"nodes": [2]}
        disturbing = pool.submit(outages, slurm)
        done = library.command("backfill", "..HEAD")
        disturbing.result()

    assert done.code == 0, done
    rows = library.stored(Measurement, metric="time")
    assert [(row.commit, row.value) for row in rows] == [(commit, 0.5) for commit in commits]
    logs = "".join(job.log for job in library.stored(JobRecord))
    assert "Unable to contact slurm controller" in logs
    assert "failed on node n2" in logs
    assert not library.stored(Finding)
