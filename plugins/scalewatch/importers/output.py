"""The figures in a command's output, read as `import` reads a file."""

from scalewatch.importers.figures import ImportedFigure, Options
from scalewatch.importers.readers import read_rows
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.rows import to_figures
from scalewatch.model.errors import InputError
from scalewatch.model.series import params_json


def read_output(text: str, format: str) -> list[ImportedFigure]:
    """Reads a figure for each case and metric: the worst, where several ranks print their own."""
    content = text.encode(errors="replace")
    _, rows = read_rows(ResultFile("output", content, options=Options(format=format)))
    worst: dict[tuple[str, str, str], ImportedFigure] = {}
    for figure in to_figures(rows):
        key = (figure.name, params_json(figure.params), figure.metric)
        worst[key] = max(worst.get(key, figure), figure, key=_badness)
    if not worst:
        raise InputError(f"the output holds no results in the format {format}")
    return list(worst.values())


def _badness(figure: ImportedFigure) -> tuple[bool, float]:
    sign = 1 if figure.better == "lower" else -1
    return figure.value is None, sign * (figure.value or 0)
