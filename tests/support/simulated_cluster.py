"""A seeded model of a cluster, which reads a job's description and writes the probe's results."""

import random
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from scalewatch.clusters.submission import JobStatus
from scalewatch.model.folders import JobFolder
from scalewatch.model.identities import LaunchId
from scalewatch.model.placement import Placement
from scalewatch.probe import results
from scalewatch.probe.description import JobDescription
from scalewatch.probe.driver.builds import COMPLETE_FILE
from scalewatch.probe.profiles import COMPUTING, DESCHEDULED, HOLDING, Site, write_profile
from scalewatch.probe.results import BuildResult, CaseResult, Figure, LaunchResult
from scalewatch.workflow.jobs.orders import read_order
from support.profiles import profile

_UNITS = {"memory": "B", "device_memory": "B", "energy": "J"}


@dataclass(frozen=True)
class Call:
    """One case in one launch, as the model's functions get it."""

    program: str
    commit: str | None
    placement: Placement
    params: dict
    cpu: str
    nodes: tuple[str, ...]
    job: str
    number: int
    """How many launches the cluster has made before."""

    @property
    def ranks(self):
        return self.placement.ranks


@dataclass(frozen=True)
class Fault:
    """A job ends in this state once it has finished `after` launches or builds."""

    state: str
    after: int = 0


def gaussian(deviation):
    return lambda generator: generator.gauss(1, deviation)


def two_modes(factor, share, deviation=0.0):
    """That share of the launches is slower by the factor."""
    usual = gaussian(deviation)
    return lambda generator: usual(generator) * (factor if generator.random() < share else 1)


def in_turn(*values, then):
    """A setting that takes each of the values once, and afterwards always `then`."""
    left = iter(values)
    return lambda _: next(left, then)


