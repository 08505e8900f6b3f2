"""The data of a tuning run's plots."""

import json
from typing import Any

import pyarrow.compute as pc

from scalewatch.analysis.tuning.trials import trials_table
from scalewatch.model.records import REPLAYED, Measurement, RunRecord, TuneAnswer
from scalewatch.model.series import case_details
from scalewatch.report.pages.values import rounded
from scalewatch.results.history import text_or_none
from scalewatch.results.renames import Renames
from scalewatch.results.timeline import latest_definition
from scalewatch.results.tracebacks import last_line
from scalewatch.store.store import Store

_COLUMNS = ("params", "metric", "value", "status", "error", "measured_at", "launch_id")
_FIGURES = ("time", "energy", "throughput", "efficiency", "gflops", "gflops_per_watt")


def tuning_data(store: Store, study: str, run_id: str) -> dict[str, Any] | None:
    wanted = (pc.field("run_id") == run_id) & (pc.field("purpose") == "tune")
    rows = store.frame(
        Measurement, study, columns=[*_COLUMNS, "benchmark", "shared", "cluster"], filter=wanted
    )
    if rows.empty:
        return None
    energy = rows[rows["metric"] == "energy"]
    reasons = energy["error"].dropna()
    renames = Renames.of(latest_definition(store, study), {})
    return {
        "benchmark": renames.benchmark(rows["benchmark"].iloc[0]),
        "replayed": bool((rows["cluster"] == REPLAYED).all()),
        "shared": bool(energy["shared"].any()),
        "whyNoEnergy": reasons.iloc[-1] if len(reasons) else None,
        "trials": [
            {
                "trial": trial["trial"],
                "configuration": case_details(trial["params"]),
                "settings": _settings(trial["params"]),
                "status": trial["status"],
                "error": last_line(text_or_none(trial["error"]) or ""),
                "pareto": bool(trial["pareto"]),
                **{name: rounded(trial.get(name)) for name in _FIGURES},
            }
            for trial in trials_table(rows[list(_COLUMNS)]).to_dict("records")
        ],
        "answers": [
            {
                "answer": answer.answer,
                "configuration": answer.params and case_details(answer.params),
                "settings": _settings(answer.params or "{}"),
                "time": rounded(answer.time),
                "energy": rounded(answer.energy),
                "value": rounded(answer.value),
                "note": answer.note,
            }
            for answer in store.records(TuneAnswer, study, run_id=run_id)
        ],
    }


def _settings(params: str) -> list[str]:
    return [f"{name}={value}" for name, value in json.loads(params).items()]


def latest_tuning(store: Store, study: str, runs: dict[str, RunRecord]) -> dict[str, Any] | None:
    """Returns the answers of the newest search, for the overview."""
    for run_id, run in reversed(runs.items()):
        if run.kind == "tune" and (data := tuning_data(store, study, run_id)):
            return {"run": run_id, **{key: data[key] for key in ("benchmark", "answers", "shared")}}
    return None
