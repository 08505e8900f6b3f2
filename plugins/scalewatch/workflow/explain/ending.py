"""How a run ends that explains, and what other runs say of their culprits."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from scalewatch.model.records import Explanation
from scalewatch.results.explanations import (
    KERNEL_HEADER,
    TRAFFIC_HEADER,
    cause_header,
    cause_rows,
    causes_of,
    kernel_rows,
    origin_of,
    quoted_edit,
    stored_kernels,
    traffic_rows,
)
from scalewatch.workflow.explain.stages import explanations_of
from scalewatch.workflow.jobs.budget import why_stopped
from scalewatch.workflow.runs.ending import Ending, Line, Styled, Table
from scalewatch.workflow.runs.run import Run

_JSON_FIELDS = ("id", "commit", "base", "ratio", "summary", "notes")


def ending(run: Run) -> Ending:
    found, stopped = explanations_of(run), why_stopped(run)
    if stopped:
        gaps = [f"Not everything was explained: {stopped}"]
    else:
        gaps = [] if found else ["Nothing was measured."]
    unexplained = [each.summary for each in found if each.ratio is None]
    return Ending(
        gaps, [*map(_as_json, found)], [*unexplained, *gaps], figures=lambda: lines_of(found)
    )


def lines_of(explanations: Sequence[Explanation]) -> Iterator[Line]:
    for each in explanations:
        yield Styled(each.summary, "bold")
        yield from (Styled(f"    {line}", "cyan") for line in quoted_edit(each))
        yield Table(cause_header(each), [*cause_rows(each)], text_columns=4)
        yield Table(KERNEL_HEADER, [*kernel_rows(each)], text_columns=1)
        yield Table(TRAFFIC_HEADER, [*traffic_rows(each, changed_only=True)], text_columns=1)
        yield from (Styled(note, "dim") for note in each.notes)


def _as_json(explanation: Explanation) -> dict[str, Any]:
    amount, other = ("bytes", "seconds") if explanation.metric == "memory" else ("seconds", "bytes")
    origin = origin_of(explanation)
    return {
        **explanation.key(),
        **{name: getattr(explanation, name) for name in _JSON_FIELDS},
        **{name: getattr(explanation, name) for name in (f"old_{amount}", f"new_{amount}")},
        "origin": asdict(origin) if origin else None,
        "causes": [
            {name: value for name, value in asdict(each).items() if name != other}
            for each in causes_of(explanation)
        ],
        "kernels": [*map(asdict, stored_kernels(explanation))],
        "traffic": {
            side: {
                routine: {"calls": calls, "bytes": size} for routine, (calls, size) in uses.items()
            }
            for side, uses in json.loads(explanation.traffic).items()
        },
    }
