"""What a stored explanation says, as the commands and the report show it."""

import json

from scalewatch.model.contributions import (
    Contribution,
    Kernel,
    Origin,
    parse_contributions,
    rank_ranges,
)
from scalewatch.model.records import Explanation
from scalewatch.model.wording import value

TRAFFIC_HEADER = (
    "Routine, per rank and call",
    "Calls before",
    "after",
    "Bytes before",
    "after",
)
KERNEL_HEADER = ("GPU kernel, per rank and call", "Runs before", "after", "Time before", "after")


def causes_of(explanation: Explanation) -> list[Contribution]:
    return parse_contributions(explanation.causes)


def origin_of(explanation: Explanation) -> Origin | None:
    return Origin(**json.loads(explanation.origin)) if explanation.origin else None


def stored_kernels(explanation: Explanation) -> list[Kernel]:
    return [Kernel(**each) for each in json.loads(explanation.kernels or "[]")]


def quoted_edit(explanation: Explanation) -> list[str]:
    """Returns the origin's few lines, numbered and marked as in a diff."""
    if not (origin := origin_of(explanation)):
        return []
    numbered = enumerate(origin.text.split("\n"), origin.line)
    return [f"{'-' if origin.removed else '+'} {number}  {line}" for number, line in numbered]


def cause_header(explanation: Explanation) -> tuple[str, ...]:
    amount = "At the peak" if explanation.metric == "memory" else "Per call"
    return "Cause", "Where", "Inside", "Changed lines", "Calls", amount, "Share"


def cause_rows(explanation: Explanation) -> list[list[str]]:
    return [
        [
            each.kind + _ranks(each),
            " ".join(filter(None, [each.function, each.location and f"({each.location})"])),
            each.inside or "",
            ", ".join(each.changed_lines),
            " to ".join(map(_count, each.calls or ())),
            ("+" if each.amount >= 0 else "-") + value(abs(each.amount), each.unit),
            "" if each.share is None else f"{each.share:.0%}",
        ]
        for each in causes_of(explanation)
    ]


def traffic_rows(explanation: Explanation, *, changed_only: bool = False) -> list[list[str]]:
    sides = json.loads(explanation.traffic)
    rows = []
    for routine in sorted({routine for uses in sides.values() for routine in uses}):
        uses = [sides[side].get(routine, (0, 0)) for side in ("old", "new")]
        calls = [_count(count) for count, _ in uses]
        sizes = ["not counted" if size is None else value(size, "B") for _, size in uses]
        if not changed_only or len(set(calls)) + len(set(sizes)) > 2:
            rows.append([routine, *calls, *sizes])
    return rows


def kernel_rows(explanation: Explanation) -> list[list[str]]:
    return [
        [each.label, *map(_count, each.runs), *(value(seconds, "s") for seconds in each.seconds)]
        for each in stored_kernels(explanation)
    ]


def _ranks(cause: Contribution) -> str:
    return f", {'on' if cause.kind == 'memory' else 'late'}: {rank_ranges(cause.ranks)}" * bool(
        cause.ranks
    )


def _count(calls: float) -> str:
    return f"{calls:,.0f}" if calls >= 100 else f"{calls:.3g}"
