"""The rows of the store. Each class is a table, and its fields are the columns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from scalewatch.model.series import Better, Series

Purpose = Literal["history", "confirm", "compare", "bisect", "pull_request", "tune", "explain"]
Status = Literal["ok", "failed", "timeout", "skipped"]
Cause = Literal["benchmark", "build", "cluster", "cancelled", "budget", "no_device", "no_sensor"]
Outcome = Literal["regressed", "improved", "unchanged", "inconclusive"]
RunKind = Literal[
    "history", "backfill", "compare", "pull_request", "bisect", "tune", "explain", "size"
]
FindingKind = Literal["regression", "improvement", "environment", "failure", "build_failure"]
FindingState = Literal["open", "recovered", "accepted", "retired", "noted"]
REPLAYED = "replay"
"""The cluster of figures that a tuning read from a cache."""


@dataclass(frozen=True, kw_only=True)
class Measurement(Series):
    """One metric of one case in one launch.

    A case that gave no result has one row, for `time`, with its status and error.
    """

    commit: str | None
    run_id: str
    launch_id: str
    purpose: Purpose = "history"
    measured_at: datetime
    value: float | None
    unit: str
    better: Better = "lower"
    status: Status = "ok"
    error: str | None = None
    """Why there is no value, in words. A missing sensor is `skipped`."""
    cause: Cause | None = None
    """What kept it from having a value. Only `benchmark` and `build` can be a commit's doing."""
    samples: tuple[float, ...] = ()
    rank_values: tuple[float, ...] = ()
    """Each rank's median."""
    source: str | None = None
    """The sensor, the formula or the imported format."""
    shared: bool = False
    """The sensor also saw other jobs."""
    reference: bool = False
    """The old commit of a pair, measured again. It stays out of that commit's point."""
    case: str | None = None
    """The `Case` that measures it again, as JSON. Null for imported rows."""
    full_name: str | None = None
    """Of an imported test, with its file and class. It tells namesakes apart in later imports."""


@dataclass(frozen=True, kw_only=True)
class LaunchRecord:
    study: str
    run_id: str
    launch_id: str
    job: str
    commit: str | None
    started_at: datetime | None
    seconds: float | None
    environment: str
    """A flat JSON object of strings: cpu, gpu, driver, mpi, python, `package NAME`, ..."""
    log: str
    """The end of its output."""


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    study: str
    run_id: str
    job: str
    purpose: str
    """A measurement's purpose, or `build`."""
    cluster: str
    placement: str
    nodes: int
    scheduler_id: str | None
    state: str
    reason: str
    started_at: datetime | None
    ended_at: datetime | None
    node_hours: float
    energy: float | None
    """Joules of the whole job, by the scheduler's accounting."""
    log: str


@dataclass(frozen=True, kw_only=True)
class BuildRecord:
    study: str
    run_id: str
    job: str
    commit: str
    variant: str = ""
    status: Status
    cause: Cause | None = None
    """What kept it from succeeding. Only `build` is the commit's doing."""
    seconds: float | None
    log: str
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    study: str
    run_id: str
    kind: RunKind
    commit: str | None
    base: str | None = None
    """What a comparison or a pull request is judged against."""
    compared_variants: tuple[str, ...] = ()
    """A and B, where the run judges variant B against A."""
    asv_cases: tuple[str, ...] = ()
    """The names or globs to which the run narrowed the study's asv suite."""
    pull_request: int | None = None
    pull_request_head: str | None = None
    """It differs from `commit` where its merge onto the base was measured."""
    occasion: str | None = None
    """`merge` or `schedule`, where it was not started by hand."""
    started_at: datetime
    definition: str
    """The study as JSON. The latest one says how to read the history: renames, tolerances."""
    fingerprints: str = "{}"
    """A JSON object with a fingerprint each of cluster.setup, cluster.env and `benchmark files`."""


@dataclass(frozen=True, kw_only=True)
class CommitRecord:
    study: str
    commit: str
    parent: str | None
    """The first parent. Null for a root."""
    subject: str = ""
    committed_at: datetime | None = None
    follows: str | None = None
    """For a backfilled release off the branch's first parents, the newest of those that it has."""