@dataclass
class SimulatedCluster:
    """Each setting is a value, or a function of what its docstring names."""

    seed: int = 0
    noise: object = 1.0
    """Of the random generator: a factor on each call's time."""
    machine: object = 1.0
    """Of the Call: a factor on the time of all commits, or "broken" or "timeout"."""
    figures: dict = field(default_factory=dict)
    """Of the Call: metrics besides time, as they are where a commit does not set them."""
    environment: object = field(default_factory=dict)
    """Of the Call: what its launch records, besides hardware and nodes."""
    cpu: object = "Model A"
    """Of the JobDescription."""
    gpu: object = "GPU A"
    """Of the JobDescription."""
    nodes: object = None
    """Of the JobDescription: the names of its nodes. By default n1, n2 and so on."""
    fault: object = None
    """Of the JobDescription: a Fault, a job's state such as "node_failure", or None."""
    launch_seconds: object = 10.0
    """Of the Call: what it takes from the budget."""
    build_seconds: float = 60.0
    can_profile: bool = True
    """A profile has all of a call's time in a function named after its program."""
    descheduled: object = 0.0
    """Of the Call: the seconds for which its profile shows other processes on its cores."""
    kernels: object = field(default_factory=dict)
    """Of the Call: each GPU kernel's runs and seconds."""
    costs: dict = field(default_factory=dict)
    """By commit, as `Simulated.commit` describes them."""
    unbuildable: set = field(default_factory=set)
    """Commits, or pairs of a commit and a variant."""

    jobs: int = 0
    launches: int = 0
    builds: int = 0
    node_seconds: float = 0.0

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def perform(self, job):
        """Stands in for starting the job, which has ended when this returns."""
        if job.ending():
            return
        folder = Path(job.folder)
        description = JobDescription.read(folder)
        fault = _value(self.fault, description)
        fault = Fault(fault) if isinstance(fault, str) else fault
        self.jobs += 1
        seconds = self._work(description, job.placement, folder, fault.after if fault else None)
        self.node_seconds += seconds * description.nodes
        now = datetime.now(UTC)
        ending = JobStatus(
            state=fault.state if fault else "completed",
            scheduler_id=str(self.jobs),
            exit_code=None if fault else 0,
            started_at=now - timedelta(seconds=seconds),
            ended_at=now,
        )
        JobFolder(folder).ending.write_text(ending.model_dump_json())

    def _work(self, job, placement, folder, limit):
        names = _value(self.nodes, job) or [f"n{each + 1}" for each in range(job.nodes)]
        environment = {"cpu": _value(self.cpu, job), "nodes": ",".join(names)}
        if job.device != "cpu":
            environment["gpu"] = _value(self.gpu, job)
        seconds = 0.0
        for place, work in enumerate([*job.builds, *job.launches][:limit]):
            if place and job.stop_after is not None and seconds >= job.stop_after:
                break
            if place < len(job.builds):
                seconds += self._build(work, placement.variant, folder)
            else:
                seconds += self._launch(
                    work, job, _placed(work, placement, folder), environment, folder
                )
        return seconds

    def _build(self, build, variant, job_folder):
        self.builds += 1
        folder = results.build_folder(job_folder, build.code.commit)
        commit = build.code.commit
        status = "failed" if self.unbuildable & {commit, (commit, variant)} else "ok"
        results.write_build(folder, BuildResult(status, self.build_seconds))
        (folder / results.LOG_FILE).write_text(f"the compiler says: {status}\n")
        if status == "ok":
            Path(build.code.prefix).mkdir(parents=True, exist_ok=True)
            Path(build.code.prefix, COMPLETE_FILE).write_text("0")
        return self.build_seconds

    def _launch(self, launch, job, placement, environment, job_folder):
        folder = results.launch_folder(job_folder, launch.id)
        seconds = 0.0
        for index, params in enumerate(launch.calls):
            call = Call(
                program=launch.target[-1],
                commit=launch.code.commit if launch.code else None,
                placement=placement,
                params=params,
                cpu=environment["cpu"],
                nodes=tuple(environment["nodes"].split(",")),
                job=job.name,
                number=self.launches,
            )
            case = self._case(index, call)
            results.write_case(folder, index, case)
            if launch.profiled and case.figures and self.can_profile:
                write_profile(folder, index, self._profile(call, case, launch.records))
            seconds += _value(self.launch_seconds, call)
        self.launches += 1
        now, cpu, gpu = time.time(), environment["cpu"], environment.get("gpu")
        environment = environment | _value(self.environment, call)
        results.write_launch(folder, LaunchResult(now - seconds, now, cpu, gpu, environment))
        return seconds

    def _case(self, index, call):
        costs = self.costs.get(call.commit, {})
        given = costs.get(call.program, 1.0)
        cost, machine = _value(given, call), _value(self.machine, call)
        if "broken" in (cost, machine):
            return CaseResult(index, "failed", f"{call.program} is broken", cause="benchmark")
        if "skipped" in (cost, machine):
            return CaseResult(index, "skipped", f"{call.program} lacks a module", cause="benchmark")
        if "timeout" in (cost, machine):
            return CaseResult(index, "timeout", f"{call.program} timed out", cause="benchmark")
        seconds = cost if callable(given) else cost / call.ranks
        seconds *= machine * _value(self.noise, self.random)
        figures = [Figure("time", seconds, "s", samples=[seconds])]
        for metric, usual in self.figures.items():
            value = _value(costs.get(metric, usual), call)
            figures.append(Figure(metric, value, _UNITS.get(metric, "")))
        return CaseResult(index, "ok", figures=figures)

    def _profile(self, call, case, records):
        figures = {figure.metric: figure.value for figure in case.figures}
        if records == "memory":
            held = {Site(HOLDING, call.program, "costs.sh"): [figures["memory"]] * call.ranks}
            return profile(held)
        sites = {
            Site(COMPUTING, call.program, "costs.sh"): figures["time"],
            Site(DESCHEDULED): _value(self.descheduled, call),
        }
        found = profile({site: [each] * call.ranks for site, each in sites.items() if each})
        return replace(found, kernels=_value(self.kernels, call)) if records == "calls" else found


def _placed(launch, placement, job_folder):
    """Gives a launch its own variant, which need not be its job's."""
    if not placement.variant:
        return placement
    return read_order(job_folder).launches[LaunchId.parse(launch.id).index].placed(placement)


def _value(setting, argument):
    return setting(argument) if callable(setting) else setting
