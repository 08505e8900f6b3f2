"""The forms that Airflow's UI shows when a DAG is triggered, and how their answers are read."""

from collections.abc import Mapping
from typing import Any

from airflow.sdk import Param

from scalewatch.history.selection import Selection
from scalewatch.model.errors import InputError
from scalewatch.model.fields import as_list
from scalewatch.study.benchmark import Occasion
from scalewatch.study.expansion import expand_study
from scalewatch.study.study import Study
from scalewatch.workflow.backfill.kind import BACKFILL, PAST_DATE, BackfillRequest
from scalewatch.workflow.bisect.kind import BISECT, BisectRequest
from scalewatch.workflow.explain.kind import EXPLAIN, ExplainRequest
from scalewatch.workflow.judge.kind import HISTORY, PULL_REQUEST
from scalewatch.workflow.measure.kind import MEASURE_ONLY, TRIAL, MeasureRequest, TrialRequest
from scalewatch.workflow.runs.kind import Kind, Request
from scalewatch.workflow.size.kind import SIZE, SizeRequest
from scalewatch.workflow.tune.kind import TUNE, TuneRequest
from scalewatch.workflow.variants.kind import VARIANTS, VariantsRequest

Context = Mapping[str, Any]
Asked = tuple[Kind, Request]


def run_form(study: Study) -> dict[str, Param]:
    node_counts = sorted({placement.nodes for placement, _ in expand_study(study)})
    return {
        "commit": _commit(study),
        "benchmarks": _benchmarks(study),
        **_variants(study),
        "nodes": _some_of("Node counts", [str(count) for count in node_counts]),
    }


def measuring_form(study: Study) -> dict[str, Param]:
    return run_form(study) | {
        "trial": switch(
            "Trial",
            "Store and judge nothing. The log of `finish` has the figures. "
            "Without a commit, a source on the worker is taken with its files as they are.",
        ),
        "measure_only": switch("Measure only", "Measure and store, but judge nothing."),
        "failed": switch("Only what failed", "At the given commit, or else at the last run's."),
    }


def measuring_request(context: Context) -> Asked:
    """Also reads who has started the DAG run: a webhook, the schedule or Airflow's backfill."""
    answers, dag_run = context["params"], context["dag_run"]
    conf, by_date = dag_run.conf or {}, dag_run.run_type == "backfill"
    occasion: Occasion | None = None
    if conf.get("webhook"):
        # A comment may ask for any benchmark.
        occasion = None if names(answers, "benchmarks") else "merge"
    elif by_date or dag_run.run_type == "scheduled":
        occasion = "schedule"
    request = MeasureRequest(
        commit=text(answers, "commit"),
        occasion=occasion,
        only_failed=answers["failed"],
        pull_request=conf.get("pull_request"),
        # A run without a logical date has none in its context, but always has `run_after`.
        as_of=dag_run.run_after if by_date else None,
        untrusted=bool(conf.get("webhook")),
        **narrowing(answers),
    )
    if answers["trial"] and answers.get("measure_only"):
        raise InputError("a trial stores nothing, and Measure only stores; choose one")
    if answers["trial"]:
        return TRIAL, TrialRequest(**dict(request))
    if answers.get("measure_only"):
        return MEASURE_ONLY, request
    if request.pull_request is not None:
        return PULL_REQUEST, request
    return PAST_DATE if by_date else HISTORY, request


def backfill_form(study: Study) -> dict[str, Param]:
    return {
        "range": text_field(
            "Commits", "A..B: those after A, up to and including B. A.. ends at the head."
        ),
        "since": text_field("Since", "A date such as 2026-03-01, or 3 weeks ago."),
        "until": text_field("Until", "The last day to include."),
        "every": Param(
            1, type="integer", minimum=1, title="Every", description="10 takes every tenth commit."
        ),
        "tags": Param(False, type="boolean", title="Tagged commits only"),
        "adaptive": switch("Adaptive", "Measure a coarse grid, and then only where levels differ."),
        "benchmarks": _benchmarks(study),
        **_variants(study),
        "retry_failed": Param(False, type="boolean", title="Measure failed cases again"),
        "dry_run": switch("Dry run", "Only list the jobs and node-hours, in the log of `resolve`."),
    }


def backfill_request(context: Context) -> Asked:
    answers = context["params"]
    bounds = {name: text(answers, name) for name in ("range", "since", "until")}
    return BACKFILL, BackfillRequest(
        selection=Selection(**bounds, every=answers["every"], tags=answers["tags"]),
        retry_failed=answers["retry_failed"],
        adaptive=answers["adaptive"],
        **narrowing(answers) | {"nodes": ()},
    )


def bisect_form(study: Study) -> dict[str, Param]:
    return {
        "good": text_field("Good commit", "A commit, tag or branch from before it got worse."),
        "bad": text_field("Bad commit", "One that is worse."),
        "benchmarks": _benchmarks(study),
        **_variants(study),
        "finding": text_field(
            "Finding", "Instead of the above: the id of a finding in the report."
        ),
    }


def bisect_request(context: Context) -> Asked:
    answers = context["params"]
    good, bad, finding = (text(answers, name) for name in ("good", "bad", "finding"))
    return BISECT, BisectRequest(base=good, commit=bad, finding=finding, **narrowing(answers))


def variants_form(study: Study) -> dict[str, Param]:
    choices = list(study.variants)
    others = {name: param for name, param in run_form(study).items() if name != "variants"}
    return {
        "against": Param(choices[0], type="string", examples=choices, title="Against variant"),
        "variant": Param(choices[1], type="string", examples=choices, title="Variant to judge"),
        **others,
    }