@dataclass(frozen=True, kw_only=True)
class ImportedCommit:
    """Where a commit of imported history belongs, unless the repository knows better."""

    study: str
    commit: str
    """As the file has it: a hash, an abbreviated one, a tag or any other label."""
    position: int | None = None
    """Its place in the export that it came from."""
    subject: str = ""
    committed_at: datetime | None = None
    measured_at: datetime
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class HeadRecord:
    """The branch as last seen. First parents from the latest head give the commit order."""

    study: str
    commit: str
    tags: str
    """A JSON object from tag to commit."""
    seen_at: datetime
    may_rewind: bool = True
    """False where a head behind the last one only means that the observer lagged."""
    branch: str = ""
    """Its name. Empty for a detached HEAD."""


@dataclass(frozen=True, kw_only=True)
class VerdictRecord(Series):
    run_id: str
    commit: str | None
    base: str | None
    """The commit that it was judged against."""
    outcome: Outcome
    value: float | None
    unit: str
    better: Better
    ratio: float | None
    """New over old."""
    low: float | None = None
    high: float | None = None
    """The ratio's interval, where further launches decided."""
    launches: int = 1
    failure_rate: float | None = None
    """Of a case that failed and then passed: the share of its recent launches that failed."""
    skipped: bool = False
    """It has no value because the case, which was measured before, now skips itself."""
    environment_ratio: float | None = None
    """How far an unchanged commit moved, where the environment changed."""
    source: str | None = None
    new_level: bool = False
    """The baseline moves here: the change is confirmed, or the environment changed."""
    note: str = ""
    finding: str | None = None
    case: str | None = None
    conclusion: str = ""
    """Shared by the verdicts that a run gave together. Only its last such set counts."""
    recorded_at: datetime


class _Blaming:
    culprits: tuple[str, ...]
    shares: tuple[float, ...]

    @property
    def named(self) -> tuple[str, ...]:
        """The commits that are known to be culprits, and not only candidates."""
        return self.culprits if self.shares or len(self.culprits) == 1 else ()


@dataclass(frozen=True, kw_only=True)
class Finding(_Blaming):
    """Something to tell people. `results.findings` makes one of all the rows that have its id.

    It covers one metric of one benchmark. Its series are the verdicts that carry its id.
    """

    study: str
    id: str
    run_id: str
    """The run that found it."""
    kind: FindingKind
    state: FindingState
    """Changes for the better, slow nodes and findings off the branch are only `noted`.

    One is `retired` while the study has none of its variants.
    """
    benchmark: str | None
    metric: str | None
    commit: str | None
    """Where it was first seen."""
    good_commit: str | None
    culprits: tuple[str, ...] = ()
    """One commit; several until bisected or where some could not be measured; or none."""
    shares: tuple[float, ...] = ()
    """Where each of several culprits was confirmed, its part of the change."""
    sizes: tuple[float, ...] = ()
    """Where a bisection has named the culprits, each one's own ratio to its parent."""
    within: str = "[]"
    """A JSON list of `Within`s: where a bisection went on inside the culprits."""
    onset: str = ""
    """Tells when two findings without culprits are one: the last good run, or the cases' digest."""
    skipped: bool = False
    """Its cases do not fail, but skip themselves."""
    gradual: bool = False
    """Several merges passed before it showed. `commit` and `ratio` follow it as it grows."""
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    """The ratio and its interval are those of the series that moved most."""
    placements: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    """Those under which it shows. Empty in a study without variants."""
    spares_others: bool = False
    """The study has other variants, and all of them were measured without it."""
    detail: str = ""
    """Plain text: from which node count it shows, the error, what differs in the environment."""
    differences: tuple[str, ...] = ()
    """The names of the recorded settings and versions behind a change of environment."""
    explanation: str = ""
    """The sentence that says where the culprit's time went, once that has been profiled."""
    reason: str = ""
    """Why it was accepted."""
    closed_by: str | None = None
    """The commit at which it recovered."""
    closed_in: str | None = None
    """The run that saw it recover."""
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class ChangeCheck(Series):
    """What paired launches said of a change that the history suggested. It alerts nobody."""

    run_id: str
    base: str | None
    commit: str | None
    """The change was looked for after `base`, up to this commit."""
    outcome: Outcome
    ratio: float | None
    low: float | None = None
    high: float | None = None
    before: float | None = None
    after: float | None = None
    """The levels, where the check also found the change's exact commit."""
    gradual: bool = False
    """A merge was held against the last accepted level, which stays where it was."""
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class BisectionRecord(_Blaming):
    """How a bisection ended. A later row of the same run replaces an earlier one."""

    study: str
    run_id: str
    culprits: tuple[str, ...] = ()
    """One commit; several where some could not be measured; none where the ends do not differ."""
    shares: tuple[float, ...] = ()
    """Where each of several culprits was confirmed, its part of the change."""
    good_commit: str | None = None
    benchmark: str | None = None
    metric: str | None = None
    ratio: float | None = None
    """Of the change that it followed: the culprit's own, where there is one."""
    sizes: tuple[float, ...] = ()
    within: str = "[]"
    """Both as in a finding."""
    improved: bool = False
    """The range became better, and `culprits` are the commits to thank."""
    note: str = ""
    """Why it could not go further."""


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """A message that arrived, so that it is not sent again."""

    study: str
    message: str
    channel: str
    delivered_at: datetime


