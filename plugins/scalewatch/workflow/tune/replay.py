"""Tunes on a Kernel Tuner cache, in which measuring is looking up."""

import re
from datetime import UTC, datetime
from pathlib import Path

from scalewatch.analysis.tuning.space import space_of
from scalewatch.analysis.tuning.tuner import Tuner, budget_of
from scalewatch.importers.kernel_tuner import CLOCKS, HIGHER, UNITS, read_cache
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.model.records import REPLAYED, Measurement, RunRecord, TuneAnswer
from scalewatch.model.series import CLOCK_PARAMS, params_json
from scalewatch.store.store import Store
from scalewatch.study.benchmark import Benchmark
from scalewatch.study.study import Study
from scalewatch.study.tune import DEFAULT_BUDGET, Search
from scalewatch.workflow.tune.answers import answer_rows


class Replay:
    """Searches one cache, as a study of its own that is named after the file."""

    def __init__(self, path: Path, search: Search) -> None:
        self.cache = read_cache(path)
        self.study = "replay-" + re.sub(r"[^\w-]+", "-", path.name.partition(".json")[0])[:80]
        space = space_of([row.params for row in self.cache.rows])
        # No job is queued, so each choice can wait for the last result, unless there are very many.
        per_job = max(1, budget_of(search, space) // DEFAULT_BUDGET)
        search = search.model_copy(update={"per_job": per_job})
        self.tuner = Tuner(space, search, clocks=(*CLOCKS, *CLOCK_PARAMS))
        for batch in self.tuner.batches():
            for index in batch:
                self.tuner.tell(index, self.cache.rows[index].figures or None, HIGHER)
        self.run_id = f"replay-{digest(search.model_dump(), [*self.tuner.trials.items()])}"

    def answers(self) -> list[TuneAnswer]:
        no_energy = "the cache gives neither nvml_energy nor nvml_power"
        return answer_rows(
            self.tuner, self.study, self.run_id, self.cache.kernel, no_energy=no_energy
        )

    def record(self, home: Home) -> None:
        """Stores the trials and answers for the report. Replaying it again adds nothing."""
        store, now = Store(home), datetime.now(UTC)
        trials = [
            measurement
            for index in self.tuner.trials
            for measurement in self._measurements(index, now)
        ]
        benchmark = Benchmark(name=self.cache.kernel[:200], command=(self.cache.kernel,))
        run = RunRecord(
            study=self.study,
            run_id=self.run_id,
            kind="tune",
            commit=None,
            started_at=now,
            definition=Study(name=self.study, benchmarks=(benchmark,)).model_dump_json(),
        )
        with store.lock(self.study):
            store.append(self.study, self.run_id, trials)
            store.append(self.study, self.run_id, self.answers())
            store.append(self.study, self.run_id, [run])

    def _measurements(self, index: int, now: datetime) -> list[Measurement]:
        row = self.cache.rows[index]
        params = params_json(row.params)
        return [
            Measurement(
                study=self.study,
                benchmark=self.cache.kernel,
                params=params,
                device="cuda",
                devices_per_node=1,
                cluster=REPLAYED,
                testbed=self.cache.device,
                metric=metric,
                commit=None,
                run_id=self.run_id,
                launch_id=f"{self.run_id}-{index}",
                purpose="tune",
                measured_at=now,
                value=row.figures.get(metric),
                unit=UNITS.get(metric, ""),
                better="higher" if metric in HIGHER else "lower",
                status="failed" if row.error else "ok",
                error=row.error,
                source="kernel-tuner",
            )
            for metric in row.figures or ["time"]
        ]