def variants_request(context: Context) -> Asked:
    answers = context["params"]
    return VARIANTS, VariantsRequest(
        commit=text(answers, "commit"),
        base_variant=text(answers, "against") or "",
        **narrowing(answers) | {"variants": [text(answers, "variant") or ""]},
    )


def explain_form(study: Study) -> dict[str, Param]:
    variants = "Only these. Or instead of a base: two, the one to compare with first."
    thread_counts = sorted({placement.threads for placement, _ in expand_study(study)})
    return {
        "base": text_field("Base", "The commit to compare with. Or give two counts below."),
        **run_form(study),
        "threads": _some_of("Threads per rank", [str(count) for count in thread_counts]),
        "metric": Param("time", type="string", enum=["time", "memory"], title="Metric"),
        **({"variants": text_field("Variants", variants)} if study.variants else {}),
    }


def explain_request(context: Context) -> Asked:
    answers = context["params"]
    request = ExplainRequest(
        commit=text(answers, "commit"),
        base=text(answers, "base"),
        threads=counts(answers, "threads"),
        metric=answers["metric"],
        **narrowing(answers),
    )
    if len(request.variants) == 2 and not request.base:
        request = request.but(base_variant=request.variants[0], variants=request.variants[1:])
    if not request.has_two_sides:
        raise InputError(
            "say what to compare: fill in Base, or give two values in Node counts, "
            "Threads per rank or Variants"
        )
    return EXPLAIN, request


def size_form(study: Study) -> dict[str, Param]:
    most = max(placement.nodes for placement, _ in expand_study(study))
    return {
        "up_to": Param(most, type="integer", minimum=1, title="Measure up to this many nodes"),
        "efficiency": text_field("Efficiency to keep", "Empty: 70%."),
        "calls": text_field("Calls", "How many the production run makes. Empty: 1."),
        "within": text_field("Deadline", "Such as 12h. The cheapest size that meets it is named."),
        "benchmarks": _benchmarks(study),
        **_variants(study),
    }


def size_request(context: Context) -> Asked:
    answers = context["params"]
    calls, efficiency, within = (text(answers, name) for name in ("calls", "efficiency", "within"))
    return SIZE, SizeRequest.as_typed(
        calls or "1", efficiency or "70%", within, up_to=answers["up_to"], **narrowing(answers)
    )


def tune_form(study: Study) -> dict[str, Param]:
    return {"commit": _commit(study)}


def tune_request(context: Context) -> Asked:
    return TUNE, TuneRequest(commit=text(context["params"], "commit"))


def housekeeping_form() -> dict[str, Param]:
    def count(title: str, description: str) -> Param:
        return Param(
            None, type=["null", "integer"], minimum=0, title=title, description=description
        )

    return {
        "days": count(
            "Days to keep",
            "Older job folders and Airflow logs are removed; results stay in the store. "
            "Empty: SCALEWATCH_KEEP_DAYS, or 30.",
        ),
        "runs": count(
            "Runs to keep",
            "Only so many of each study's runs keep their job folders. "
            "Empty: SCALEWATCH_KEEP_RUNS, or 20.",
        ),
        "give_up": switch("Give up", "First store and finish the runs left alone for a day."),
    }


def text(answers: Mapping[str, Any], name: str) -> str | None:
    return str(answers.get(name) or "").strip() or None


def names(answers: Mapping[str, Any], name: str) -> list[str]:
    """Reads a form's answer as a list of names.

    The UI sends `a,b`. Callers of the REST API also send a list, or one value.
    """
    answer = answers.get(name)
    values = answer.split(",") if isinstance(answer, str) else as_list(answer)
    return [word for value in values if value is not None and (word := str(value).strip())]


def counts(answers: Mapping[str, Any], name: str) -> list[int]:
    words = names(answers, name)
    if bad := [word for word in words if not word.isdecimal()]:
        raise InputError(f'{name}: "{bad[0]}" is not a whole number')
    return [int(word) for word in words]


def switch(title: str, description: str) -> Param:
    return Param(False, type="boolean", title=title, description=description)


def text_field(title: str, description: str) -> Param:
    return Param(None, type=["null", "string"], title=title, description=description)


def narrowing(answers: Mapping[str, Any]) -> dict[str, Any]:
    """Reads the answers that narrow a run, as fields of its `Request`."""
    return {
        "benchmarks": names(answers, "benchmarks"),
        "nodes": counts(answers, "nodes"),
        "variants": names(answers, "variants"),
    }


def _commit(study: Study) -> Param:
    if study.source is None:
        return text_field("Commit", "Leave it empty: this study measures what is installed.")
    return text_field("Commit", "A commit, tag or branch. Empty: the head of the study's branch.")


def _benchmarks(study: Study) -> Param:
    return _some_of("Benchmarks", [benchmark.name for benchmark in study.benchmarks])


def _variants(study: Study) -> dict[str, Param]:
    return {"variants": _some_of("Variants", list(study.variants))} if study.variants else {}


def _some_of(title: str, choices: list[str]) -> Param:
    # Text first: Airflow's list field drops what is typed but not chosen, which would mean all.
    kinds = ["null", "string", "array", "integer"]
    description = f"Any of {', '.join(choices)}, separated by commas. Empty: all."
    # `examples`, since every task checks an `enum` anew, and the study may be edited meanwhile.
    return Param(None, type=kinds, examples=choices, title=title, description=description)
