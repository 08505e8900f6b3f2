"""Writing one study's files into a site."""

from collections import defaultdict
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from scalewatch.model.names import digest, file_name
from scalewatch.model.records import Finding, JobRecord
from scalewatch.report import explorer
from scalewatch.report.badge import BADGE, badge
from scalewatch.report.folder import SiteFolder, StudyPart
from scalewatch.report.pages.benchmark import benchmark_data, describe
from scalewatch.report.pages.catalog import catalog_row
from scalewatch.report.pages.comparison import SLOTS_PER_SNAPSHOT, snapshots
from scalewatch.report.pages.notices import Notice, finding_notice
from scalewatch.report.pages.overview import Overview, overview_of, tiles_of
from scalewatch.report.pages.run import Row, run_pages
from scalewatch.report.pages.tuning import latest_tuning
from scalewatch.report.rendering import render
from scalewatch.results.health import condition_of
from scalewatch.results.history import History, read_history
from scalewatch.results.study import StudyResults
from scalewatch.store.schemas import RECORD_TYPES
from scalewatch.store.store import Store
from scalewatch.study.links import commit_url


def fingerprint(store: Store, study: str) -> str:
    """Fingerprints a study's rows. As they are only ever added, counting them is enough."""
    counts = [store.table(kind, study, columns=["study"]).num_rows for kind in RECORD_TYPES]
    return digest(version("scalewatch"), counts)


def write_study(store: Store, study: str, folder: SiteFolder) -> StudyPart:
    read_at_least = fingerprint(store, study)
    results = StudyResults(store, study)
    definition, findings, of_branch = results.study, results.findings, results.branch_findings
    history, runs = read_history(results), results.runs
    overview = overview_of(history, of_branch, condition_of(results, history))

    writer = _Writer(results, folder, history)
    catalog = {
        "name": study,
        "commitUrl": commit_url(definition),
        "benchmarks": writer.benchmarks(overview, of_branch),
        "timeline": writer.timeline(findings),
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
    explored = explorer.write_data(folder, study, history)
    own_badge = folder.put(f"{writer.prefix}/{BADGE}", badge(overview.health))
    return StudyPart(
        study=study,
        fingerprint=read_at_least,
        health=overview.health,
        overview=section,
        explorer=explored,
        files=sorted({*writer.files, *explored.values(), own_badge}),
    )


class _Writer:
    def __init__(self, results: StudyResults, folder: SiteFolder, history: History) -> None:
        self.results, self.folder, self.history = results, folder, history
        self.study, self.runs = results.name, results.runs
        self.prefix = f"studies/{file_name(self.study)}"
        self.files: list[str] = []

    def data(self, name: str, data: Any) -> str:
        self.files.append(self.folder.put_data(f"{self.prefix}/{name}", data))
        return self.files[-1]

    def render(self, template: str, **values: object) -> str:
        return render(template, study=self.study, runs=self.runs, **values)

    def notices(self, notices: list[Notice]) -> str:
        return self.render("notice_list.html", notices=notices) if notices else ""

    def benchmarks(self, overview: Overview, findings: list[Finding]) -> list[Row]:
        rows = []
        for name, lines in self.history.benchmarks.items():
            notices = overview.open_notices(name)
            own = [finding for finding in findings if finding.benchmark in (name, None)]
            data = {**benchmark_data(lines, own, self.history), "notices": self.notices(notices)}
            file = self.data(f"benchmarks/{digest(name)}", data)
            rows.append({**catalog_row(lines, notices, self.history), "file": file})
        return rows

    def timeline(self, findings: list[Finding]) -> str:
        """Writes what every page but the overview needs: the commits and the runs."""
        found, caused, bisections = defaultdict(list), defaultdict(list), defaultdict(list)
        for run_id, run in self.runs.items():
            if run.kind == "bisect":
                bisections[run.commit].append(run_id)
        for finding in findings:
            notice = finding_notice(finding, self.history)
            for run_id in {finding.run_id, *bisections[finding.commit]}:
                found[run_id].append(replace(notice, run=None))
            if len(finding.culprits) == 1:
                caused[finding.culprits[0]].append(notice)
        runs = []
        for page in run_pages(self.results):
            run_id = page.summary["id"]
            details = {**page.details, "notices": self.notices(found[run_id])}
            runs.append({**page.summary, "file": self.data(f"runs/{digest(run_id)}", details)})
        return self.data(
            "timeline",
            {
                "slots": [asdict(slot) for slot in self.history.slots],
                "runIds": self.history.run_ids,
                "runs": runs,
                "caused": self.data("caused", {c: self.notices(n) for c, n in caused.items()}),
                "unmeasured": self.data("unmeasured", self.history.unmeasured),
                "lines": self.data("lines", [describe(line) for line in self.history.lines]),
                "slotsPerSnapshot": SLOTS_PER_SNAPSHOT,
                "snapshots": [
                    self.data(f"snapshots/{number}", snapshot)
                    for number, snapshot in enumerate(snapshots(self.history))
                ],
            },
        )
