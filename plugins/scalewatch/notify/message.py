"""The messages: about one run, or about some findings."""

from collections.abc import Collection, Sequence

from scalewatch.model.placement import counted
from scalewatch.model.records import Explanation, Finding
from scalewatch.model.wording import short
from scalewatch.notify.finding_text import FindingText
from scalewatch.notify.markup import Markdown, Markup, excerpt
from scalewatch.results.causes import shown_status
from scalewatch.results.environments import unmet_requirements, unmet_sentences
from scalewatch.results.explanations import quoted_edit
from scalewatch.results.finding_words import counts, headline, outcomes
from scalewatch.results.findings import is_alert
from scalewatch.results.masked_store import MaskedStore
from scalewatch.results.runs import COMPARISONS, RunResults
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.links import run_page
from scalewatch.study.study import Study

MARKDOWN_LIMIT = 60_000
"""Characters. GitHub refuses a comment of more than 65,536."""
MAX_IN_FULL = 20
MAX_LISTED = 10


def run_markdown(store: Store, study: Study, run_id: str) -> str:
    return run_message(StudyResults(MaskedStore(store.home, study), study), run_id)


def run_message(results: StudyResults, run_id: str) -> str:
    markup, ended = Markdown(), results.of_run(run_id)
    text, run = FindingText(results, markup), ended.run
    findings = ended.findings
    measured = f"Measured {text.commit(run.commit)}" if run.commit else "Measured what is installed"
    if run.pull_request_head not in (None, run.commit):
        measured = f"Measured {text.commit(run.pull_request_head)}, merged onto its base,"
    if not ended.measured:
        measured = measured.replace("Measured", "Was to measure", 1)
    against = f" against {text.commit(run.base)}" if run.base else ""
    opening = [
        markup.heading(f"{markup.literal(results.study.name)}: {outcome(ended, findings)}", 1),
        f"{measured}{against}. {verdict_sentence(ended)}",
    ]
    url = run_url(results.study, run_id)
    name = markup.literal(run_id)
    closing = [
        *_explanations(text, run_id),
        *_gaps(ended, findings, markup),
        *_unmet(results, run_id, markup),
        *_still_open(ended, markup),
        f"scalewatch run {markup.link(name, url) if url else name}",
    ]
    room = MARKDOWN_LIMIT - sum(len(block) + 2 for block in opening + closing)
    body = findings_message(results, findings, markup, room)
    return "\n\n".join(filter(None, [*opening, body, *closing])) + "\n"


def findings_message(
    results: StudyResults,
    findings: Sequence[Finding],
    markup: Markup,
    limit: int,
    narrowed: Collection[str] = (),
) -> str:
    """Tells as many findings in full as fit in `limit` characters, then headlines, then a count."""
    text, findings = FindingText(results, markup), worst_first(findings)
    titles = [headline(each, markup.literal, narrowed=each.id in narrowed) for each in findings]
    blocks: list[str] = []
    room = limit - 100  # For the count.
    for number, finding in enumerate(findings[:MAX_IN_FULL]):
        block = text.full(finding, narrowed=finding.id in narrowed)
        if number == 0 and len(block) > room:
            block = block[:room].rpartition("\n\n")[0].removesuffix("Details:").rstrip()
        if not block or len(block) > room:
            break
        blocks.append(block)
        room -= len(block) + 2
    listed: list[str] = []
    for title in titles[len(blocks) :]:
        room -= len(title) + 3
        if room < 0:
            break
        listed.append(f"- {title}")
    if omitted := len(titles) - len(blocks) - len(listed):
        listed.append(f"- {counted(omitted, 'further finding')} in the report")
    if listed:
        blocks += [markup.heading("Also", 2), "\n".join(listed)]
    return "\n\n".join(blocks)


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    def urgency(finding: Finding) -> tuple[bool, float]:
        ratio = finding.ratio or 0
        is_pressing = is_alert(finding) or finding.state == "open"
        return not is_pressing, min(ratio, 1 / ratio) if ratio > 0 else 0

    return sorted(findings, key=urgency)


