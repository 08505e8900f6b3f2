"""MLPerf training logs: `:::MLLOG {json}` lines among other output."""

import re
from collections.abc import Iterator

from scalewatch.importers.documents import JsonDocument, Node, decode_json
from scalewatch.importers.figures import ImportedFigure
from scalewatch.importers.result_file import ResultFile

_MARKER = re.compile(r":::MLLOG\s*(?=\{)", re.IGNORECASE)
_WANTED = re.compile(
    r"run_start|run_stop|submission_(benchmark|platform)|number_of_(nodes|ranks)|accelerators_per_node",
    re.IGNORECASE,
)
_PLATFORM = re.compile(r"(?:([1-9]\d{0,5})\s*x\s*)?(.*)", re.IGNORECASE | re.DOTALL)
_TRAINING_SRUN = re.compile(r"--ntasks=(\d{1,8}) --ntasks-per-node=(\d{1,4})\b")


def recognises(file: ResultFile) -> bool:
    return _MARKER.search(file.log) is not None


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    said: dict[str, str] = {}
    runs: list[tuple[Node, Node | None]] = []
    for event in _events(file):
        key, is_open = event["key"].text().lower(), runs and runs[-1][1] is None
        # Every rank may log these. A start among the latest minute's belongs to the same run.
        if key == "run_start" and not (is_open and _seconds(runs[-1][0], event) < 60):
            runs.append((event, None))
        elif key == "run_stop" and is_open:
            runs[-1] = (runs[-1][0], event)
        elif key == "run_stop" and not runs:
            raise event["key"].error("is run_stop, but the log has no run_start before it")
        elif key.startswith(("submission_", "number_of_", "accelerators_")):
            said[key] = event["value"].text().strip()
    figures = [_timed(start, stop) for start, stop in runs]
    if not figures and recognises(file):
        figures = [ImportedFigure(value=None, status="failed", error="the run never started")]
    for figure in figures:
        figure.name = said.get("submission_benchmark", "")
        _place(figure, said.get("submission_platform", ""), file)
        _place_as_stated(figure, said, file)
        yield figure


def _events(file: ResultFile) -> Iterator[Node]:
    for number, line in enumerate(file.log.split("\n"), 1):
        # Ranks that write at the same time can share a line.
        for text in filter(_WANTED.search, _MARKER.split(line)[1:]):
            value, _ = decode_json(file.label, text, 0, first_line=number)
            yield Node(value, JsonDocument(file.label, text, 0, first_line=number))


def _seconds(start: Node, stop: Node) -> float:
    return (stop["time_ms"].amount() - start["time_ms"].amount()) / 1000


def _timed(start: Node, stop: Node | None) -> ImportedFigure:
    started = start["time_ms"].date()
    if stop is None:
        error = "the log ends before run_stop"
    elif (status := stop["metadata"]["status"].text().lower()) != "success":
        error = f'the run stopped with the status "{status}"'
    elif _seconds(start, stop) < 0:
        raise stop["time_ms"].error("of run_stop is earlier than that of run_start")
    else:
        return ImportedFigure(value=_seconds(start, stop), measured_at=started)
    return ImportedFigure(value=None, status="failed", error=error, measured_at=started)


def _place(figure: ImportedFigure, platform: str, file: ResultFile) -> None:
    """Sets the placement from a platform such as `2xNVIDIA DGX A100`.

    The rest is inferred, so options win over it.
    """
    described = _PLATFORM.fullmatch(platform)
    if described and described[1]:
        figure.nodes = int(described[1])
    if described and "placeholder" not in platform.lower():
        figure.testbed = described[2] or None
    if "nvidia" in platform.lower() and not file.options.device:
        figure.device = "cuda"
    srun = _TRAINING_SRUN.search(file.log)
    if srun and not file.options.ranks and int(srun[1]) == (figure.nodes or 0) * int(srun[2]):
        figure.ranks = int(srun[1]) or None


def _place_as_stated(figure: ImportedFigure, said: dict[str, str], file: ResultFile) -> None:
    """Sets the placement from the counts that MLPerf HPC's logs have."""

    def count(key: str) -> int | None:
        return int(said[key]) or None if re.fullmatch(r"\d{1,8}", said.get(key, "")) else None

    figure.nodes = count("number_of_nodes") or figure.nodes
    figure.ranks = count("number_of_ranks") or figure.ranks
    if accelerators := count("accelerators_per_node"):
        is_amd = re.search(r"instinct|mi\d{3}", said.get("submission_platform", ""), re.IGNORECASE)
        figure.device = file.options.device or ("rocm" if is_amd else "cuda")
        figure.devices_per_node = accelerators if figure.device != "cpu" else None
