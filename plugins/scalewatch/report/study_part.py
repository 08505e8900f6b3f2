"""Writing one study's files into a site."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from importlib.metadata import version
from statistics import median
from typing import Any

from scalewatch.model.names import digest, file_name
from scalewatch.model.records import BisectionRecord, Finding, JobRecord, RunRecord
from scalewatch.report import explorer
from scalewatch.report.badge import BADGE, badge
from scalewatch.report.cache import PageCache
from scalewatch.report.folder import SiteFolder, StudyPart
from scalewatch.report.pages.benchmark import benchmark_data, describe_line
from scalewatch.report.pages.catalog import catalog_row
from scalewatch.report.pages.comparison import (
    SLOTS_PER_SNAPSHOT,
    bisection_data,
    confirmed_changes,
    snapshots,
)
from scalewatch.report.pages.explanation import explanation_pages
from scalewatch.report.pages.notices import Notice, bisection_notice, finding_notice
from scalewatch.report.pages.overview import Overview, overview_of, tiles_of
from scalewatch.report.pages.run import run_fingerprints, run_pages
from scalewatch.report.pages.tuning import latest_tuning
from scalewatch.report.pages.values import PageData, to_decimals
from scalewatch.report.rendering import render
from scalewatch.results.bisections import bisected_series, endings_of
from scalewatch.results.health import condition_of
from scalewatch.results.history import History, read_history
from scalewatch.results.study import StudyResults
from scalewatch.results.trend import geometric_mean, present_means
from scalewatch.store.schemas import RECORD_TYPES
from scalewatch.store.store import Store
from scalewatch.study.links import commit_url


def fingerprint(store: Store, study: str) -> str:
    """Fingerprints a study's rows. As they are only ever added, counting them is enough."""
    counts = [
        len(store.table(kind, study, columns=["study"], encoded=True)) for kind in RECORD_TYPES
    ]
    return digest(version("scalewatch"), counts)


def write_study(store: Store, study: str, folder: SiteFolder) -> StudyPart:
    read_at_least = fingerprint(store, study)
    results = StudyResults(store, study)
    definition, findings, of_branch = results.study, results.findings, results.branch_findings
    cache = PageCache(store.home, study)
    prefix, runs = f"studies/{file_name(study)}", results.runs
    # The runs' pages are mostly Arrow's work, during which Python can work on the history.
    with ThreadPoolExecutor(1) as beside:
        run_rows = beside.submit(_write_run_pages, results, folder, prefix, cache)
        history = read_history(results, search=cache.search)
        writer = _Writer(results, folder, prefix, history)
        timeline = beside.submit(lambda: writer.timeline(findings, run_rows.result()))
        overview = overview_of(history, of_branch, condition_of(results, history))
        benchmarks = writer.benchmarks(overview, of_branch)
        trend = writer.trend(of_branch)
    catalog = {
        "name": study,
        "commitUrl": commit_url(definition),
        "benchmarks": benchmarks,
        "changes": writer.data("changes", writer.changes),
        "trend": trend,
        "timeline": timeline.result(),
        "explanations": writer.explanations(),
        "tuning": latest_tuning(store, study, runs),
    }
    jobs = store.frame(JobRecord, study, columns=["node_hours", "energy"])
    section = writer.render(
        "overview.html",
        catalog=writer.data("catalog", catalog),
        overview=overview,
        branch=definition.source and definition.source.branch,
        newest=history.slots[-1] if history.slots else None,
        tiles=tiles_of(history, jobs),
    )
    # These two have fixed names, so they come last: a failure before leaves the old site whole.
    explored = explorer.write_data(folder, study, history)
    own_badge = folder.put(f"{prefix}/{BADGE}", badge(overview.health))
    # Rows that arrived meanwhile may be in a page's fingerprint, and yet not in the page.
    if fingerprint(store, study) == read_at_least:
        cache.save()
    return StudyPart(
        study=study,
        fingerprint=read_at_least,
        is_masked=True,
        health=overview.health,
        overview=section,
        explorer=explored,
        files=sorted({*writer.files, *explored.values(), own_badge}),
    )


def _write_run_pages(
    results: StudyResults, folder: SiteFolder, prefix: str, cache: PageCache
) -> dict[str, PageData]:
    """Writes the pages that the site lacks, and returns every run's row in the list of runs."""
    keys = {
        run_id: digest(prefix, of_rows, length=32)
        for run_id, of_rows in run_fingerprints(results).items()
    }
    listed = {
        run_id: row
        for run_id, key in keys.items()
        if (row := cache.get(key)) and folder.is_intact(row["file"])
    }
    lacking = [run for run_id, run in results.runs.items() if run_id not in listed]
    for page in run_pages(results, lacking):
        run_id = page.summary["id"]
        file = folder.put_data(f"{prefix}/runs/{digest(run_id)}", page.details)
        listed[run_id] = page.summary | {"file": file}
    for run_id, row in listed.items():
        cache.keep(keys[run_id], row)
    return listed