def outcome(ended: RunResults, findings: Sequence[Finding]) -> str:
    """Sums a run up, with no text from users: `2 regressions, 1 recovery`."""
    parts = counts(findings)
    if any(map(is_alert, findings)):
        return ", ".join(parts)
    is_undecided = {verdict.outcome for verdict in ended.verdicts} == {"inconclusive"}
    quiet = "nothing could be judged yet" if is_undecided else "no regression found"
    return ", ".join([*filter(None, [ended.gap]), *parts]) or quiet


def verdict_sentence(ended: RunResults) -> str:
    parts = outcomes(ended)
    if lacking := sum(verdict.value is None for verdict in ended.verdicts):
        parts.append(f"{lacking:,} without a result")
    listed = ", ".join(parts)
    return f"Of {len(ended.verdicts):,} series: {listed}." if parts else "No series was judged."


def run_url(study: Study, run_id: str) -> str | None:
    site = study.publish.url if study.publish else None
    return site + run_page(study.name, run_id) if site else None


def _explanations(text: FindingText, run_id: str) -> list[str]:
    """Tells the explanations that were asked for. Those of findings stand with their finding."""
    store, study = text.results.store, text.results.name
    asked = store.records(Explanation, study, run_id=run_id, finding=None)[:MAX_LISTED]
    sentences = [text.sentence(each.summary, quoted_edit(each)) for each in asked]
    return [text.markup.heading("Where the time went", 2), *sentences] if asked else []


def _gaps(ended: RunResults, findings: Sequence[Finding], markup: Markup) -> list[str]:
    """Lists what the run could not measure or decide, unless a finding says so already."""
    told = {(finding.kind, finding.benchmark) for finding in findings if is_alert(finding)}
    blocks = []
    if ("build_failure", None) not in told:
        for build in ended.failed_builds[:3]:
            blocks.append(markup.heading(f"{markup.literal(short(build.commit))} did not build", 2))
            blocks.append(markup.quote(excerpt(build.log, head=0, tail=10)))
    unbuilt = {build.commit for build in ended.failed_builds}
    failures = [
        [
            row.case_label,
            row.placement.label,
            shown_status(row.status, row.cause),
            (row.error or "").partition("\n")[0],
        ]
        for row in (*ended.failures, *ended.skipped)
        if ("failure", row.benchmark) not in told and row.commit not in unbuilt
    ]
    blocks += _listing("No result", ["Case", "Placement", "Status", "Error"], failures, markup)
    undecided = [[f"{count:,}", note] for note, count in ended.undecided.most_common()]
    flaky = [
        [verdict.case_label, verdict.placement.label, f"{verdict.failure_rate:.0%}"]
        for verdict in ended.verdicts
        if verdict.failure_rate is not None
    ]
    blocks += _listing("Flaky", ["Case", "Placement", "Launches that fail"], flaky, markup)
    return blocks + _listing("Inconclusive", ["Series", "Why"], undecided, markup)


def _unmet(results: StudyResults, run_id: str, markup: Markup) -> list[str]:
    sentences = unmet_sentences(unmet_requirements(results.store, results.name, run_id))
    return [markup.quote(excerpt("\n".join(sentences), head=MAX_LISTED, tail=1))] * bool(sentences)


def _still_open(ended: RunResults, markup: Markup) -> list[str]:
    if ended.run.kind in COMPARISONS:
        return []
    rows = [[headline(each), short(each.commit or ""), each.id] for each in ended.still_open]
    return _listing("Other open findings", ["Finding", "First seen at", "Id"], rows, markup)


def _listing(title: str, header: list[str], rows: list[list[str]], markup: Markup) -> list[str]:
    if not rows:
        return []
    more = [f"And {len(rows) - MAX_LISTED:,} more."] if len(rows) > MAX_LISTED else []
    return [markup.heading(title, 2), markup.table(header, rows[:MAX_LISTED]), *more]
