"""The data of the explanations' pages."""

import json
from collections import defaultdict
from collections.abc import Iterator

from scalewatch.model.contributions import rank_ranges
from scalewatch.model.records import Explanation, ProfileRecord
from scalewatch.model.series import case_details
from scalewatch.probe.profiles import COMPUTING, DESCHEDULED, EXCHANGING, HOLDING
from scalewatch.report.pages.values import PageData
from scalewatch.results.explanations import causes_of, quoted_edit, stored_kernels
from scalewatch.results.study import StudyResults
from scalewatch.store.schemas import from_table


def explanation_pages(results: StudyResults) -> Iterator[tuple[PageData, PageData]]:
    """Yields each explanation's entry in the study's list, and its page's data, oldest first."""
    store, study, stacks = results.store, results.name, defaultdict(list)
    for row in store.table(ProfileRecord, study).to_pylist():
        stacks[row["explanation"]].append(row)
    for each in from_table(Explanation, results.as_named_today(store.table(Explanation, study))):
        entry = {"id": each.id, "finding": each.finding, "run": each.run_id}
        yield entry | {"summary": each.summary}, _details(each) | _flames(stacks[each.id])


def _details(explanation: Explanation) -> PageData:
    traffic = json.loads(explanation.traffic)
    return {
        "benchmark": explanation.benchmark,
        "case": case_details(explanation.params, explanation.scaling),
        "placement": explanation.placement.label,
        "basePlacement": explanation.base_placement,
        "commit": explanation.commit,
        "base": explanation.base,
        "unit": "B" if explanation.metric == "memory" else "s",
        "whole": {
            "old": explanation.old_seconds or explanation.old_bytes,
            "new": explanation.new_seconds or explanation.new_bytes,
        },
        "edit": quoted_edit(explanation),
        "causes": [vars(each) | {"amount": each.amount} for each in causes_of(explanation)],
        "stackRanks": rank_ranges(explanation.stack_ranks),
        "splits": json.loads(explanation.splits),
        "kernels": [vars(each) | {"label": each.label} for each in stored_kernels(explanation)],
        "traffic": [
            {"routine": routine}
            | {side: uses.get(routine, (0, 0)) for side, uses in traffic.items()}
            for routine in sorted({routine for uses in traffic.values() for routine in uses})
        ],
        "notes": explanation.notes,
    }


def _flames(rows: list[PageData]) -> PageData:
    """Lists each side's stacks as numbers of frames. One that is not computing ends in a remark."""
    numbers: dict[str, int] = {}
    stacks: dict[str, list[tuple[list[int], float]]] = {"old": [], "new": []}
    for row in (row for row in rows if row["activity"] != DESCHEDULED):
        is_plain = row["frames"] and row["activity"] in (COMPUTING, EXCHANGING, HOLDING)
        names = [*row["frames"], *([] if is_plain else [f"[{row['activity']}]"])]
        frames = [numbers.setdefault(name, len(numbers)) for name in names]
        stacks[row["side"]].append((frames, float(f"{row['seconds'] or row['bytes'] or 0:.4g}")))
    return {"frames": list(numbers), "stacks": stacks}