class _Writer:
    def __init__(
        self, results: StudyResults, folder: SiteFolder, prefix: str, history: History
    ) -> None:
        self.results, self.folder, self.prefix, self.history = results, folder, prefix, history
        self.study, self.runs = results.name, results.runs
        self.files: list[str] = []
        self.changes: dict[str, list[PageData]] = {}
        """Those of the benchmarks written so far, by the id of their line."""

    def data(self, name: str, data: Any) -> str:
        file = self.folder.put_data(f"{self.prefix}/{name}", data)
        self.files.append(file)
        return file

    def render(self, template: str, **values: object) -> str:
        return render(template, study=self.study, runs=self.runs, **values)

    def notices(self, notices: list[Notice]) -> str:
        return self.render("notice_list.html", notices=notices) if notices else ""

    def benchmarks(self, overview: Overview, findings: list[Finding]) -> list[PageData]:
        rows = []
        for name, lines in self.history.benchmarks.items():
            notices = overview.open_notices(name)
            own = [finding for finding in findings if finding.benchmark in (name, None)]
            data = benchmark_data(lines, own, self.history, self.results.study)
            data["notices"] = self.render("benchmark_notices.html", notices=notices)
            self.changes |= {ln["id"]: ln["changes"] for ln in data["lines"] if ln["changes"]}
            file = self.data(f"benchmarks/{digest(name)}", data)
            rows.append({**catalog_row(lines, notices, self.history), "file": file})
        return rows

    def trend(self, findings: list[Finding]) -> PageData | None:
        exact, slots = geometric_mean(self.history), self.history.slots
        means = to_decimals(exact, 4)
        known = [slot for slot, mean in zip(slots, means, strict=True) if mean is not None]
        if not known:
            return None
        present = present_means(exact, self.history.confirmed_slots(findings))
        return {
            "means": means,
            "ends": [{"label": slot.label, "date": slot.date} for slot in (known[0], known[-1])],
            "present": {"level": round(float(median(present)), 4), "points": len(present)},
        }

    def explanations(self) -> str | None:
        entries = [
            entry | {"file": self.data(f"explanations/{entry['id']}", details)}
            for entry, details in explanation_pages(self.results)
        ]
        return self.data("explanations", entries) if entries else None

    def timeline(self, findings: list[Finding], listed: dict[str, PageData]) -> str:
        """Writes what every page but the overview needs: the commits and the runs."""
        endings = endings_of(self.results)
        found, caused = self._notices_by_run_and_culprit(findings, endings)
        self.files += [row["file"] for row in listed.values()]
        runs = [
            listed[key] | self._bisection(run, endings.get(key)) for key, run in self.runs.items()
        ]
        return self.data(
            "timeline",
            {
                "slots": [asdict(slot) for slot in self.history.slots],
                "runIds": self.history.run_ids,
                "runs": runs,
                "found": self.data("found", {r: self.notices(found[r]) for r in sorted(found)}),
                "caused": self.data("caused", {c: self.notices(n) for c, n in caused.items()}),
                "unmeasured": self.data("unmeasured", self.history.unmeasured),
                "lines": self.data("lines", [describe_line(line) for line in self.history.lines]),
                "confirmed": self.data("confirmed", confirmed_changes(self.results, self.history)),
                "slotsPerSnapshot": SLOTS_PER_SNAPSHOT,
                "snapshots": [
                    self.data(f"snapshots/{number}", snapshot)
                    for number, snapshot in enumerate(snapshots(self.history))
                ],
            },
        )

    def _notices_by_run_and_culprit(
        self, findings: list[Finding], endings: dict[str, BisectionRecord]
    ) -> tuple[dict[str, list[Notice]], dict[str, list[Notice]]]:
        found, caused = defaultdict(list), defaultdict(list)
        bisections = [run for run in self.runs.values() if run.kind == "bisect"]

        def add(notice: Notice, run_ids: set[str], culprits: tuple[str, ...]) -> None:
            for run_id in run_ids:
                found[run_id].append(replace(notice, run=None))
            for commit in culprits:
                caused[commit].append(notice)

        for finding in findings:
            own = {run.run_id for run in bisections if self.results.concerns(finding, run)}
            add(finding_notice(finding, self.history), {finding.run_id, *own}, finding.named)
        told = {(finding.benchmark, finding.culprits) for finding in findings}
        for run_id, ending in endings.items():
            is_told = run_id in found and (ending.benchmark, ending.culprits) in told
            if ending.culprits and not is_told:
                add(bisection_notice(ending, self.history), {run_id}, ending.named)
        return found, caused

    def _bisection(self, run: RunRecord, ending: BisectionRecord | None) -> PageData:
        """Returns what a bisection adds to its row in the list of runs."""
        if run.kind != "bisect":
            return {}
        series = bisected_series(self.results, self.history, run)
        return {
            "bisection": {
                "culprits": ending and ending.culprits,
                "good": ending and ending.good_commit,
                "note": ending and ending.note,
                "commits": sorted({commit for each in series for commit in each.values}),
                "figures": self.data(f"bisections/{digest(run.run_id)}", bisection_data(series)),
            }
        }
