"""Data and plot scripts for the Ginkgo Performance Explorer.

It reads `data/list.json` and `plots/list.json`. Entries that others put there are kept.
"""

import json
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.names import digest, file_name
from scalewatch.report.folder import SiteFolder, StudyPart, as_json
from scalewatch.report.pages.values import all_rounded, rounded
from scalewatch.results.history import History
from scalewatch.results.line import Line, curves_of

_OURS = "scalewatch/"
_HISTORY_POINTS = 100
_PLOTS = {
    "history": "time by commit",
    "speedup": "speed-up",
    "efficiency": "parallel efficiency",
    "energy": "energy by node count",
}


def write_data(folder: SiteFolder, study: str, history: History) -> dict[str, str]:
    """Writes a file for each benchmark, and returns them by their titles in the Explorer."""
    return {
        f"{study}: {benchmark}": folder.put(
            f"data/{_OURS}{file_name(study)}/{digest(benchmark)}.json",
            as_json({"scalewatch": _content(lines, history)}),
        )
        for benchmark, lines in history.benchmarks.items()
    }


def write_lists(folder: SiteFolder, parts: list[StudyPart]) -> list[str]:
    """Writes the Explorer's lists and plot scripts, and returns the scripts' files."""
    sources = files("scalewatch.report") / "explorer_plots"
    shared = (sources / "shared.jsonata").read_text("utf-8")
    plots = {
        f"scalewatch: {title}": folder.put(
            f"plots/{_OURS}{name}.jsonata",
            f"(\n{shared}\n{(sources / f'{name}.jsonata').read_text('utf-8')})\n",
        )
        for name, title in _PLOTS.items()
    }
    _write_list(folder, "plots", plots)
    _write_list(
        folder, "data", {key: file for part in parts for key, file in part.explorer.items()}
    )
    return list(plots.values())


def _write_list(folder: SiteFolder, name: str, titles: dict[str, str]) -> None:
    file = folder.root / name / "list.json"
    try:
        listed = json.loads(file.read_bytes()) if file.exists() else []
        entries = [entry for entry in listed if not entry["file"].startswith(_OURS)]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(
            f"{name}/list.json in {folder.root} is not a list for the Ginkgo Performance Explorer "
            "and would be lost; give the report a folder of its own"
        ) from None
    entries += [
        {"name": title, "file": path.removeprefix(f"{name}/")}
        for title, path in sorted(titles.items())
    ]
    folder.put(f"{name}/list.json", json.dumps(entries, indent=1) + "\n")


def _content(lines: list[Line], history: History) -> dict[str, Any]:
    """Returns recent history, and the scaling at the newest slot that has a value."""
    lines = [line for line in lines if line.has_values]
    newest = max((int(line.slots[-1]) for line in lines), default=0)
    current = [line for line in lines if line.slots[-1] == newest]
    energy: dict[str, list[dict[str, Any]]] = {}
    for line in current:
        if line.series.metric == "energy":
            label = f"{line.series.case_label}, {line.series.device} ({line.series.components})"
            point = {"nodes": line.series.nodes, "energy": rounded(line.values[-1])}
            energy.setdefault(label, []).append(point)
    return {
        "history": [
            {
                "label": f"{line.series.case_label}, {line.series.placement.label}",
                "points": [
                    {"slot": slot, "commit": history.slots[slot].label, "time": value}
                    for slot, value in _points_after(line, newest - _HISTORY_POINTS)
                ],
            }
            for line in lines
            if line.series.metric == "time"
        ],
        "scaling": [
            {
                "label": f"{curve[0].series.case_label}, {curve[0].series.device}",
                "points": [
                    {
                        "workers": line.workers,
                        "speedup": rounded(line.speedup[-1]),
                        "efficiency": rounded(line.efficiency[-1]),
                    }
                    for line in curve
                ],
            }
            for curve in curves_of([line for line in current if line.is_primary])
        ],
        "energy": [{"label": label, "points": points} for label, points in energy.items()],
    }


def _points_after(line: Line, slot: int) -> Iterable[tuple[int, float | None]]:
    later = line.slots > slot
    return zip(line.slots[later].tolist(), all_rounded(line.values[later]), strict=True)
