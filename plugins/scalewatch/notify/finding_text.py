"""One finding, told in full."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from scalewatch.model import wording
from scalewatch.model.records import BuildRecord, Explanation, Finding, Measurement, VerdictRecord
from scalewatch.model.within import within_from_json
from scalewatch.notify.markup import Markup, excerpt
from scalewatch.results.explanations import quoted_edit
from scalewatch.results.finding_words import headline, suspects, within_lines
from scalewatch.results.findings import ALERTS
from scalewatch.results.study import StudyResults
from scalewatch.results.tracebacks import with_short_paths
from scalewatch.study.links import benchmark_page, commit_url, run_page

MAX_SERIES = 6
MAX_SUSPECTS = 5


@dataclass(frozen=True)
class FindingText:
    results: StudyResults
    markup: Markup

    def full(self, finding: Finding, *, narrowed: bool = False) -> str:
        verdicts = self.results.verdicts_of(finding.id)
        failures = self.results.failures_of(finding) if finding.kind == "failure" else []
        blocks = [
            self.markup.heading(headline(finding, self.markup.literal, narrowed=narrowed), 2),
            "" if finding.state == "recovered" else self._why(finding),
            "\n".join(f"- {name}: {text}" for name, text in self._facts(finding, verdicts) if text),
            self._series(finding, failures or verdicts),
            "" if finding.state == "recovered" else self._detail(finding, failures),
        ]
        return "\n\n".join(filter(None, blocks))

    def sentence(self, summary: str, edit: Sequence[str] = ()) -> str:
        """Quotes an explanation and its edit, which come from the code under test."""
        lines = textwrap.wrap(summary, 88, break_long_words=False, break_on_hyphens=False)
        return self.markup.quote([*lines, *([""] if edit else []), *edit]) if lines else ""

    def _why(self, finding: Finding) -> str:
        if not finding.explanation:
            return ""
        stored = self.results.store.records(Explanation, self.results.name, finding=finding.id)
        told = [each for each in stored if each.summary == finding.explanation]
        return self.sentence(finding.explanation, quoted_edit(told[-1]) if told else ())

    def commit(self, commit: str) -> str:
        """Shows a commit's short hash, linked where possible, and its subject."""
        name = self.markup.literal(wording.short(commit))
        if template := commit_url(self.results.study):
            name = self.markup.link(name, template.replace("{commit}", commit))
        return f"{name} {self.markup.literal(self.results.subject(commit))}".rstrip()

    def _facts(self, finding: Finding, verdicts: list[VerdictRecord]) -> list[tuple[str, str]]:
        literal = self.markup.literal
        earlier = "Last good commit" if finding.kind in ALERTS else "Compared with"
        good = finding.good_commit if finding.good_commit != finding.commit else None
        seen_apart = finding.commit if finding.culprits != (finding.commit,) else None
        own = ", ".join(map(wording.change, finding.sizes))
        return [
            ("Recovered at", self.commit(finding.closed_by) if finding.closed_by else ""),
            ("Accepted because", literal(finding.reason)),
            ("Size", self._size(finding, verdicts)),
            ("Commit" if finding.kind == "improvement" else "Culprit", self._culprits(finding)),
            ("Its own change" if len(finding.sizes) == 1 else "Their own changes", own),
            *(
                ("Narrowed down", line)
                for line in within_lines(within_from_json(finding.within), literal)
            ),
            ("First seen at", self.commit(seen_apart) if seen_apart else ""),
            (earlier, self.commit(good) if good else ""),
            ("Placements", _some([literal(label) for label in finding.placements], 12, "; ")),
            ("Report", self.markup.link("open", link) if (link := self._link(finding)) else ""),
        ]

    def _size(self, finding: Finding, verdicts: list[VerdictRecord]) -> str:
        text = wording.change(finding.ratio)
        if text and (interval := wording.interval(finding.low, finding.high)):
            text += f", interval {interval}"
        if text and verdicts:
            text += f" ({verdicts[0].better} is better)"
        return text

    def _culprits(self, finding: Finding) -> str:
        culprits = [self.commit(commit) for commit in finding.culprits[:MAX_SUSPECTS]]
        if finding.kind == "environment":
            return "no commit; the same code gives another figure than it did before"
        if finding.shares:
            parts = zip(finding.culprits, finding.shares, strict=True)
            named = [self.commit(commit) + wording.share(share) for commit, share in parts]
            return "\n  - ".join([suspects(finding), *named])
        if len(finding.culprits) <= 1:
            return "".join(culprits)
        omitted = len(finding.culprits) - len(culprits)
        listed = [*culprits, f"and {omitted:,} more"] if omitted else culprits
        return "\n  - ".join([suspects(finding), *listed])

    def _series(self, finding: Finding, rows: Sequence[Measurement | VerdictRecord]) -> str:
        if not rows or finding.kind == "build_failure":
            return ""
        run = self.results.runs.get(finding.run_id)
        until = finding.closed_by or (run.base if run and run.base else finding.commit)
        table = [
            [
                row.case_label,
                row.placement.label,
                row.status if isinstance(row, Measurement) else _change(row),
                wording.values(self.results.recent(row, until), row.unit),
            ]
            for row in rows[:MAX_SERIES]
        ]
        text = self.markup.table(["Case", "Placement", "Change", "Recent history"], table)
        omitted = len(rows) - len(table)
        return f"{text}\n\nAnd {omitted:,} more series." if omitted else text

    def _detail(self, finding: Finding, failures: list[Measurement]) -> str:
        detail = finding.detail or next((row.error for row in failures if row.error), "")
        if not detail and finding.kind == "build_failure":
            store, name = self.results.store, self.results.study.name
            builds = store.records(BuildRecord, name, commit=finding.commit)
            detail = builds[-1].log if builds else ""
        lines = excerpt(with_short_paths(detail), head=6, tail=10)
        return f"Details:\n\n{self.markup.quote(lines)}" if lines else ""

    def _link(self, finding: Finding) -> str | None:
        study = self.results.study
        if not (study.publish and study.publish.url):
            return None
        if finding.benchmark and finding in self.results.branch_findings:
            return study.publish.url + benchmark_page(study.name, finding.benchmark)
        return study.publish.url + run_page(study.name, finding.run_id)


def _change(verdict: VerdictRecord) -> str:
    if verdict.environment_ratio:
        return wording.change(verdict.environment_ratio)
    return wording.size(verdict.ratio, verdict.low, verdict.high)


def _some(items: list[str], limit: int, separator: str) -> str:
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return separator.join([*items[:limit], *more])
