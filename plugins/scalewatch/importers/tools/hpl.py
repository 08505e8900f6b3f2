"""The output of HPL, the High-Performance Linpack."""

import re
from collections.abc import Iterator
from dataclasses import replace

from scalewatch.importers.cells import date_or_none, logged_number
from scalewatch.importers.figures import ImportedFigure, failed, measured
from scalewatch.importers.result_file import ResultFile

_MARK = re.compile(r"^[ \t]*(HPLinpack \d|T/V\s+N\s+NB\s+P\s+Q\s+Time\s+Gflops)", re.I | re.M)
_RESULT = re.compile(
    r"^[ \t]*(W[RC]\w+)[ \t]+(\d{1,12})[ \t]+(\d{1,9})[ \t]+(\d{1,4})[ \t]+(\d{1,4})"
    r"[ \t]+(\S+)[ \t]+(\S+)",
    re.I | re.M,
)
_STARTED = re.compile(r"start time[ \t]+(.+)", re.I)
_CHECK = re.compile(r"\.{3}[ \t]*(PASSED|FAILED)", re.I)


def recognises(file: ResultFile) -> bool:
    return _MARK.search(file.log) is not None


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    name = file.options.benchmark or "HPL"
    results = list(_RESULT.finditer(file.log))
    if not results and recognises(file):
        yield failed("it ended before its first result", name=name)
    is_checked = "residual check will be computed" in file.log.lower()
    ends = [*(result.start() for result in results[1:]), len(file.log)]
    for result, end in zip(results, ends, strict=False):
        after = file.log[result.end() : end]
        n, nb, p, q = map(int, result.groups()[1:5])
        started = _STARTED.search(after)
        for figure in _figures(result, after, is_checked):
            yield replace(
                figure,
                name=name,
                params={"encoding": result[1].upper(), "n": n, "nb": nb, "p": p, "q": q},
                ranks=p * q or None,
                measured_at=date_or_none(started[1]) if started else None,
            )


def _figures(result: re.Match[str], after: str, is_checked: bool) -> Iterator[ImportedFigure]:
    checks = {verdict.upper() for verdict in _CHECK.findall(after)}
    if "FAILED" in checks:
        yield failed("its residual check failed")
    elif is_checked and not checks:
        yield failed("it ended before its residual check")
    else:
        if seconds := logged_number(result[6]):  # 0.00 is only rounded.
            yield measured("time", seconds, "s")
        yield measured("gflops", logged_number(result[7]), "GFLOP/s", better="higher")
