"""Sums up what a run has measured: its verdicts, failures, findings and cost."""

from collections import Counter
from collections.abc import Iterator, Sequence

from scalewatch.model import wording
from scalewatch.model.exit_codes import REGRESSION
from scalewatch.model.records import Finding, Measurement, VerdictRecord
from scalewatch.results.causes import shown_status
from scalewatch.results.environments import unmet_requirements
from scalewatch.results.finding_words import blame_lines, flaky, headline, outcomes
from scalewatch.results.findings import ALERTS
from scalewatch.results.metrics import primary_of
from scalewatch.results.runs import NOTHING_MEASURED, RunResults
from scalewatch.results.study import StudyResults
from scalewatch.results.tracebacks import quoted
from scalewatch.store.store import Store
from scalewatch.workflow.measure.unreached import unreached
from scalewatch.workflow.runs.ending import Ending, Line, Styled, Table
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.runs.run import Run

MOST_LISTED = 10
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
    lines: list[Line] = [
        _verdict_table(run, results.verdicts, lists_unchanged),
        *_unmeasured(results.skipped, "yellow"),
        *_unmeasured(results.failures, "red"),
        *(Styled(sentence, "red") for sentence in unreached(run, results.failures)),
        *(Styled(flaky(v), "yellow") for v in results.verdicts if v.failure_rate is not None),
        *(line for finding in results.findings for line in _finding(run, finding)),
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
        is_worse=results.exit_code == REGRESSION,
    )


def undecided(results: RunResults) -> list[Line]:
    """Counts the inconclusive series by their reason."""
    valued = (each for each in results.verdicts if each.value is not None)
    notes = Counter(each.note for each in valued if each.outcome == "inconclusive" and each.note)
    return [f"{count:,} series inconclusive: {note}" for note, count in notes.items()]


def _unmet(run: Run, unmet: dict[str, str]) -> Iterator[Line]:
    by_text: dict[str, list[str]] = {}
    for commit, text in unmet.items():
        by_text.setdefault(text, []).append(commit)
    for text, (first, *others) in list(by_text.items())[:MOST_LISTED]:
        more = f" and {len(others):,} more" if others else ""
        yield Styled(f"Unmet requirements of {wording.short(first)}{more}: {text}", "yellow")
    if unmet and run.study.source and not run.study.source.requirements:
        yield "With source.requirements, each commit gets the packages that it asks for."


def _why_nothing(results: RunResults) -> str:
    reason = next((row.error for row in results.skipped if row.error), None)
    return NOTHING_MEASURED.capitalize() + (f": {reason}" if reason else "")


def _verdict_table(run: Run, verdicts: Sequence[VerdictRecord], lists_unchanged: bool) -> Table:
    rows = [
        (v.case_label, v.placement.label, v.metric, wording.size(v.ratio, v.low, v.high), v.outcome)
        for v in verdicts
        if v.outcome in ("regressed", "improved")
        or (lists_unchanged and v.metric in ("time", primary_of(run.study, v.benchmark)))
    ]
    return Table(["Case", "Placement", "Metric", "Change (95% interval)", "Verdict"], rows)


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
    by_error: dict[tuple[str, ...], list[Measurement]] = {}
    for row in rows:  # Tracebacks of one fault differ in their paths, but end alike.
        last_line = (row.error or "").strip().splitlines()[-1:]
        by_error.setdefault((shown_status(row.status, row.cause), *last_line), []).append(row)
    for (status, *_), (first, *others) in list(by_error.items())[:MOST_LISTED]:
        at = f" at {wording.short(first.commit)}" if first.commit else ""
        more = f", and {len(others):,} more" if others else ""
        yield Styled(f"{status}: {first.case_label} on {first.placement.label}{at}{more}", colour)
        yield from quoted(first.error or "")
    if len(by_error) > MOST_LISTED:
        yield f"The report shows {len(by_error) - MOST_LISTED:,} further errors."
