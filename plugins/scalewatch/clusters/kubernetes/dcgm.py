"""GPU energy from the DCGM exporter, by way of Prometheus, where a pod could not read it."""

import json
import math
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import httpx

from scalewatch.clusters.kubernetes.devices import devices_in_pod, is_slice
from scalewatch.clusters.kubernetes.remains import Remains
from scalewatch.clusters.kubernetes.settings import Prometheus
from scalewatch.clusters.submission import Job
from scalewatch.model.connections import find_secret
from scalewatch.model.errors import ScalewatchError
from scalewatch.probe.energy.totals import total_of
from scalewatch.probe.results import (
    RESULTS_FOLDER,
    CaseResult,
    Figure,
    read_cases,
    read_launch,
    write_case,
)

COUNTER = "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"  # mJ
POWER = "DCGM_FI_DEV_POWER_USAGE"  # W
INTERVALS_NEEDED = 5
_TIMED_SHARE = 0.9
_UNSEEN_SHARE = 0.05

Samples = list[tuple[float, float]]
"""Times and values."""


class _Power(NamedTuple):
    watts: float
    seconds: float
    """The span that it is the mean of."""


class NotMeasuredError(Exception):
    """Says why an energy has no value."""


def fill_in_energy(job: Job, prometheus: Prometheus, remains: Remains) -> None:
    """Adds GPU energy to the result files. A figure that the probe measured is left alone."""
    if job.placement.device in ("cpu", "rocm"):
        return
    server = _Server(prometheus)
    for folder in (job.folder / RESULTS_FOLDER).glob("*/"):
        # A damaged result file is reported when the results are collected.
        with suppress(ValueError, TypeError, KeyError):
            _fill_in_launch(job, server, remains, folder)


def _fill_in_launch(job: Job, server: "_Server", remains: Remains, folder: Path) -> None:
    launch = read_launch(folder)
    uuids = launch.environment.get("gpu_uuids", "").split(",") if launch else [""]
    for number, case in enumerate(read_cases(folder)):
        figures = {figure.metric: figure for figure in case.figures}
        if not case.window or "energy" not in figures or figures["energy"].value is not None:
            continue
        times = figures["time"].samples
        try:
            watts = _watts(job, server, case, times, uuids, remains)
        except NotMeasuredError as error:
            own = (figures["energy"].reason or "").partition("; DCGM: ")[0]
            figures["energy"] = replace(figures["energy"], reason=f"{own}; DCGM: {error}")
        else:
            joules = watts * fmean(times) / job.placement.copies
            figures |= _energy_figures(figures, joules, shared=is_slice(job.placement.device))
        write_case(folder, number, replace(case, figures=[*figures.values()]))


def _energy_figures(known: dict[str, Figure], joules: float, *, shared: bool) -> dict[str, Figure]:
    gpu = Figure("energy_gpu", joules, "J", source="dcgm", components="gpu", shared=shared)
    parts = [gpu, *(known[name] for name in ("energy_cpu", "energy_memory") if name in known)]
    return {"energy": total_of(parts), "energy_gpu": gpu}


def _watts(
    job: Job,
    server: "_Server",
    case: CaseResult,
    times: Sequence[float],
    uuids: Sequence[str],
    remains: Remains,
) -> float:
    """The mean power of all the job's GPUs together, during calls that took these times."""
    (start, end), calls = case.window, case.calls / job.placement.copies
    if end - start < INTERVALS_NEEDED * server.interval:
        raise NotMeasuredError(
            f"the timed rounds took {end - start:.3g} s, and readings every {server.interval:g} s "
            f"need {INTERVALS_NEEDED * server.interval:g} s; raise `rounds`"
        )
    if fmean(times) * calls < _TIMED_SHARE * (end - start):
        raise NotMeasuredError("its readings cannot leave out the untimed work between the rounds")
    # A reading in the first interval may have been collected before the rounds began.
    start += server.interval
    selectors, expected = _selectors(job, uuids, remains)
    for metric, power_of in ((COUNTER, _by_counter), (POWER, _by_samples)):
        found = (server.by_gpu(metric + selector, start, end) for selector in selectors)
        if by_gpu := next(filter(None, found), None):
            if expected not in (None, len(by_gpu)):
                raise NotMeasuredError(f"Prometheus has {len(by_gpu)} of the {expected} GPUs")
            if any(each[-1][0] - each[0][0] < (end - start) / 3 for each in by_gpu.values()):
                raise NotMeasuredError("the readings cover too little of the timed rounds")
            powers = [power_of(each) for each in by_gpu.values()]
            read = min(each.seconds for each in powers)
            _check_coverage(read, end - case.window[0], times, calls)
            return sum(each.watts for each in powers)
    raise NotMeasuredError("Prometheus has no readings of the job's GPUs")


