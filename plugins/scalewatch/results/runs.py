"""How one run ended. Commands, tasks and messages all tell it from here."""

from collections import Counter
from dataclasses import dataclass

from scalewatch.model.placement import counted
from scalewatch.model.records import BuildRecord, Finding, Measurement, RunRecord, VerdictRecord
from scalewatch.results.causes import shown_status

COMPARISONS = ("pull_request", "compare")
JUDGED = ("history", *COMPARISONS)
NOTHING_MEASURED = "nothing was measured"


@dataclass(frozen=True)
class RunResults:
    run: RunRecord
    verdicts: list[VerdictRecord]
    findings: list[Finding]
    """Those that it found, confirmed again, saw recover, or bisected."""
    still_open: list[Finding]
    """The branch's other open findings."""
    failures: list[Measurement]
    skipped: list[Measurement]
    """Both have one row for all the launches of a case at a commit."""
    failed_builds: list[BuildRecord]
    """Those that are their commit's fault."""
    measured: int
    """How many values there are."""
    node_hours: float

    @property
    def is_worse(self) -> bool:
        behind = {each.finding for each in self.verdicts if each.outcome == "regressed"}
        if self.run.occasion == "schedule" and self.worse_by_environment:
            behind |= self._worse_environments
        return any(each.id in behind and each.state != "accepted" for each in self.findings)

    @property
    def undecided(self) -> Counter[str]:
        """Counts the inconclusive series that have a value, by their reason."""
        valued = (each for each in self.verdicts if each.value is not None)
        return Counter(each.note for each in valued if each.outcome == "inconclusive" and each.note)

    @property
    def worse_by_environment(self) -> list[VerdictRecord]:
        """The verdicts on the series that a change of environment has made worse."""
        opened = self._worse_environments
        return [
            each
            for each in self.verdicts
            if each.finding in opened or (each.environment_ratio and each.outcome == "improved")
        ]

    @property
    def _worse_environments(self) -> set[str]:
        return {f.id for f in self.findings if f.kind == "environment" and f.state != "noted"}

    @property
    def gap(self) -> str | None:
        """Why the run cannot count as a pass."""
        if self.run.kind not in JUDGED:
            return f"a {self.run.kind} run gives no verdicts"
        if any(build.commit == self.run.commit for build in self.failed_builds):
            return "the build failed"
        return self.failure_count or (None if self.measured else NOTHING_MEASURED)

    @property
    def failure_count(self) -> str:
        """Counts the failures in words, without laying the cluster's on the code."""
        endings = {
            "cancelled": "cancelled",
            "cluster": "not measured, through a fault of the cluster",
            "no_device": "not measured, for lack of a required device",
        }
        found = [
            endings.get(row.cause or "", "newly skipped" if row.status == "skipped" else "failed")
            for row in self.failures
        ]
        return ", ".join(f"{counted(found.count(e), 'case')} {e}" for e in dict.fromkeys(found))

    @property
    def missing(self) -> list[str]:
        return [
            f"{row.case_label} on {row.placement.label}: "
            f"{shown_status(row.status, row.cause)}: {row.error}"
            for row in self.failures
        ]
