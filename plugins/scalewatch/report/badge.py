"""The status badge, for a README."""

from scalewatch.report.rendering import render
from scalewatch.results.health import Health

BADGE = "badge.svg"

_COLOURS: dict[Health, str] = {
    "regressed": "#c2410c",
    "failing": "#b91c1c",
    "changed": "#a16207",
    "not measured": "#6b7280",
    "partly measured": "#a16207",
    "healthy": "#0f766e",
    "no history": "#6b7280",
}


def badge(health: Health) -> str:
    return render("badge.svg", health=health, colour=_COLOURS[health])
