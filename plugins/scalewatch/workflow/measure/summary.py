"""Sums up what a run has measured: its verdicts, failures, findings and cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scalewatch.analysis.relative import size_of
from scalewatch.model import wording
from scalewatch.model.placement import counted
from scalewatch.model.records import Finding, Measurement, VerdictRecord
from scalewatch.results.causes import shown_status
from scalewatch.results.environments import unmet_requirements, unmet_sentences
from scalewatch.results.finding_words import blame_lines, flaky, headline, outcomes
from scalewatch.results.findings import ALERTS
from scalewatch.results.metrics import primary_of
from scalewatch.results.runs import NOTHING_MEASURED, RunResults
from scalewatch.results.study import StudyResults
from scalewatch.results.tracebacks import quoted, way_of_failing
from scalewatch.store.store import Store
from scalewatch.workflow.measure.unreached import unreached
from scalewatch.workflow.runs.ending import Ending, Line, Styled, Table
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.runs.run import Run

MOST_LISTED = 10
_MOST_OF_A_SIDE_METRIC = 3
_CHANGED = ("regressed", "improved")
_JSON_FIELDS = (
    "outcome",
    "ratio",
    "low",
    "high",
    "value",
    "unit",
    "commit",
    "base",
    "note",
    "failure_rate",
)


def results_of_run(run: Run) -> RunResults:
    return StudyResults(Store(run.rows_home), run.study).of_run(run.id)


def summary(
    run: Run,
    results: RunResults,
    remarks: Sequence[Line] = (),
    *,
    lists_unchanged: bool = False,
    had_work: bool = True,
) -> Ending:
    """Ends a run by its rows and verdicts. The remarks go before the last line's totals.

    To have measured nothing is a problem, unless there was nothing to measure.
    """
    lacks_values = not results.measured and had_work and bool(plan(run))
    unmet = unmet_requirements(Store(run.rows_home), run.study.name, run.id)
    changes = [
        *_findings(run, results.findings),
        *_verdicts(run, results.verdicts, lists_unchanged),
    ]
    lines: list[Line] = [
        *changes,
        *_unmeasured(results.skipped, "yellow"),
        *_unmeasured(results.failures, "red"),
        *(Styled(sentence, "red") for sentence in unreached(run, results.failures)),
        *(Styled(flaky(v), "yellow") for v in results.verdicts if v.failure_rate is not None),
        *_unmet(run, unmet),
        *remarks,
        Styled(_totals(results, had_work), "bold"),
        *([f"Job folders and logs: {run.folder}"] if results.failures else []),
    ]
    return Ending(
        lines,
        [
            v.key()
            | {name: getattr(v, name) for name in _JSON_FIELDS}
            | ({"unmet": unmet[v.commit]} if v.commit in unmet else {})
            for v in results.verdicts
        ],
        problems=results.missing or ([_why_nothing(results)] if lacks_values else []),
        is_worse=results.is_worse,
        leading=len(changes),
    )


def undecided(results: RunResults) -> list[Line]:
    return [f"{count:,} series inconclusive: {note}" for note, count in results.undecided.items()]


def _unmet(run: Run, unmet: dict[str, str]) -> Iterator[Line]:
    yield from (Styled(each, "yellow") for each in unmet_sentences(unmet)[:MOST_LISTED])
    if unmet and run.study.source and not run.study.source.requirements:
        yield "With source.requirements, each commit gets the packages that it asks for."


def _why_nothing(results: RunResults) -> str:
    reason = next((row.error for row in results.skipped if row.error), None)
    return NOTHING_MEASURED.capitalize() + (f": {reason}" if reason else "")


def _is_of_speed(run: Run, each: VerdictRecord | Finding) -> bool:
    return each.metric in (None, "time", primary_of(run.study, each.benchmark or ""))


def _verdicts(run: Run, verdicts: Sequence[VerdictRecord], lists_unchanged: bool) -> Iterator[Line]:
    """Tabulates the changes first. Many of one side metric, such as memory, share a line."""
    changed = [each for each in verdicts if each.outcome in _CHANGED]
    of_speed = [each for each in verdicts if _is_of_speed(run, each)]
    listed = [each for each in changed if _is_of_speed(run, each)]
    alike, summed = defaultdict(list), []
    for each in changed:
        if not _is_of_speed(run, each):
            alike[each.metric, each.outcome].append(each)
    for (metric, outcome), group in alike.items():
        group.sort(key=lambda each: -size_of(each.ratio))
        listed += group[:_MOST_OF_A_SIDE_METRIC]
        if rest := group[_MOST_OF_A_SIDE_METRIC:]:
            summed.append(f"{metric} {outcome} less in {len(rest):,} more series; --json has them.")
    listed += [each for each in of_speed if lists_unchanged and each.outcome not in _CHANGED]
    rows = [
        (v.case_label, v.placement.label, v.metric, wording.size(v.ratio, v.low, v.high), v.outcome)
        for v in listed
    ]
    yield Table(["Case", "Placement", "Metric", "Change (95% interval)", "Verdict"], rows)
    yield from summed


def _findings(run: Run, findings: Sequence[Finding]) -> Iterator[Line]:
    """Tells those of speed first, and of any other metric only the largest."""
    told: Counter[tuple[str | None, str, str]] = Counter()
    for each in sorted(findings, key=lambda f: (not _is_of_speed(run, f), -size_of(f.ratio))):
        if not _is_of_speed(run, each):
            told[group := (each.metric, each.kind, each.state)] += 1
            if told[group] > _MOST_OF_A_SIDE_METRIC:
                continue
        yield from _finding(run, each)
    for (metric, _, state), count in told.items():
        if (more := count - _MOST_OF_A_SIDE_METRIC) > 0:
            yield f"And {counted(more, f'smaller {state} finding')} about {metric}."


def _totals(results: RunResults, had_work: bool) -> str:
    judged = sum(each.value is not None for each in results.verdicts)
    sentences = [f"{judged:,} series: {', '.join(outcomes(results))}."] if judged else []
    sentences += [f"{results.failure_count}."] if results.failures else []
    if had_work and not results.measured:
        sentences.append(f"{NOTHING_MEASURED.capitalize()}.")
    return " ".join([*sentences, f"Spent {results.node_hours:.2g} node-hours."])


def _finding(run: Run, finding: Finding) -> Iterator[Line]:
    is_good_news = finding.state == "recovered" or finding.kind == "improvement"
    is_alarming = finding.state == "open" or finding.kind in ALERTS
    colour = "green" if is_good_news else "red" if is_alarming else "yellow"
    label = f" [{finding.id}]" if run.traits.is_stored else ""
    yield Styled(headline(finding) + label, f"bold {colour}")
    if finding.state == "recovered":
        return
    yield from (f"  {line}" for line in blame_lines(finding, run.titled))
    if "failure" not in finding.kind:  # A failure's error is listed above.
        yield from (f"  {line}" for line in finding.detail.splitlines())


def _unmeasured(rows: Sequence[Measurement], colour: str) -> Iterator[Line]:
    by_error: dict[tuple[str, str], list[Measurement]] = {}
    for row in rows:
        way = shown_status(row.status, row.cause), way_of_failing(row.error or "")
        by_error.setdefault(way, []).append(row)
    for (status, _), (first, *others) in list(by_error.items())[:MOST_LISTED]:
        at = f" at {wording.short(first.commit)}" if first.commit else ""
        more = f", and {len(others):,} more" if others else ""
        yield Styled(f"{status}: {first.case_label} on {first.placement.label}{at}{more}", colour)
        yield from quoted(first.error or "")
    if len(by_error) > MOST_LISTED:
        yield f"The report shows {len(by_error) - MOST_LISTED:,} further errors."
