"""What the measuring commands print. Users' text is never read as markup."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc
from rich import box
from rich.console import Console
from rich.table import Table

from scalewatch.model import wording
from scalewatch.model.home import Home
from scalewatch.model.placement import counted
from scalewatch.model.records import Finding, Measurement
from scalewatch.model.series import natural_order
from scalewatch.notify.finding_text import flaky, headline
from scalewatch.results.causes import shown_status
from scalewatch.results.metrics import primary_of
from scalewatch.results.points import points, series_of
from scalewatch.results.runs import NOTHING_MEASURED, RunResults
from scalewatch.results.scaling import scaling_table
from scalewatch.results.timeline import Timeline
from scalewatch.results.tracebacks import with_own_frame
from scalewatch.results.variants import in_order
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow.runs.run import Run

if TYPE_CHECKING:
    from scalewatch.workflow.backfill.steps import Backfill
    from scalewatch.workflow.bisect.steps import Bisection

_MOST_LISTED = 10
_COLOURS = {"regression": "red", "failure": "red", "build_failure": "red", "improvement": "green"}


def print_scaling(home: Home, study: str, run_id: str | None = None) -> None:
    """Prints the scaling of one run, or else of the study's newest commit."""
    timeline = Timeline(Store(home), study)
    if run_id:
        own = (pc.field("run_id") == run_id) & ~pc.field("reference")
        rows = timeline.counted(filter=own).to_pandas().assign(position=0)
    else:
        rows = timeline.history(last=1)
        rows = rows[rows["position"] == rows["position"].max()]
    lines: list[tuple[Any, ...]] = []
    table = scaling_table(points(rows), timeline.study)
    metrics, variants = set(table["metric"]), in_order(timeline.study, table["variant"])
    for row in table.to_dict("records"):
        series = series_of(row)
        measured = _or_none(row["value"]) is not None
        name = f"{series.metric} " if len(metrics) > 1 else ""
        cells = [
            name + wording.value(row["value"], row["unit"])
            if measured
            else shown_status(row["status"], row["cause"]),
            *(
                f"{row[name]:.2f}" if _or_none(row[name]) else ""
                for name in ("speedup", "efficiency")
            ),
        ]
        order = natural_order(series, variants.index(series.variant))
        lines.append((order, series.case_label, series.placement.label, *cells))
    title = "Time" if metrics == {"time"} else min(metrics) if len(metrics) == 1 else "Figure"
    header = ["Case", "Placement", title, "Speed-up", "Efficiency"]
    print_table(console_for(), header, (line[1:] for line in sorted(lines)))


def print_summary(run: Run, summary: RunResults, *, to_stderr: bool = False) -> None:
    console, is_comparison = console_for(to_stderr), run.base or run.base_variant
    shown = [
        each
        for each in summary.verdicts
        if each.outcome in ("regressed", "improved")
        or (is_comparison and each.metric in ("time", primary_of(run.study, each.benchmark)))
    ]
    print_table(
        console,
        ["Case", "Placement", "Metric", "Change (95% interval)", "Verdict"],
        (
            (
                v.case_label,
                v.placement.label,
                v.metric,
                wording.size(v.ratio, v.low, v.high),
                v.outcome,
            )
            for v in shown
        ),
    )
    _print_unmeasured(console, summary.skipped, "yellow")
    _print_unmeasured(console, summary.failures, "red")
    for each in summary.verdicts:
        if each.failure_rate is not None:
            console.print(flaky(each), style="yellow")
    for finding in summary.findings:
        _print_finding(console, run, finding)
    judged = [each for each in summary.verdicts if each.value is not None]
    for note, count in Counter(v.note for v in judged if v.outcome == "inconclusive").items():
        if note and not run.base_variant:
            console.print(f"{count:,} series inconclusive: {note}")
    if summary.still_open and run.kind == "history":
        titles = "; ".join(headline(each) for each in summary.still_open[:_MOST_LISTED])
        console.print(f"Still open from earlier runs: {titles}", style="yellow")
    counts = Counter(each.outcome for each in judged)
    parts = [f"{count:,} {outcome}" for outcome, count in counts.most_common()]
    sentences = [f"{len(judged):,} series: {', '.join(parts)}."] if parts else []
    sentences += [f"{summary.failure_count}."] if summary.failures else []
    if not summary.measured and run.kind != "backfill":
        sentences.append(f"{NOTHING_MEASURED.capitalize()}.")
    console.print(*sentences, f"Spent {summary.node_hours:.2g} node-hours.", style="bold")
    if summary.failures:
        console.print(f"Job folders and logs: {run.folder}")


