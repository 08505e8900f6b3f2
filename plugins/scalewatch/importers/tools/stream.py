"""The output of STREAM. That of several processes may be interleaved."""

import re
from collections.abc import Iterator
from dataclasses import replace

from scalewatch.importers.cells import logged_number
from scalewatch.importers.figures import ImportedFigure, failed, measured
from scalewatch.importers.result_file import ResultFile

_MARK = re.compile(r"^[ \t]*(STREAM version \$|Function[ \t]+(Best )?Rate \(?MB/s)", re.I | re.M)
_KERNEL = re.compile(r"(Copy|Scale|Add|Triad):\s*(\S+)\s+\S+\s+(\S+)\s+\S+$", re.I)
_SIZE = re.compile(r"(?:Total Aggregate )?Array size\s*=\s*(\d{1,18})", re.I)
_THREADS = re.compile(r"Number of Threads(?: \w+)?\s*=\s*(\d{1,6})$", re.I)
_RANKS = re.compile(r"Data is distributed across (\d{1,7}) MPI ranks", re.I)


def recognises(file: ResultFile) -> bool:
    return _MARK.search(file.log) is not None


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    figures: list[ImportedFigure] = []
    checked = 0
    params: dict[str, int] = {}
    threads = ranks = None
    for _, line in file.lines():
        if size := _SIZE.match(line):
            params = {"elements": int(size[1])}
        elif counted := _THREADS.match(line):
            threads = int(counted[1]) or None
        elif counted := _RANKS.match(line):
            ranks = int(counted[1]) or None
        elif kernel := _KERNEL.match(line):
            found = [
                measured("bandwidth", logged_number(kernel[2]) * 1e6, "B/s", better="higher"),
                measured("time", logged_number(kernel[3]), "s"),
            ]
            name = f"STREAM {kernel[1].title()}"
            figures += [
                replace(each, name=name, params=params, threads=threads, ranks=ranks)
                for each in found
            ]
        elif line.lower().startswith(("failed validation", "solution validates")):
            if line.lower().startswith("failed"):
                for figure in figures[checked:]:
                    figure.value, figure.status = None, "failed"
                    figure.error = "its validation failed"
            checked = len(figures)
    if not figures and recognises(file):
        figures = [failed("it ended before its first result", name="STREAM")]
    if len({(each.name, each.metric) for each in figures}) < len(figures):
        file.notes.append("holds several runs of STREAM, which count as launches of one case")
    yield from figures
