"""What the stored runs and launches say about the conditions under which a series was measured.

Only what both sides recorded is ever called the same, or changed.
"""

import json
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any

import pyarrow.compute as pc

from scalewatch.model.records import Finding, LaunchRecord, Measurement, RunRecord, VerdictRecord
from scalewatch.model.revision import Versions, versions_in
from scalewatch.model.wording import short
from scalewatch.probe.results import CORES, NODES, SHARED_CORES, WHOLE_CORES
from scalewatch.results.flaky import passed_by
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import from_table
from scalewatch.store.store import Store
from scalewatch.study.study import Study

PACKAGE = "package "
"""Before a package's name, among a launch's facts and a finding's differences."""
PINS = "requirements"
"""The fact that lists the packages which were installed for a launch."""
UNMET = "unmet requirements"
_BUILD = "source.build"
_FILES = "benchmark files"
SLOW_NODE = "slow node"
"""Among a finding's differences, before the names of the nodes."""
_RECIPE = (_BUILD, "cluster.setup", "cluster.env", "cluster.python", "cluster.image", "wrapper")
_FINGERPRINTED = ("cluster.setup", "cluster.env", _FILES)
_PER_DEVICE = "cluster.per_device."
_OVERRIDES = (_PER_DEVICE, "cluster.for_builds")
# They differ between any two launches, and explain nothing.
_PASSING = {"job_id", "gpu_uuids", "node", "hosts", NODES, CORES, SHARED_CORES, PINS, UNMET}
_NOT_SET = "not set"
_MAX_TEXT = 120

Facts = dict[str, str]


@dataclass(frozen=True)
class Differences:
    changed: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The old and the new value of each."""
    same: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()

    @property
    def explain_a_change(self) -> bool:
        """Whether something changed besides the files, which can hold the code under test too."""
        return bool(self.changed.keys() - {_FILES})

    @property
    def text(self) -> str:
        lines = [_change(name, *values) for name, values in self.changed.items()]
        if not self.changed.keys().isdisjoint(_RECIPE):
            lines.insert(0, "The recipe changed.")
        elif not self.changed and self.same:
            lines.append("Nothing that was recorded differs.")
        if self.same:
            lines.append(f"The same: {_listed(self.same)}.")
        if self.unknown:
            lines.append(f"Unknown, as it was not recorded both times: {_listed(self.unknown)}.")
        return "\n".join(lines)


def shown_kind(finding: Finding) -> str:
    """Gives the finding's kind, or `recipe` where the study's own build or set-up was edited.

    That of a node which is slower than the others is `node`, and of a case that skips `skip`.
    """
    if finding.skipped:
        return "skip"
    if SLOW_NODE in finding.differences:
        return "node"
    edited = finding.kind == "environment" and not set(finding.differences).isdisjoint(_RECIPE)
    return "recipe" if edited else finding.kind


def is_about_packages(study: Study, finding: Finding) -> bool:
    """Tells whether no commit is to blame, and packages that scalewatch installs have changed."""
    is_blameless = finding.kind in ("environment", "failure") and not finding.culprits
    return is_blameless and has_other_packages(study, finding)


def has_other_packages(study: Study, finding: Finding) -> bool:
    variants = (name for name in study.variant_names if name in (finding.variants or [name]))
    is_installed = bool(study.source) and any(map(study.installs_packages, variants))
    return is_installed and any(name.startswith(PACKAGE) for name in finding.differences)


def differences_since(
    timeline: Timeline, verdict: VerdictRecord, good_run: str | None
) -> Differences:
    """Compares the conditions of the verdict's series in its own run with those in an earlier."""
    old, new = (
        _launch_facts(timeline, verdict, run_id) | _run_facts(timeline, verdict, run_id)
        if run_id
        else {}
        for run_id in (good_run, verdict.run_id)
    )
    expected = [_BUILD] if verdict.commit else []
    expected += [*_FINGERPRINTED, "mpi", *([] if verdict.device == "cpu" else ["driver"])]
    if not any(name.startswith("compiler") for name in old | new):
        expected.append("compiler")
    return _compare(old, new, expected)