@dataclass(frozen=True, kw_only=True)
class TuneAnswer:
    study: str
    run_id: str
    benchmark: str
    answer: str
    """race_to_idle, race_to_idle_clocks, energy_to_solution or objective."""
    params: str | None
    time: float | None
    energy: float | None
    value: float | None = None
    """The objective's, in the answer `objective`."""
    note: str = ""
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class Explanation(Series):
    """Where a case's time or memory went, against another commit, variant or placement."""

    id: str
    run_id: str
    finding: str | None = None
    commit: str | None
    base: str | None
    base_placement: str
    """The label of the old side's placement."""
    summary: str
    ratio: float | None = None
    """New over old, and null where the case could not be profiled."""
    old_seconds: float | None = None
    """Between node counts, this and all else of the old side is scaled to the ideal."""
    new_seconds: float | None = None
    old_bytes: float | None = None
    new_bytes: float | None = None
    """The peaks, in place of the seconds where memory is explained."""
    origin: str | None = None
    """The JSON of an `Origin`. Null where the evidence points at no edit."""
    causes: str = "[]"
    """A JSON list of `Contribution`s."""
    stack_ranks: tuple[int, ...] = ()
    """The ranks whose stacks are stored. Empty for all."""
    splits: str = "{}"
    """JSON: for `old` and `new`, each rank's seconds per call in each activity."""
    traffic: str = "{}"
    """JSON: for `old` and `new`, each MPI routine's calls and bytes, per rank and timed call."""
    kernels: str | None = None
    """A JSON list of the `Kernel`s whose time has changed most. Null where none was seen."""
    notes: tuple[str, ...] = ()
    """What could not be seen."""
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class ProfileRecord:
    """The time or memory in one call stack, on one side of an explanation."""

    study: str
    explanation: str
    side: str
    activity: str
    frames: tuple[str, ...]
    """Outermost first."""
    seconds: float | None = None
    """Per call, as the mean over the launches and the explanation's `stack_ranks`."""
    bytes: float | None = None
    """In place of the seconds where memory is explained."""


@dataclass(frozen=True, kw_only=True)
class Discard:
    """Launches that no longer count. A later row with the same id replaces an earlier one."""

    study: str
    id: str
    reason: str
    choice: str
    """What was asked for, in words."""
    launches: tuple[str, ...]
    """Those that it met when it was made, so that what is measured later counts."""
    benchmarks: tuple[str, ...] = ()
    """Stored names, where it takes only these out of its launches."""
    undone: bool = False
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class Note:
    """An event that history plots mark. A later row with the same id replaces an earlier one."""

    study: str
    id: str
    text: str
    commit: str | None = None
    happened_at: datetime
    """It places a note that names no commit."""
    undone: bool = False
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class Renaming:
    """The names whose rows are read as a study's own. Only the last row counts."""

    study: str
    former_names: tuple[str, ...]
    """Oldest first."""
    recorded_at: datetime


@dataclass(frozen=True, kw_only=True)
class Hiding:
    """Whether a study is left out unless it is asked for by name. Only the last row counts."""

    study: str
    hidden: bool
    recorded_at: datetime
