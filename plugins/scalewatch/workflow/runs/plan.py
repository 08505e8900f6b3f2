"""Plans which jobs a run needs, and which launches each of them holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.model.series import CLOCK_PARAMS, Case
from scalewatch.study.benchmark import Occasion
from scalewatch.study.expansion import expand
from scalewatch.study.study import Study
from scalewatch.workflow.runs.checks import is_chosen
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class PlannedLaunch:
    commit: str | None
    cases: tuple[Case, ...]
    reference: bool = False
    """It measures the old commit of a pair."""
    variant: str | None = None
    """Where it is not that of the job's placement, so that two can alternate in one allocation."""
    records: str = "time"
    """What it records if it is profiled: time, calls or memory."""

    def placed(self, placement: Placement) -> Placement:
        """Returns where it runs, in a job at that placement."""
        return placement if self.variant is None else placement.under(self.variant)


@dataclass(frozen=True)
class PlannedJob:
    placement: Placement
    cases: tuple[Case, ...]

    @property
    def key(self) -> str:
        return placement_key(self.placement)

    @property
    def label(self) -> str:
        return self.placement.label


@dataclass(frozen=True)
class PlannedBuild:
    key: str
    label: str


def placement_key(placement: Placement) -> str:
    return digest(placement.shape | ({"variant": placement.variant} if placement.variant else {}))


def plan(run: Run) -> list[PlannedJob]:
    jobs = plan_study(run.study, run.benchmarks, run.nodes, run.occasion, run.variants)
    if run.cases:
        jobs = [_narrowed(run, job) for job in jobs]
        return [job for job in jobs if job.cases]
    return shared_with(run.study, jobs, run.base_variant) if run.base_variant else jobs


def case_id(placement: Placement, case: Case) -> str:
    return digest(placement_key(placement), case.to_json())


def _narrowed(run: Run, job: PlannedJob) -> PlannedJob:
    chosen = (case for case in job.cases if case_id(job.placement, case) in run.cases)
    return PlannedJob(job.placement, tuple(with_companions(run.study, job, chosen)))


def shared_with(study: Study, jobs: Iterable[PlannedJob], variant: str) -> list[PlannedJob]:
    """Narrows the jobs to the cases that this variant also has at their placements."""
    theirs = {job.placement: job.cases for job in plan_study(study, variants=[variant])}
    return [
        PlannedJob(job.placement, cases)
        for job in jobs
        if (
            cases := tuple(
                c for c in job.cases if c in theirs.get(job.placement.under(variant), ())
            )
        )
    ]


def planned_variants(run: Run) -> list[str]:
    """Lists the variants that the run launches, in the study's order."""
    planned = {job.placement.variant for job in plan(run)} | {run.base_variant}
    return [name for name in run.study.variant_names if name in planned or not name]


def planned_builds(run: Run) -> list[PlannedBuild]:
    return [PlannedBuild(key=name, label=name) for name in planned_variants(run)]


def planned_job(run: Run, key: str) -> PlannedJob:
    return _by_key(run)[key]


@lru_cache(maxsize=1)  # A command asks for each of its jobs in turn.
def _by_key(run: Run) -> dict[str, PlannedJob]:
    return {job.key: job for job in plan(run)}


def plan_study(
    study: Study,
    benchmarks: Sequence[str] = (),
    nodes: Sequence[int] = (),
    occasion: Occasion | None = None,
    variants: Sequence[str] = (),
) -> list[PlannedJob]:
    """Plans one job for each placement and variant, the smallest first."""
    cases = defaultdict(list)
    for benchmark in study.chosen(benchmarks):
        if occasion is None or occasion in benchmark.when:
            for placement, case in expand(study, benchmark):
                if is_chosen(placement, nodes, variants):
                    cases[placement].append(case)
    ordered = sorted(cases, key=lambda at: (at.under(""), study.variant_names.index(at.variant)))
    return [PlannedJob(placement, tuple(cases[placement])) for placement in ordered]


def launches_of(study: Study, commit: str | None, cases: Iterable[Case]) -> list[PlannedLaunch]:
    """Plans a launch for each case, except where a benchmark lets its cases share one."""
    groups = defaultdict(list)
    for index, case in enumerate(cases):
        clocks = tuple(case.params.get(name) for name in CLOCK_PARAMS)
        shared = study.benchmark(case.benchmark).share_launch
        groups[(case.benchmark, case.selector, clocks) if shared else index].append(case)
    return [PlannedLaunch(commit, tuple(group)) for group in groups.values()]


def with_companions(study: Study, job: PlannedJob, cases: Iterable[Case]) -> list[Case]:
    """Lists the cases once each, with all that shared a launch with one of them."""
    found: dict[str, Case] = {}
    for case in cases:
        together = [case]
        if study.benchmark(case.benchmark).share_launch:
            together = [other for other in job.cases if other.benchmark == case.benchmark]
        found |= {other.to_json(): other for other in together}
    return list(found.values())


def interleave(new: Sequence[PlannedLaunch], old: str, pairs: int) -> list[PlannedLaunch]:
    """Pairs each launch with its twin at the old commit, in the order ABBA, to cancel drift."""
    launches = []
    for pair in range(pairs):
        for launch in new:
            twins = [replace(launch, commit=old, reference=True), launch]
            launches += twins[::-1] if pair % 2 else twins
    return launches
