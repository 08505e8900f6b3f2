"""A study's store, filled run by run as the workflow would, for tests of messages."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime

from scalewatch.model.records import CommitRecord, Finding, RunRecord, VerdictRecord
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from support.rows import STUDY, day, measurement, record_branch

COMMITS = [hashlib.sha1(bytes([number])).hexdigest() for number in range(8)]
OFF_BRANCH = "f" * 40
TWO_NODES = {"nodes": 2, "ranks": 2, "params": '{"rows": 1000}', "scaling": "strong"}


class Story:
    def __init__(self, home, **settings):
        self.store, self.appends = Store(home), 0
        self.configure(**settings)
        record_branch(self.store, COMMITS)

    def configure(self, **settings):
        usual = {
            "name": STUDY,
            "source": {"repository": "https://forge.example.org/team/mylib.git"},
            "benchmarks": [{"name": "kmeans", "command": "true"}],
            "publish": {"url": "https://bench.example.org/mylib"},
        }
        self.study = Study.model_validate(usual | settings)

    def add(self, *rows):
        self.appends += 1
        self.store.append(STUDY, f"append-{self.appends}", rows)

    def name(self, commit, subject):
        parent = COMMITS[COMMITS.index(commit) - 1]
        self.add(CommitRecord(study=STUDY, commit=commit, parent=parent, subject=subject))

    def run(self, commit, seconds=0.0102, *, kind="history", base=None, pull_request=None, **row):
        """Measures one series. Returns the run's id."""
        run_id = f"run-{self.appends}"
        record = RunRecord(
            study=STUDY,
            run_id=run_id,
            kind=kind,
            commit=commit,
            base=base,
            pull_request=pull_request,
            started_at=datetime.now(UTC),
            definition=self.study.model_dump_json(),
        )
        self.add(record)
        purpose = "history" if kind == "backfill" else kind
        self.row = measurement(commit, seconds, run_id=run_id, purpose=purpose, **TWO_NODES | row)
        self.add(self.row)
        if seconds is not None:
            self.verdict()
        return run_id

    def verdict(self, outcome="unchanged", ratio=1.0, **columns):
        """On the latest run's series."""
        row = self.row
        self.add(
            VerdictRecord(
                **row.key(),
                run_id=row.run_id,
                commit=row.commit,
                base=None,
                outcome=outcome,
                value=row.value,
                unit=row.unit,
                better="lower",
                ratio=ratio,
                recorded_at=day(0),
                **columns,
            )
        )

    def find(self, kind="regression", **columns):
        """A finding of the latest run."""
        row, size = self.row, {"ratio": 1.23, "low": 1.18, "high": 1.28}
        measured = kind in ("regression", "improvement", "environment")
        usual = {
            "study": STUDY,
            "id": f"finding-{self.appends}",
            "run_id": row.run_id,
            "state": "open" if row.purpose == "history" else "noted",
            "benchmark": row.benchmark,
            "metric": "time",
            "commit": row.commit,
            "good_commit": COMMITS[1],
            "culprits": (row.commit,),
            "placements": (row.placement.label,),
            "recorded_at": datetime.now(UTC),
        }
        finding = Finding(kind=kind, **usual | (size if measured else {}) | columns)
        if measured:
            self.verdict("regressed", finding=finding.id, **size)
        self.add(finding)
        return finding

    def change(self, finding, **columns):
        changed = replace(finding, recorded_at=datetime.now(UTC), **columns)
        self.add(changed)
        return changed