def print_backfill(planned: "Backfill", study: Study, *, each_job: bool) -> None:
    console = console_for()
    if each_job:
        print_table(
            console,
            ["Commits", "Placement", "Launches", "Minutes"],
            (
                (
                    f"{wording.short(job.commits[0])} to {wording.short(job.commits[-1])} "
                    f"({len(job.commits)})",
                    job.placement.label,
                    str(len(job.launches)),
                    f"{job.seconds / 60:.1f}",
                )
                for job in planned.jobs
            ),
        )
    left = {commit for job in planned.jobs for commit in job.commits}
    done = len(planned.commits) - len(left)
    console.print(f"{counted(len(planned.commits), 'commit')}, of which {done:,} measured already.")
    if left:
        builds = ", besides the builds" if any(map(study.build_of, study.variant_names)) else ""
        guess = " That is a guess: some cases have never been launched." if planned.guessed else ""
        jobs = counted(len(planned.jobs), "job")
        console.print(f"{jobs} and about {planned.node_hours:.2g} node-hours{builds}.{guess}")


def print_bisection(run: Run, found: "Bisection", *, to_stderr: bool) -> None:
    from scalewatch.workflow.bisect.account import account_of

    for line, blames in account_of(run, found):
        console_for(to_stderr).print(line, style="bold red" if blames else None)


def _print_finding(console: Console, run: Run, finding: Finding) -> None:
    colour = "green" if finding.state == "recovered" else _COLOURS.get(finding.kind, "yellow")
    console.print(f"{headline(finding)} [{finding.id}]", style=f"bold {colour}")
    if finding.state == "recovered":
        return
    for commit, share in zip_longest(finding.named, finding.shares):
        console.print(f"  at {run.titled(commit)}{wording.share(share)}")
    if finding.culprits and not finding.named:
        where = "over the" if finding.gradual else "at one of"
        after = run.titled(finding.good_commit)
        console.print(f"  {where} {len(finding.culprits)} commits after {after}")
    if "failure" not in finding.kind:  # A failure's error is listed above.
        for line in finding.detail.splitlines():
            console.print(f"  {line}")


def _print_unmeasured(console: Console, rows: Sequence[Measurement], colour: str) -> None:
    by_error: dict[tuple[str, ...], list[Measurement]] = {}
    for row in rows:  # Tracebacks of one fault differ in their paths, but end alike.
        last_line = (row.error or "").strip().splitlines()[-1:]
        by_error.setdefault((shown_status(row.status, row.cause), *last_line), []).append(row)
    for (status, *_), (first, *others) in list(by_error.items())[:_MOST_LISTED]:
        at = f" at {wording.short(first.commit)}" if first.commit else ""
        more = f", and {len(others):,} more" if others else ""
        console.print(
            f"{status}: {first.case_label} on {first.placement.label}{at}{more}", style=colour
        )
        error = (first.error or "").strip()
        end = "\n".join(error.splitlines()[-_MOST_LISTED:])
        for line in with_own_frame(error, end).splitlines():
            console.print(f"  {line}")
    if len(by_error) > _MOST_LISTED:
        console.print(f"The report shows {len(by_error) - _MOST_LISTED:,} further errors.")


def console_for(to_stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if to_stderr else sys.stdout).isatty()
    return Console(
        stderr=to_stderr,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        width=None if is_terminal else 1000,  # A log is read by scrolling, or by grep.
    )


def print_table(
    console: Console, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 2
) -> None:
    """Prints a table whose first columns are text, naming a case only on its first row."""
    table, previous = Table(box=box.SIMPLE_HEAD, pad_edge=False), None
    for number, title in enumerate(header):
        is_text = number < text_columns
        table.add_column(title, justify="left" if is_text else "right", overflow="fold")
    for first, *rest in rows:
        table.add_row("" if first == previous else first, *rest)
        previous = first
    if table.row_count:
        console.print(table, soft_wrap=False)


def _or_none(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
