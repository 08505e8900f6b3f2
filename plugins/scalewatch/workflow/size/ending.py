"""Says how many nodes to ask for, from what is stored."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.placement import counted
from scalewatch.model.series import natural_order
from scalewatch.report.sizes import Question, SizedCase
from scalewatch.results.history import read_history
from scalewatch.results.sizing import Option, sizings_of
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.complaints import suggestion
from scalewatch.workflow.jobs.budget import why_stopped
from scalewatch.workflow.measure.summary import results_of_run, summary
from scalewatch.workflow.runs.ending import Ending, Line, Styled, Table
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.size.kind import SizeRequest


def sized_cases(results: StudyResults, asked: SizeRequest) -> list[SizedCase]:
    """Sizes the cases that are asked for. A suite's name stands for all its cases."""
    history = read_history(results)
    known = {*history.benchmarks, *map(results.study.declared_name, history.benchmarks)}
    for name in asked.benchmarks:
        if name not in known | {each.name for each in results.study.benchmarks}:
            raise InputError(f'there is no benchmark "{name}"; {suggestion(name, sorted(known))}')
    variants = {line.series.variant for lines in history.benchmarks.values() for line in lines}
    variants = (variants | set(results.study.variant_names)) - {""}
    for name in set(asked.variants) - variants:
        hint = suggestion(name, sorted(variants)) if variants else "the study has none"
        raise InputError(f'there is no variant "{name}"; {hint}')
    question = Question(asked.calls, asked.efficiency, asked.within)
    cases = [
        SizedCase(history, sizing, question)
        for name, lines in history.benchmarks.items()
        if not asked.benchmarks or {name, results.study.declared_name(name)} & set(asked.benchmarks)
        for sizing in sizings_of(lines, results.study, newest=bool(asked.up_to))
        if not asked.variants or sizing.series.variant in asked.variants
    ]
    return sorted(cases, key=lambda case: natural_order(case.sizing.series))


def answer(cases: Sequence[SizedCase]) -> Ending:
    if not cases:
        problem = "Nothing with a time is stored yet. Run the study, or measure up to some nodes"
        return Ending([Styled(f"{problem}.", "red")], [], [problem])
    return Ending([], list(map(_json, cases)), figures=lambda: chain(*map(_lines, cases)))


def ending(run: Run) -> Ending:
    results = StudyResults(Store(run.home), run.study)
    ended, stopped = answer(sized_cases(results, SizeRequest.of(run))), why_stopped(run)
    measuring = summary(run, results_of_run(run))
    not_tried = run.files.not_tried.read_text().splitlines() if run.files.not_tried.exists() else []
    cut_short = [f"The search {stopped}"] if stopped else []
    lines = [*ended.lines, *(f"{each}." for each in (*not_tried, *cut_short))]
    if measuring.problems:
        lines += measuring.lines
    problems = [*cut_short, *measuring.problems] or ended.problems
    return replace(ended, lines=lines, problems=problems)


def _lines(case: SizedCase) -> list[Line]:
    header, rows = case.table()
    title = f"{case.title}, for {counted(case.question.calls, 'call')}"
    return [Styled(title, "bold"), Table(header, rows, text_columns=1), *case.advice(), ""]


def _json(case: SizedCase) -> dict[str, Any]:
    sizing, calls = case.sizing, case.question.calls
    recommended, frugal = case.recommended, sizing.least_energy()

    def figures(option: Option | None) -> dict[str, Any] | None:
        if option is None:
            return None
        return {
            **{name: getattr(option.placement, name) for name in _OF_A_PLACEMENT},
            **{name: getattr(option, name) for name in _OF_A_CALL},
            "total_time": option.seconds(calls),
            "node_hours": option.node_hours(calls),
            "core_hours": option.core_hours(calls),
            "kwh": option.kwh(calls),
        }

    return {
        **{k: v for k, v in sizing.series.key().items() if k not in _OF_A_PLACEMENT},
        "commit": case.history.slots[sizing.slot].commit,
        "calls": calls,
        "recommended": figures(recommended.option),
        "reason": recommended.reason,
        "least_energy": figures(frugal.option),
        "least_energy_reason": frugal.reason,
        "placements": list(map(figures, sizing.options)),
    }


_OF_A_PLACEMENT = ("nodes", "ranks", "threads", "devices_per_node", "copies")
_OF_A_CALL = ("measured", "time", "low", "high", "speedup", "efficiency", "error")
