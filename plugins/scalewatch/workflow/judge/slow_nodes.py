"""Lays a slowdown on the node that its launches share, instead of on the code or the cluster."""

import shlex
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow.compute as pc

from scalewatch.analysis.nodes import Sample, SlowNode, slow_node
from scalewatch.analysis.verdicts import DEFAULT_TOLERANCE
from scalewatch.model import wording
from scalewatch.model.names import digest
from scalewatch.model.records import Finding, LaunchRecord, VerdictRecord
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.environments import SLOW_NODE
from scalewatch.results.metrics import policy_of
from scalewatch.results.nodes import nodes_by_launch
from scalewatch.results.study import StudyResults
from scalewatch.workflow.judge.assessments import Assessment, Step
from scalewatch.workflow.runs.run import Run

_RECENT_RUNS = 30


class _Launch(NamedTuple):
    launch_id: str
    commit: str | None
    value: float


class SlowNodes:
    """Looks at the series that the run had reason to launch again."""

    def __init__(self, results: StudyResults, run: Run, assessments: Sequence[Assessment]) -> None:
        self._results, self._run = results, run
        self._found: dict[Series, tuple[VerdictRecord, SlowNode]] = {}
        doubted = [each.verdict for each in assessments if not run.base and _is_doubted(run, each)]
        if not doubted:
            return
        recent = pc.field("run_id").isin([*list(results.runs)[-_RECENT_RUNS:], run.id])
        self._nodes = nodes_by_launch(results.store, results.name, recent)
        if len(set(self._nodes.values())) < 2:
            return
        columns = ["launch_id", "job", "started_at"]
        launches = results.store.table(LaunchRecord, results.name, columns=columns, filter=recent)
        self._jobs = dict(zip(*launches.select(columns[:2]).to_pydict().values(), strict=True))
        starts = launches.group_by("job").aggregate([("started_at", "min")])
        self._starts: dict[str, datetime] = {
            row["job"]: row["started_at_min"] for row in starts.to_pylist()
        }
        rows = self._launched(doubted, recent)
        for verdict in doubted:
            tolerance = policy_of(run.study, verdict).tolerance or DEFAULT_TOLERANCE
            samples = self._samples(verdict, rows[_key(verdict.series.key())])
            if node := slow_node(samples, verdict.better, tolerance):
                self._found[verdict.series] = verdict, node

    def excuse(self, assessment: Assessment) -> Assessment:
        """Withholds the verdict on a series that a slow node has spoilt, and keeps its baseline."""
        _, node = self._found.get(assessment.verdict.series, (None, None))
        if not (node and node.is_sure and (assessment.environment or assessment.verdict.new_level)):
            return assessment
        note = f"its slow launches share node {' or '.join(node.names)}"
        excused = assessment.with_verdict(outcome="inconclusive", new_level=False, note=note)
        return replace(excused, suspicion=Step())

    def with_suspicion(self, finding: Finding, assessments: Sequence[Assessment]) -> Finding:
        """Adds to a finding that a node may be behind it."""
        for each in assessments:
            if found := self._found.get(each.verdict.series):
                return replace(finding, detail=f"{self._text(*found)}\n{finding.detail}".strip())
        return finding

    def findings(self) -> list[Finding]:
        """Tells of each node that is surely slow, unless a finding since its first slow job has."""
        sure = {node.names: (v, node) for v, node in self._found.values() if node.is_sure}
        return [self._finding(*each) for each in sure.values() if not self._is_told(each[1])]

    def _launched(
        self, doubted: Sequence[VerdictRecord], recent: pc.Expression
    ) -> dict[object, list[_Launch]]:
        """Reads only the columns that it needs, since a large suite has many doubted series."""
        wanted = recent & pc.field("value").is_valid()
        wanted &= pc.field("purpose").isin(["history", "confirm"])
        wanted &= pc.field("metric").isin([each.metric for each in doubted])
        table = self._results.timeline.counted([*SERIES_KEY, *_Launch._fields], wanted)
        table = table.filter(pc.field("params").isin([each.params for each in doubted]))
        rows = defaultdict(list)
        for row in (row for batch in table.to_batches(10_000) for row in batch.to_pylist()):
            if row["launch_id"] in self._nodes:
                rows[_key(row)].append(_Launch(*(row[name] for name in _Launch._fields)))
        return rows

    def _samples(self, verdict: VerdictRecord, rows: list[_Launch]) -> list[Sample]:
        """Takes the commits since the code last changed the series' level."""
        places = self._results.timeline.ancestry.commits
        changes = [
            places[each.commit].position
            for each in self._results.turning_points
            if each.series == verdict.series and each.outcome in ("regressed", "improved")
            if each.commit in places
        ]
        values = defaultdict(list)
        for row in rows:
            place = places.get(row.commit or "")
            if not changes or (place and place.position >= max(changes)):
                job = self._jobs[row.launch_id]
                values[job, self._nodes[row.launch_id], row.commit].append(row.value)
        return [
            Sample(job, nodes, statistics.median(own)) for (job, nodes, _), own in values.items()
        ]

    def _since(self, node: SlowNode) -> datetime:
        return min(self._starts[job] for job in node.jobs)

    def _is_told(self, node: SlowNode) -> bool:
        return any(
            each.run_id != self._run.id and each.recorded_at >= self._since(node)
            for each in self._results.findings
            if set(each.differences) >= {SLOW_NODE, *node.names}
        )

    def _text(self, verdict: VerdictRecord, node: SlowNode) -> str:
        others = "while other nodes kept their speed"
        others = others if node.is_sure else "so that node may be the cause"
        which = " ".join(f"--node {shlex.quote(name)}" for name in node.names)
        return (
            f"The slow launches share node {' and '.join(node.names)}: {verdict.metric} of "
            f"{verdict.case_label} was {wording.change(node.ratio)} in its last {len(node.jobs)} "
            f"jobs, {others}. To take them out: scalewatch discard STUDY {which} "
            f"--since {self._since(node):%Y-%m-%dT%H:%M} --reason TEXT"
        )

    def _finding(self, verdict: VerdictRecord, node: SlowNode) -> Finding:
        run = self._run
        return Finding(
            study=run.study.name,
            id=digest(run.study.name, run.id, SLOW_NODE, node.names, length=8),
            run_id=run.id,
            kind="environment",
            state="noted",
            benchmark=None,
            metric=None,
            commit=run.commit,
            good_commit=None,
            ratio=node.ratio,
            placements=(verdict.placement.label,),
            detail=self._text(verdict, node),
            differences=(SLOW_NODE, *node.names),
            recorded_at=datetime.now(UTC),
        )


def _key(row: Mapping[str, object]) -> object:
    return tuple(row[name] for name in SERIES_KEY)


def _is_doubted(run: Run, assessment: Assessment) -> bool:
    """Pairs share their nodes, so what they have confirmed is the commit's doing."""
    verdict = assessment.verdict
    is_the_commits = assessment.is_paired and verdict.outcome in ("regressed", "improved")
    is_judged = verdict.value is not None and policy_of(run.study, verdict).alert
    return is_judged and verdict.launches > 1 and not is_the_commits