def packages_of_pair(timeline: Timeline, verdict: VerdictRecord) -> Differences:
    """Compares the packages that the two commits of a pair were launched with."""
    old, new = (
        _launch_facts(timeline, verdict, verdict.run_id, reference=side) for side in (True, False)
    )
    # Of the cluster's own packages only those that were imported are recorded.
    given = {PACKAGE + name for facts in (old, new) for name in _versions(facts)}
    known = old.keys() & new.keys() | given if old and new else ()
    names = [name for name in sorted(known) if name.startswith(PACKAGE)]
    pairs = {name: (old.get(name, "absent"), new.get(name, "absent")) for name in names}
    return Differences({name: pair for name, pair in pairs.items() if pair[0] != pair[1]})


def packages_around_failure(
    timeline: Timeline, failure: VerdictRecord
) -> tuple[Versions, Versions]:
    """Returns what was installed when the case last passed, and when it then failed."""
    in_its_run = pc.field("run_id") == failure.run_id
    wanted = (pc.field("nodes") == failure.nodes) & (pc.field("ranks") == failure.ranks)
    named = pc.starts_with(pc.field("benchmark"), failure.suite)  # asv's cases have other names.
    wanted &= named | pc.match_substring(pc.field("case"), json.dumps(failure.suite))
    wanted &= pc.field("metric") == "time"
    wanted &= in_its_run | pc.field("purpose").isin(["history", "backfill"])
    rows = sorted(timeline.records(wanted), key=lambda row: row.measured_at)
    own = [row for row in rows if row.run_id == failure.run_id]
    failed = [r for r in own if r.case_key == failure.case_key and r.value is None]
    passed = [
        row
        for row in (rows if own else ())
        if row.value is not None and row.measured_at <= own[-1].measured_at
        if failure.base in (None, row.commit) and failure.case_key in passed_by(row)
    ]
    old, new = (_facts_of(timeline, s) for s in (passed, [r for r in failed if not r.reference]))
    return (_versions(old), _versions(new)) if PINS in old and PINS in new else ({}, {})


def packages_of_failure(timeline: Timeline, failure: VerdictRecord) -> Differences:
    old, new = packages_around_failure(timeline, failure)
    pairs = {name: (old.get(name, "absent"), new.get(name, "absent")) for name in sorted(old | new)}
    return Differences({PACKAGE + name: two for name, two in pairs.items() if two[0] != two[1]})


def installed_for(timeline: Timeline, verdict: VerdictRecord, run_id: str) -> Versions:
    """Returns the packages that a run installed for its own commit's launches of the series."""
    return _versions(_launch_facts(timeline, verdict, run_id))


def _versions(facts: Facts) -> Versions:
    return versions_in(facts.get(PINS, "").split())


def unmet_sentences(unmet: dict[str, str]) -> list[str]:
    """Words `unmet_requirements`, once for all commits that lack the same."""
    commits: dict[str, list[str]] = {}
    for commit, text in unmet.items():
        commits.setdefault(text, []).append(commit)
    return [
        f"Unmet requirements of {short(first)}{f' and {len(rest):,} more' if rest else ''}: {text}"
        for text, (first, *rest) in commits.items()
    ]


def unmet_requirements(store: Store, study: str, run_id: str) -> dict[str, str]:
    """Says by commit which of its declared requirements a run's launches did not meet."""
    wanted = (pc.field("run_id") == run_id) & pc.match_substring(pc.field("environment"), UNMET)
    rows = store.table(LaunchRecord, study, columns=["commit", "environment"], filter=wanted)
    found = {row["commit"]: json.loads(row["environment"]).get(UNMET) for row in rows.to_pylist()}
    return {commit: text for commit, text in found.items() if text}


def compiler_caveat(timeline: Timeline, verdict: VerdictRecord) -> str:
    """Warns where the commits of a pair came from different compilers, as a kept build can."""
    old, new = (
        _launch_facts(timeline, verdict, verdict.run_id, reference=side).get("compiler")
        for side in (True, False)
    )
    if not old or not new or old == new:
        return ""
    return (
        f"The two commits were built by different compilers ({_short(old)} -> {_short(new)}). "
        "Unless the commit chose that, the compiler may be the cause."
    )


def _compare(old: Facts, new: Facts, expected: list[str]) -> Differences:
    changed, same, unknown = {}, [], []
    for name in sorted(
        {*old, *new, *expected} - _PASSING, key=lambda name: (name not in _RECIPE, name)
    ):
        before, after = _value(old, name), _value(new, name)
        if before is None or after is None:
            unknown.append(name)
        elif before != after:
            changed[name] = (before, after)
        elif before != _NOT_SET:
            same.append(name)
    return Differences(changed, tuple(same), tuple(unknown))


