"""Puts the result of an asv case in the terms in which `import` stores asv's own."""

from dataclasses import replace

from scalewatch.probe.asv_names import OWN_FIGURE
from scalewatch.probe.results import CaseResult, Figure


def name_of(result: CaseResult) -> str | None:
    """Returns asv's name for the case, unless the result is that of a whole module or suite."""
    return result.name if result.selector else None


def as_imported(name: str, result: CaseResult) -> CaseResult:
    from scalewatch.importers.tools import asv  # Other studies are spared the import.

    def converted(figure: Figure) -> Figure:
        if figure.metric != OWN_FIGURE or figure.value is None:
            return figure
        factor, metric, unit, better = asv.meaning_of(name, figure.unit)
        of_ranks = [value * factor for value in figure.rank_values]
        return Figure(metric, figure.value * factor, unit, better, rank_values=of_ranks)

    return replace(
        result,
        params={key: asv.parameter_value(text) for key, text in result.params.items()},
        version=asv.stored_version(result.version or ""),
        figures=list(map(converted, result.figures)),
    )
