"""What a stored explanation says, as the commands and the report show it."""

import json

from scalewatch.model.contributions import Contribution, parse_contributions, rank_ranges
from scalewatch.model.records import Explanation
from scalewatch.model.wording import value

CAUSE_HEADER = ("Cause", "Where", "Inside", "Changed lines", "Per call", "Share")
TRAFFIC_HEADER = (
    "MPI routine, per rank and call",
    "Calls before",
    "after",
    "Bytes before",
    "after",
)


def causes_of(explanation: Explanation) -> list[Contribution]:
    return parse_contributions(explanation.causes)


def cause_rows(explanation: Explanation) -> list[list[str]]:
    return [
        [
            each.kind + (f", late: {rank_ranges(each.ranks)}" if each.ranks else ""),
            " ".join(filter(None, [each.function, each.location and f"({each.location})"])),
            each.inside or "",
            ", ".join(each.changed_lines),
            ("+" if each.seconds >= 0 else "-") + value(abs(each.seconds), "s"),
            "" if each.share is None else f"{each.share:.0%}",
        ]
        for each in causes_of(explanation)
    ]


def traffic_rows(explanation: Explanation, *, changed_only: bool = False) -> list[list[str]]:
    sides = json.loads(explanation.traffic)
    rows = []
    for routine in sorted({routine for uses in sides.values() for routine in uses}):
        uses = [sides[side].get(routine, (0, 0)) for side in ("old", "new")]
        calls = [f"{count:,.0f}" if count >= 100 else f"{count:.3g}" for count, _ in uses]
        sizes = ["not counted" if size is None else value(size, "B") for _, size in uses]
        if not changed_only or len(set(calls)) + len(set(sizes)) > 2:
            rows.append([routine, *calls, *sizes])
    return rows