def _value(facts: Facts, name: str) -> str | None:
    """Gives None for what was not recorded. Some facts are recorded by being left out."""
    if name in facts:
        return facts[name]
    if name.startswith(_OVERRIDES):
        return _NOT_SET if facts else None
    if name.startswith(PACKAGE):
        return "absent" if any(each.startswith(PACKAGE) for each in facts) else None
    return "no" if name in ("oversubscribed", WHOLE_CORES) and "kernel" in facts else None


def _launch_facts(
    timeline: Timeline, verdict: VerdictRecord, run_id: str, *, reference: bool = False
) -> Facts:
    """Of the series' last launch in the run, which in a backfill is that of its newest commit."""
    wanted = (pc.field("run_id") == run_id) & (pc.field("reference") == reference)
    wanted &= (pc.field("status") == "ok") & (pc.field("metric") == verdict.metric)
    wanted &= (pc.field("nodes") == verdict.nodes) & (pc.field("ranks") == verdict.ranks)
    names = ("benchmark", "params", "device", "testbed", "variant")
    # Only what has been read has today's names.
    table = timeline.counted(filter=wanted).filter(pc.field("params") == verdict.params)
    rows = [
        row
        for row in from_table(Measurement, table.drop_columns("position"))
        if all(getattr(row, name) == getattr(verdict, name) for name in names)
    ]
    return _facts_of(timeline, [row for row in rows if row.commit == verdict.base] or rows)


def _facts_of(timeline: Timeline, rows: list[Measurement]) -> Facts:
    """Returns those of the last row's launch."""
    if not rows:
        return {}
    launches = timeline.store.records(LaunchRecord, timeline.name, launch_id=rows[-1].launch_id)
    return json.loads(launches[-1].environment) if launches else {}


def _run_facts(timeline: Timeline, verdict: VerdictRecord, run_id: str) -> Facts:
    runs = timeline.store.records(RunRecord, verdict.study, run_id=run_id)
    if not runs:
        return {}
    # Read as plain JSON, so that no default of today stands in for what a release left out.
    study = json.loads(runs[-1].definition)
    variant = study.get("variants", {}).get(verdict.variant, {})
    study["cluster"] = variant.get("cluster") or study.get("cluster")
    sections = {"source": ["build"], "cluster": ["python", "image", "launcher"]}
    settings: dict[str, Any] = {
        f"{section}.{key}": study[section].get(key)
        for section, keys in sections.items()
        if study.get(section)
        for key in keys
    }
    settings |= {_BUILD: variant["build"]} if variant.get("build") else {}
    settings["wrapper"] = " ".join(variant.get("wrapper", ()))
    for benchmark in study["benchmarks"]:
        if timeline.renames.benchmark(benchmark["name"]) == verdict.suite:
            variables = sorted(benchmark.get("env", {}).items())
            settings["env"] = "\n".join(f"{name}={value}" for name, value in variables)
            settings["command"] = " ".join(benchmark.get("command") or ())
    facts = {name: str(value or _NOT_SET) for name, value in settings.items()}
    for key, fingerprint in json.loads(runs[-1].fingerprints).items():
        name, _, of_variant = key.partition("@")
        of_another_device = name.startswith(_PER_DEVICE) and name != _PER_DEVICE + verdict.device
        if of_variant in ("", verdict.variant) and not of_another_device:
            facts[name] = fingerprint
    return facts


def _change(name: str, old: str, new: str) -> str:
    if name in _FINGERPRINTED or name.startswith(_OVERRIDES):
        return f"{name}: changed"
    if name == WHOLE_CORES and new == "yes":
        return "Slurm is now asked for whole cores. Before, it could give two ranks one core."
    # Of a long recipe, only the lines that differ.
    before, after = old.splitlines(), new.splitlines()
    removed = "; ".join(line for line in before if line not in after)
    added = "; ".join(line for line in after if line not in before)
    if not removed and not added:
        return f"{name}: changed"
    return f"{name}: {_short(removed) or 'nothing'} -> {_short(added) or 'nothing'}"


def _short(text: str) -> str:
    return shorten(text, _MAX_TEXT, placeholder=" ...")


def _listed(names: tuple[str, ...]) -> str:
    packages = [name for name in names if name.startswith(PACKAGE)]
    if len(packages) < 4:
        return ", ".join(names)
    others = [name for name in names if name not in packages]
    return ", ".join([*others, f"{len(packages)} packages"])