def _check_coverage(read: float, window: float, times: Sequence[float], calls: float) -> None:
    """Objects where the unread start and end of the rounds may hold a phase at another power.

    Calls that are alike stand for each other, so only a part of one is then unaccounted for.
    """
    unlike = abs(fmean(times) - median(times)) * calls
    if min(window - read, median(times) / 2 + unlike) > _UNSEEN_SHARE * window:
        raise NotMeasuredError(
            f"its readings span {read:.0f} s of the {window:.0f} s, and the power in the rest may "
            "differ; raise `rounds`, or shorten the exporter's and Prometheus's intervals"
        )


def _selectors(job: Job, uuids: Sequence[str], remains: Remains) -> tuple[list[str], int | None]:
    """Ways to pick out the job's GPUs, and how many they are, if that is known."""
    if all(uuid.startswith("GPU-") for uuid in uuids):
        return [f"{{UUID=~{json.dumps('|'.join(uuids))}}}"], len(uuids)
    pods, namespace = json.dumps("|".join(remains.pods)), json.dumps(remains.namespace)
    # Unless told to honour the exporter's labels, Prometheus renames those that it sets itself.
    by_pod = [f"{{{was}pod=~{pods},{was}namespace={namespace}}}" for was in ("exported_", "")]
    whole = devices_in_pod(job.placement) * job.placement.nodes
    return by_pod, None if is_slice(job.placement.device) else whole


def _by_counter(samples: Samples) -> _Power:
    """Works out the mean power from an energy counter.

    From the moments at which a new reading appeared: scrapes in between repeat the last.
    """
    if any(after < before for (_, before), (_, after) in pairwise(samples)):
        raise NotMeasuredError("a GPU's energy counter was reset during the timed rounds")
    fresh = [sample for before, sample in pairwise(samples) if sample[1] != before[1]]
    if len(fresh) < 2:
        raise NotMeasuredError("a GPU's energy counter stands still, or prometheus.interval is low")
    (first_at, first), (last_at, last) = fresh[0], fresh[-1]
    return _Power((last - first) / 1e3 / (last_at - first_at), last_at - first_at)


def _by_samples(samples: Samples) -> _Power:
    if any(watts <= 0 for _, watts in samples):
        raise NotMeasuredError("a GPU's power reads as nothing")
    return _Power(fmean(watts for _, watts in samples), samples[-1][0] - samples[0][0])


class _Server:
    def __init__(self, settings: Prometheus) -> None:
        self.interval = settings.interval
        self._settings = settings
        self._outage: str | None = None

    def by_gpu(self, selector: str, start: float, end: float) -> dict[str, Samples]:
        """Returns one series for each GPU, since each MIG slice's row repeats its GPU's figure."""
        by_uuid: dict[str, Samples] = {}
        for row in self._query(f"{selector}[{round(1e3 * (end - start))}ms]", end):
            samples = [(float(at), float(value)) for at, value in row["values"]]
            samples = [sample for sample in samples if math.isfinite(sample[1])]
            uuid = row["metric"].get("UUID")
            if uuid and len(samples) > len(by_uuid.get(uuid, ())):
                by_uuid[uuid] = samples
        return by_uuid

    def _query(self, query: str, at: float) -> list[dict[str, Any]]:
        if not self._outage:
            try:
                return self._get({"query": query, "time": f"{at:.3f}"})
            except (httpx.HTTPError, httpx.InvalidURL, OSError, ScalewatchError) as error:
                self._outage = str(error).partition("\n")[0].partition(" for url ")[0]
            except (ValueError, KeyError, TypeError):
                self._outage = "the answer is not that of Prometheus"
        raise NotMeasuredError(f"cannot ask {self._settings.url}: {self._outage}")

    def _get(self, params: dict[str, str]) -> list[dict[str, Any]]:
        settings, headers = self._settings, {}
        if settings.token_env or settings.connection:
            token = find_secret(env=settings.token_env, connection=settings.connection)
            # A line break would bring an error that quotes the token.
            headers["Authorization"] = "Bearer " + "".join(token.split())
        verify = ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else True
        response = httpx.get(
            f"{settings.url}/api/v1/query",
            params=params,
            headers=headers,
            verify=verify,
            timeout=30,
        )
        return [*response.raise_for_status().json()["data"]["result"]]
